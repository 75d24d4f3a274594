"""How far the search should believe the model, as measured on real steps."""

import numpy as np
import torch

_MEMORY = 0.99
_MOST = 0.25  # the search takes maxima over many steps, where errors do more harm than in one


class MeasuredTrust:
    """The least-squares weight of the model's correction to Q as a guess at the real one.

    It is near 0 where the model adds only noise to Q: early on, or where chance rules.
    """

    def __init__(self) -> None:
        self.moments = np.zeros(2)  # of the model's corrections with themselves and the real ones

    def add(self, corrections: torch.Tensor) -> None:
        """`corrections` is (2, B): the model's, then the real ones."""
        both = corrections.numpy(force=True).astype(float)
        self.moments = _MEMORY * self.moments + both @ both[0]

    def weight(self) -> float:
        own, shared = self.moments.tolist()
        return min(max(shared / own, 0.0), _MOST) if own else 0.0

"""Large sparse linear systems of the kind that evaluating a policy gives."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, splu

# Up to here a factorisation is quick however much it fills in.
_FEW_STATES = 300
_KRYLOV_STEPS = 100


def solve_sparse(
    system: sparse.sparray, *sides: np.ndarray, precision: float = 1e-13
) -> list[np.ndarray]:
    """The x of `system @ x = side` for each of `sides`, where `system` is I - P or near it.

    A Krylov method is quick where the chain mixes fast. Where it does not, steps are local, so
    the factors stay sparse.
    """
    if system.shape[0] > _FEW_STATES:
        solutions = []
        for side in sides:
            with np.errstate(all="ignore"):
                found, _ = bicgstab(system, side, rtol=precision / 10, maxiter=_KRYLOV_STEPS)
            if not np.abs(system @ found - side).max() <= precision * np.abs(found).max():
                break
            solutions.append(found)
        else:
            return solutions
    return list(map(splu(sparse.csc_array(system)).solve, sides))

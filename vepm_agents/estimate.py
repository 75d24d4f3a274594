"""A measured figure and how sure it is."""

import math
from typing import NamedTuple


class Estimate(NamedTuple):
    """A mean and its 95% interval, which is NaN where there is too little to give one."""

    mean: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        interval = "" if math.isnan(self.low) else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.mean:{spec}}{interval}"

"""Columns of small whole numbers, and their combinations."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Codes(NamedTuple):
    """(N,) codes from 0 to `size` - 1, in the order of the values that they stand for."""

    codes: np.ndarray
    size: int

    @classmethod
    def of(cls, values: np.ndarray) -> Codes:
        if values.dtype.kind == "i" and len(values) and _span(values) <= 4 * len(values):
            offsets = np.subtract(values, values.min(), dtype=np.intp)
            ranks = np.cumsum(np.bincount(offsets) > 0, dtype=np.int32) - 1
            codes, size = ranks.take(offsets), int(ranks[-1]) + 1
        else:
            distinct, codes = np.unique(values, return_inverse=True)
            size = len(distinct)
        return cls(codes.astype(np.int32, copy=False), size)

    @classmethod
    def joint(cls, columns: Iterable[Codes]) -> Codes:
        """One code for each combination of values. No code exceeds the number of rows."""
        joint, *rest = columns
        for column in rest:
            size = joint.size * column.size
            if size <= len(joint.codes):
                joint = cls(joint.codes * column.size + column.codes, size)
            else:
                joint = cls.of(joint.codes.astype(np.int64) * column.size + column.codes)
        return joint

    def take(self, rows: np.ndarray) -> Codes:
        return Codes(self.codes.take(rows), self.size)


def _span(values: np.ndarray) -> int:
    return int(values.max()) - int(values.min())

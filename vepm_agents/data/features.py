"""What kind of thing a feature is, as told by its space or by its values."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from vepm_envs.choices import check_choice
from vepm_envs.entries import entry_bounds, entry_spaces
from vepm_envs.errors import InputError

FEW_VALUES = 32  # whole numbers with no more values than this are taken for categories
_MOST_DECLARED_VALUES = 2**16
_GLANCE = 256  # rows, which tell most continuous columns without a pass over them
_MOST_LABELS_SHOWN, _MOST_NAMED = 6, 5
_SHORTEST_WORD = 3


class Feature(NamedTuple):
    """
    Attributes:
        labels: The values of a categorical feature, sorted; None for a continuous one.
        whole: Whether a continuous feature holds only whole numbers, which may yet be codes.
    """

    name: str
    labels: tuple[Any, ...] | None = None
    whole: bool = False

    @property
    def categorical(self) -> bool:
        return self.labels is not None

    @property
    def ordered(self) -> bool:
        """Whether its values are numbers, so that their order may mean something."""
        return not self.labels or not isinstance(self.labels[0], str)

    def describe(self) -> str:
        if self.labels is None:
            return "continuous, in whole numbers" if self.whole else "continuous"
        shown = ", ".join(map(str, self.labels[:_MOST_LABELS_SHOWN]))
        more = f", ... ({len(self.labels):,} values)" * (len(self.labels) > _MOST_LABELS_SHOWN)
        return f"categorical: {shown}{more}"


class Kinds(NamedTuple):
    """The columns whose kind the user has set."""

    categorical: list[str]
    continuous: list[str]

    @classmethod
    def checked(cls, categorical: Any, continuous: Any, names: Iterable[str]) -> Kinds:
        kinds, names = cls(listed_names(categorical), listed_names(continuous)), list(names)
        for name in (*kinds.categorical, *kinds.continuous):
            check_choice("column", name, names)
            if name in kinds.categorical and name in kinds.continuous:
                raise InputError(f"{name!r} cannot be both categorical and continuous")
        return kinds


def listed_names(names: Any) -> list[str]:
    """None, one name or any collection of them, as a list."""
    if names is None:
        return []
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return [str(names)] if is_one else [str(name) for name in names]


def loose_name(name: str) -> str:
    """What a column's name has in common with others that differ in case or spacing alone."""
    return " ".join(name.replace("_", " ").casefold().split())


def loose_label(label: str) -> str:
    """What the ways to type one word have in common. A short code, such as Aa, has one way."""
    folded = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return folded if len(folded) >= _SHORTEST_WORD else label


def some_names(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def checked_names(names: Any, n_features: int) -> list[str]:
    listed = listed_names(names)
    if len(listed) != n_features:
        raise InputError(f"obs has {n_features} features, but there are {len(listed)} names")
    for name, count in Counter(listed).items():
        if count > 1:
            raise InputError(f"names must be distinct, and {name!r} is there {count} times")
    return listed


def feature_of_numbers(
    name: str, values: np.ndarray, kinds: Kinds, most_labels: int = FEW_VALUES
) -> Feature:
    """Whole numbers with at most `most_labels` values are categorical. NaN is a missing value."""
    is_named, whole = name in kinds.categorical, True
    if values.dtype.kind == "f":
        whole = _is_whole(values[:_GLANCE]) and _is_whole(values)
        if not (whole or is_named):
            return Feature(name)
        values = values[~np.isnan(values)]
    if name in kinds.continuous or not len(values):
        return Feature(name, whole=whole)
    labels = _distinct(values)
    if len(labels) > most_labels and not is_named:
        return Feature(name, whole=True)
    as_integers = whole and labels.dtype.kind == "f"
    return Feature(name, tuple((labels.astype(np.int64) if as_integers else labels).tolist()))


def features_of_space(space: spaces.Space[Any], names: list[str]) -> list[Feature]:
    features = []
    for name, leaf, low, high in zip(names, entry_spaces(space), *entry_bounds(space), strict=True):
        most = FEW_VALUES if isinstance(leaf, spaces.Box) else _MOST_DECLARED_VALUES
        whole = leaf.dtype.kind != "f"
        if whole and high - low < most:
            features.append(Feature(name, tuple(range(int(low), int(high) + 1))))
        else:
            features.append(Feature(name, whole=whole))
    return features


def _distinct(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < len(values):
        return np.flatnonzero(np.bincount(values))  # several times as fast as np.unique
    return np.unique(values)


def _is_whole(values: np.ndarray) -> bool:
    return not ((np.abs(values - np.rint(values)) > 0) | (np.abs(values) > np.float64(2**53))).any()

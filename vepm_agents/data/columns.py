"""The columns of a pandas table as numbers, whatever they hold."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from vepm_agents.data.features import FEW_VALUES, Feature, Kinds, feature_of_numbers, loose_label
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATES, _DURATIONS = ("datetime64", "datetime", "date"), ("timedelta64", "timedelta")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TRUTHS = dict.fromkeys(["true", "yes", "t", "y"], 1.0)
_TRUTHS |= dict.fromkeys(["false", "no", "f", "n"], 0.0)


def with_plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Column names as text, and a column of vectors as `name[0]`, `name[1]` and so on."""
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    for name, count in Counter(frame.columns).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}: give each its own name")
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        if len(frame) and isinstance(frame[name].iloc[0], list | tuple | np.ndarray):
            parts = pd.DataFrame(map(np.ravel, frame[name]), frame.index)
            parts.columns = [f"{name}[{i}]" for i in parts.columns]
            at = frame.columns.get_loc(name)
            frame = pd.concat([frame.iloc[:, :at], parts, frame.iloc[:, at + 1 :]], axis=1)
    return frame


def read_column(
    column: pd.Series, kinds: Kinds, most_labels: int = FEW_VALUES
) -> tuple[np.ndarray, Feature]:
    """(N,) numbers, with NaN where a value is missing. Text becomes indices into its labels."""
    name = str(column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
        if name not in kinds.continuous:
            kinds = kinds._replace(categorical=[name])
    is_text = name in kinds.categorical and types.infer_dtype(column) == "string"
    if is_text or (numbers := _plain_numbers(column)) is None:
        codes, labels = _text_codes(column)
        if name in kinds.categorical or not _is_meant_as_numbers(column, labels, kinds):
            return codes, Feature(name, labels or None)
        numbers = as_numbers(column)
    refuse_rows(column, np.isinf(numbers), "it must be finite")
    feature = feature_of_numbers(name, numbers, kinds, most_labels)
    holds = types.infer_dtype(column)
    if (holds in _DURATIONS or holds_dates(column)) and name not in kinds.categorical:
        return numbers, Feature(name)
    if feature.labels and holds == "boolean":
        feature = feature._replace(labels=tuple(map(bool, feature.labels)))
    return numbers, feature


def as_numbers(column: pd.Series, advice: str = "") -> np.ndarray:
    """(N,) numbers or NaN, or an InputError that names the first value that is neither."""
    if (numbers := _plain_numbers(column)) is None:
        text = _stripped(column)
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
        refuse_rows(column, np.isnan(numbers) & text.notna(), f"it must be a number{advice}")
    return numbers


def as_flags(column: pd.Series) -> np.ndarray:
    """(N,) booleans, from numbers or words. An empty cell is false."""
    if (numbers := _plain_numbers(column)) is None:
        words = _stripped(column).str.lower().fillna("no")
        numbers = words.map(_TRUTHS | {"1": 1.0, "0": 0.0}).fillna(-1).to_numpy(float)
    refuse_rows(column, ~np.isin(np.nan_to_num(numbers), [0, 1]), "it must be true or false")
    return numbers == 1


def refuse_rows(column: pd.Series, is_bad: Any, rule: str) -> None:
    """A row goes by its label in the index, which for a file is its line."""
    if (is_bad := np.asarray(is_bad)).any():
        row = is_bad.argmax()
        value = column.iloc[row : row + 1].tolist()[0]
        shown = "empty" if pd.isna(value) else repr(value)
        raise InputError(f"{column.name!r} is {shown} in {place(column, row)}, but {rule}")


def place(column: pd.Series, row: int) -> str:
    return f"{'line' if column.index.name == 'line' else 'row'} {column.index[row]}"


def read_columns(
    frame: pd.DataFrame, kinds: Kinds, most_labels: int = FEW_VALUES
) -> tuple[np.ndarray, list[Feature]]:
    """(N, F) numbers, and the F features."""
    read = [read_column(frame[name], kinds, most_labels) for name in frame.columns]
    return side_by_side([numbers for numbers, _ in read]), [feature for _, feature in read]


def side_by_side(columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(columns).T  # column-major, which is both quicker to build and to search


def numbers_by_label(table: Any, features: Sequence[Feature]) -> tuple[np.ndarray, bool]:
    """(B, F) numbers as `read_column` gave them for these features, and whether it was a batch.

    `table` is a DataFrame, a Series for one row, or a dict of columns or of one row's values.
    """
    batched = isinstance(table, pd.DataFrame) or any(np.ndim(cell) for _, cell in table.items())
    frame = with_plain_columns(pd.DataFrame(table if batched else [dict(table)]))
    numbers = np.empty((len(frame), len(features)))
    for i, feature in enumerate(features):
        if feature.name not in frame:
            check_choice("column", feature.name, frame.columns)
        if feature.ordered:
            numbers[:, i] = as_numbers(frame[feature.name])
        else:
            numbers[:, i] = _codes_among(frame[feature.name], feature.labels or ())
    return numbers, batched


def _codes_among(column: pd.Series, labels: Sequence[str]) -> np.ndarray:
    """A word typed in another way finds its label, as it does when a file is read."""
    rows, words = pd.factorize(_stripped(column))
    exact = {label: code for code, label in enumerate(labels)}
    loose = {} if exact.keys() >= set(words) else {loose_label(w): exact[w] for w in labels}
    codes = [exact.get(word, loose.get(loose_label(word), np.nan)) for word in words]
    return np.array([*codes, np.nan])[rows]


def holds_dates(column: pd.Series) -> bool:
    """As dates, or as text that starts year-month-day, which is how pandas leaves them."""
    if (kind := types.infer_dtype(column)) != "string":
        return kind in _DATES
    cells = column.dropna()
    if not len(cells) or not _ISO_DATE.match(cells.iloc[0]):
        return False
    return bool(pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601").notna().all())


def _plain_numbers(column: pd.Series) -> np.ndarray | None:
    """None for text. Dates count in days since 1970, and durations in days."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    kind = types.infer_dtype(column)
    if holds_dates(column):
        dates = pd.to_datetime(column, utc=True, format="ISO8601")
        column, kind = dates - pd.Timestamp(0, tz="UTC"), "timedelta"
    if kind in _DURATIONS:
        return (pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    if kind not in (*_NUMBERS, "boolean"):
        return None
    if kind in ("integer", "boolean") and not column.hasnans:
        return column.to_numpy(np.int64)
    return column.to_numpy(float, na_value=np.nan)


def _stripped(column: pd.Series) -> pd.Series:
    text = column.astype("string").str.strip()
    return text.mask(text == "")


def _text_codes(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, labels = pd.factorize(_stripped(column), sort=True)
    return np.where(codes < 0, np.nan, codes) if (codes < 0).any() else codes, tuple(labels)


def _is_meant_as_numbers(column: pd.Series, labels: tuple[str, ...], kinds: Kinds) -> bool:
    """A stray word must not turn a column of measurements into thousands of categories."""
    if column.name in kinds.continuous:
        return True
    n_numbers = pd.to_numeric(pd.Series(labels), errors="coerce").count()
    if n_numbers <= FEW_VALUES or 2 * n_numbers < len(labels):
        return False
    as_numbers(column, ", as most of its values are: leave it empty, or call it categorical")
    return True

"""Cells as spreadsheets show them: 1,234.5 or 1.234,5, $12, 5%, (3), TRUE, dates and #N/A."""

import contextlib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from vepm_agents.data.columns import refuse_rows
from vepm_agents.data.features import FEW_VALUES, loose_label
from vepm_agents.data.times import parsed_dates
from vepm_envs.errors import InputError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
# These could be labels, so they are gaps only among numbers.
_NO_NUMBER = "(?i)na|n/a|nan|null|none|[-\u2013\u2014?.]|#[a-z/0]+[!?]"
_UNITS = "$€£¥%"
_ORNAMENTS = f"[{_UNITS}'\u2019\u00a0\u202f\u2009]|^\\+| "
_NUMBER = {
    mark: rf"-?(([1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}}|\d+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?"
    for mark, group in (".,", ",.")
}
_CAPITAL_CODE = re.compile("[A-Z]{2,5}")
_DATE = r"\d{1,4}[./ -](\d\d?|[A-Za-z]{3,9})[./ -]\d{1,4}\b|[A-Za-z]{3,9} \d\d?, \d{4}"


def decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    """The marks that some cell of these columns of text proves to be in use."""
    cells = _bare(pd.Series(pd.concat(columns).dropna().unique(), dtype="string"))
    fits = {mark: cells.str.fullmatch(pattern) for mark, pattern in _NUMBER.items()}
    return {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}


def are_capital_codes(cells: pd.Series) -> bool:
    """Such as EU and APAC, or DE and FR, among which NA is a place and not a gap."""
    words = set(map(str.strip, cells.dropna().unique()))
    is_word = words & {"TRUE", "FALSE", "YES"}
    return bool(words) and not is_word and all(map(_CAPITAL_CODE.fullmatch, words))


def typed_column(
    column: pd.Series, decimal: str | None, notes: list[str], *, is_action: bool, is_code: bool
) -> pd.Series:
    """Numbers, booleans or dates if all its cells are such, and otherwise text.

    `decimal` is the file's decimal mark, if known. It settles what the column itself does not.
    """
    text = column.astype("string").str.strip()
    is_gap = text.isin(MISSING)
    text = text.mask(is_gap & (text != "NA") if are_capital_codes(text[~is_gap]) else is_gap)
    codes, found = pd.factorize(text)
    cells = pd.Series(found)

    def spread(values: pd.Series) -> pd.Series:
        return pd.Series(values.array.take(codes, allow_fill=True), column.index, name=column.name)

    if cells.str.lower().isin(["true", "false"]).all():
        return spread(cells.str.lower() == "true")
    if cells.str.match(_DATE).all() and not cells.str.fullmatch(r"[\d. ]+(,\d+)?").all():
        with contextlib.suppress(InputError):
            return spread(parsed_dates(cells))
    if is_code and cells.str.isdecimal().all() and not cells.str.lstrip("0").is_unique:
        return text  # as numbers, 0389 would be 389
    bare = _bare(cells if is_action else cells.mask(cells.str.fullmatch(_NO_NUMBER)))
    fits = {mark: bare.str.fullmatch(pattern).fillna(True) for mark, pattern in _NUMBER.items()}
    fitting = [mark for mark in fits if fits[mark].all()]
    if not fitting or bare.isna().all():
        mark = max(fits, key=lambda mark: fits[mark].sum())
        if fits[mark].sum() <= max(FEW_VALUES, len(cells) / 2):
            return spread(_spelt_alike(cells, np.bincount(codes[codes >= 0]), column.name, notes))
        # Numbers with a stray word, which the table's reader will name.
        return spread(cells.mask(fits[mark], _plain(bare, mark)))
    if len(units := [unit for unit in _UNITS if cells.str.contains(unit, regex=False).any()]) > 1:
        notes.append(f"Read as text, as it mixes {' and '.join(units)}: {column.name}.")
        return text
    readings = {mark: _plain(bare, mark).astype("Float64").astype(float) for mark in fitting}
    if len(fitting) == 2 and decimal is None:
        differs = spread((readings["."] - readings[","]).abs()) > 0
        rule = "the file does not show which is its decimal mark: set `decimal` to '.' or ','"
        refuse_rows(text, differs, rule)
    numbers = readings.get(decimal or ".", readings[fitting[0]])
    return spread(numbers / np.where(cells.str.contains("%"), 100, 1))


def _bare(cells: pd.Series) -> pd.Series:
    """Without currencies, spaces and percent signs, and with a plain minus in front."""
    cells = cells.str.replace(r"(\d) (\d\d?\b)", r"\1_\2", regex=True)  # a list, not thousands
    cells = cells.str.replace(_ORNAMENTS, "", regex=True).str.replace("\u2212", "-")
    return cells.mask(
        cells.str.fullmatch(r"\(.+\)|[^-]+-").fillna(False), "-" + cells.str.strip("()-")
    )


def _plain(bare: pd.Series, mark: str) -> pd.Series:
    return bare.str.replace("," if mark == "." else ".", "").str.replace(mark, ".")


def _spelt_alike(
    labels: pd.Series, counts: np.ndarray, name: object, notes: list[str]
) -> pd.Series:
    """A word typed in several ways gets its commonest form."""
    keys = labels.map(loose_label)
    usual = labels.iloc[np.argsort(-counts, kind="stable")].groupby(keys).transform("first")
    usual = usual.sort_index()
    if len(odd := labels.index[usual != labels]):
        notes.append(f"In {name}, {labels[odd[0]]!r} was read as {usual[odd[0]]!r}, and the like.")
    return usual

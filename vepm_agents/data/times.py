"""A column of times, as numbers that put its rows in order."""

import numpy as np
import pandas as pd
from pandas.api import types

from vepm_agents.data.columns import as_numbers, place, refuse_rows
from vepm_envs.errors import InputError

_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d\d(?:\d\d)?\b.*)$"


def as_times(column: pd.Series) -> np.ndarray:
    """(N,) from numbers, dates or durations, or from any of those as text."""
    refuse_rows(column, column.isna(), "every row needs its time")
    kind = types.infer_dtype(column.astype(object) if column.dtype == "category" else column)
    if kind in ("string", "time"):
        text = column.astype("string").str.strip()
        if pd.to_numeric(text.head(1), errors="coerce").notna().all():
            return as_numbers(text)
        column = parsed_dates(text)
    elif kind not in ("datetime64", "datetime", "date"):
        return as_numbers(column)
    return column.rank(method="dense").to_numpy()  # a float could not tell nanoseconds apart


def parsed_dates(text: pd.Series) -> pd.Series:
    """If either the day or the month could be first, both must give the same order."""

    def read(dates: pd.Series, form: str) -> pd.Series:
        return pd.to_datetime(dates, errors="coerce", utc=True, format=form)

    if text.str.match(_YEAR_LAST).any():
        parts, readings = text.str.extract(_YEAR_LAST), []
        standard = read(text.where(parts[0].isna()), "ISO8601")
        for month, day in ((parts[0], parts[1]), (parts[1], parts[0])):
            dates = (month + "/" + day + "/" + parts[2]).mask(month.astype(float) > 12)
            readings.append(read(dates, "mixed").fillna(standard))
    else:
        standard = read(text, "ISO8601")
        readings = [read(text, "mixed") if standard.hasnans else standard]
    best, *others = sorted(readings, key=lambda reading: reading.isna().sum())
    refuse_rows(text, best.isna(), "a time must be a number, or a date written like the others")
    for other in others:
        if other.notna().all() and (other.rank() != best.rank()).any():
            row = (other != best).to_numpy().argmax()
            raise InputError(
                f"{text.name!r} is {text.iloc[row]!r} in {place(text, row)}, which may have the "
                "day or the month first: write the dates as year-month-day"
            )
    return best

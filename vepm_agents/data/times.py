"""A column of times, as numbers that put its rows in order."""

import numpy as np
import pandas as pd
from pandas.api import types

from vepm_agents.data.columns import as_numbers, place, refuse_rows
from vepm_envs.errors import InputError

_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d\d(?:\d\d)?\b.*)$"
_MONTH_AND_NUMBER = r"^([A-Za-z]{3})[a-z]*[ /-](\d\d)$"
_ELAPSED = r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?"


def as_times(column: pd.Series) -> np.ndarray:
    """(N,) from numbers, dates or durations, or from any of those as text."""
    refuse_rows(column, column.isna(), "every row needs its time")
    if isinstance(column.dtype, pd.PeriodDtype) or getattr(column.dtype, "ordered", False):
        return pd.factorize(column, sort=True)[0]
    kind = types.infer_dtype(column.astype(object) if column.dtype == "category" else column)
    if kind in ("string", "time"):
        text = column.astype("string").str.strip()
        if pd.to_numeric(text.head(1), errors="coerce").notna().all():
            return as_numbers(text)
        if text.str.fullmatch(_ELAPSED).all():
            return as_numbers(pd.to_timedelta(text))
        column = parsed_dates(text)
    elif kind not in ("datetime64", "datetime", "date"):
        return as_numbers(column)
    return column.rank(method="dense").to_numpy()  # a float could not tell nanoseconds apart


def parsed_dates(text: pd.Series) -> pd.Series:
    """If they could be read in two ways, both must give the same order."""

    def read(dates: pd.Series, form: str) -> pd.Series:
        return pd.to_datetime(dates, errors="coerce", utc=True, format=form)

    ambiguity = "may have the day or the month first"
    if text.str.match(_MONTH_AND_NUMBER).all():
        ambiguity, plain = (
            "may end in a day or a year",
            text.str.replace(_MONTH_AND_NUMBER, r"\1 \2", regex=True),
        )
        readings = [read(plain, "%b %y")]
        months = np.unique(12 * readings[0].dt.year + readings[0].dt.month)
        if (np.diff(months) != 1).any():  # months in a row would be no accident
            readings.append(read(plain + " 2000", "%b %d %Y"))
    elif text.str.match(_YEAR_LAST).any():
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
                f"{text.name!r} is {text.iloc[row]!r} in {place(text, row)}, which "
                f"{ambiguity}: write the dates as year-month-day"
            )
    return best

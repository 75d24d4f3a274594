"""A CSV file as spreadsheets save it, read into a DataFrame whose index is the line number."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
import warnings
from collections.abc import Container
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from vepm_agents.data.features import listed_names, loose_name
from vepm_agents.data.logged_arrays import check_log_size
from vepm_agents.data.spelling import MISSING, are_capital_codes, decimal_marks, typed_column
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError

MAX_FILE_BYTES = 2 * 2**30
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # among which the header is looked for
_SAMPLE_CELLS = 10_000  # from which the decimal mark is told
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


def read_csv(path: Path, roles: dict[str, Any], decimal: str | None) -> pd.DataFrame:
    """The header is the first line that has the columns of `roles`, the arguments of `from_frame`.
    Notes go into the frame's `attrs`."""
    action, reward, episode, categorical = (
        listed_names(roles.get(role)) for role in ("action", "reward", "episode", "categorical")
    )
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    data = _as_utf8(path)
    n_skipped, separator, header = _find_header(data, [*action, *reward, *episode])
    check_log_size(data.count(b"\n") - n_skipped, len(header))
    ids, actions, codes = (
        [i for i, name in enumerate(header) if loose_name(name) in map(loose_name, role)]
        for role in (episode, action, categorical)
    )

    def parse(as_typed: Container[int], **how: Any) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                frame = pd.read_csv(
                    io.BytesIO(data),
                    sep=separator,
                    skiprows=n_skipped,
                    names=range(len(header)),
                    index_col=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,  # which would take an action called None for a gap
                    na_values={i: [""] if i in as_typed else MISSING for i in range(len(header))},
                    low_memory=False,
                    **how,
                )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            advice = "a row has more cells than the header, or a quote is left open"
            raise InputError(f"cannot read {path}: {advice} ({error})") from error
        frame.index = pd.RangeIndex(len(frame), name="line") + n_skipped + 1
        return frame.set_axis(header, axis=1)

    sample = parse(ids, dtype=str, nrows=_SAMPLE_CELLS // len(header) + 10)
    if decimal is None:
        marks = decimal_marks(column for _, column in sample.items())
        decimal = marks.pop() if len(marks) == 1 else "." if separator == "," else None
    # pandas reads plain numbers quickly; with no decimal mark known, any of them could mislead.
    mark = "." if separator == "," else decimal
    is_plain = mark is not None and mark == decimal
    as_typed = {*ids, *codes}
    as_typed.update(i for i, (_, cells) in enumerate(sample.items()) if are_capital_codes(cells))
    how = {"decimal": mark, "dtype": dict.fromkeys(as_typed, str)} if is_plain else {"dtype": str}
    frame = parse(as_typed, **how)

    notes: list[str] = []
    frame = _data_rows(frame, notes)
    columns = []
    for i, (name, column) in enumerate(frame.items()):
        if not name:
            if column.notna().any():
                notes.append(f"Left out, as it has no name: column {i + 1}.")
        elif i in ids:
            columns.append(_as_ids(column))
        elif types.is_numeric_dtype(column):
            columns.append(column)
        else:
            columns.append(
                typed_column(column, decimal, notes, is_action=i in actions, is_code=i in codes)
            )
    frame = pd.concat(columns, axis=1)
    frame.attrs["vepm notes"] = notes
    return frame


def _as_utf8(path: Path) -> bytes:
    too_large = f"{path} is over the limit of {MAX_FILE_BYTES // 2**30} GiB for text: use Parquet"
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(too_large)
    try:
        with pa.input_stream(path.absolute()) as stream:  # which unpacks .gz, .bz2 and .zst
            is_packed = isinstance(stream, pa.CompressedInputStream)
            data = stream.read(MAX_FILE_BYTES + 1 if is_packed else None)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(too_large)
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    # Other bytes are all but never valid UTF-8, however odd its text may look.
    text = min(readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8")
    if not str(text).strip():
        raise InputError(f"{path} is empty")
    return unicodedata.normalize("NFC", str(text)).encode()


def _find_header(data: bytes, wanted: list[str]) -> tuple[int, str, list[str]]:
    """The number of rows up to and with the header, the separator, and the column names."""
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines, keys = list(itertools.islice(stream, _HEADER_LINES)), set(map(loose_name, wanted))
    candidates = []
    for separator in _SEPARATORS:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with contextlib.suppress(csv.Error):  # a whole wide line is one cell too long for it
            for number, row in enumerate(rows, start=1):
                names = [cell.strip() for cell in row]
                score = len(keys & set(map(loose_name, names))), sum(map(bool, names)) > 1, -number
                candidates.append((score, len(names), number, separator, names))
    return max(candidates, default=(0, 0, 1, ",", [""]))[2:]


def _data_rows(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without empty rows, repeats of the header, and totals or remarks at the foot."""
    frame = frame.dropna(how="all")
    is_header = np.ones(len(frame), bool)
    for name, column in frame.items():
        if name and is_header.any():
            is_header &= (column == name).to_numpy()
    frame = frame[~is_header] if is_header.any() else frame
    n_rows = len(frame)
    while n_rows and _is_footer(frame, n_rows - 1):
        n_rows -= 1
    if n_rows < len(frame):
        notes.append(f"Left out, as a total or a remark: line {frame.index[n_rows]} onwards.")
    return frame.iloc[:n_rows]


def _is_footer(frame: pd.DataFrame, row: int) -> bool:
    """A lone cell; or a row that starts with a word such as Total, which no row above has there."""
    cells = {i: str(cell).strip() for i, cell in enumerate(frame.iloc[row]) if pd.notna(cell)}
    cells = {i: cell for i, cell in cells.items() if cell}
    if len(cells) <= 1:
        return True
    column, first = next(iter(cells.items()))
    return bool(_TOTAL.fullmatch(first)) and not (frame.iloc[:row, column] == first).any()


def _as_ids(column: pd.Series) -> pd.Series:
    """Numbers, so that they sort as numbers do, unless that would merge 1.1 with 1.10."""
    text = column.astype("string").str.strip()
    codes, ids = pd.factorize(text.mask(text == ""))
    numbers = pd.to_numeric(pd.Series(ids), errors="coerce")
    is_faithful = numbers.notna().all() and numbers.is_unique
    return pd.Series(
        (numbers if is_faithful else ids).array.take(codes, allow_fill=True),
        column.index,
        name=column.name,
    )

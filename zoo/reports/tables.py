"""Tables for the terminal, for Markdown and for CSV. A user's names stay text in each."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd

_FORMULA_STARTS = tuple("=+-@\t\r")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text is aligned left and numbers right. Nothing is cut, wrapped or read as markup."""
    rows = list(rows)
    lines = [list(map(_show, line)) for line in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if isinstance(cell, str) else ">" for cell in rows[0]]
    for line in lines:
        print("  ".join(map("{:{}{}}".format, line, sides, widths, strict=False)).rstrip())


def markdown_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join(map(markdown_row, [columns, ["---"] * len(columns), *rows]))


def markdown_row(cells: Iterable[Any]) -> str:
    """No cell can end its row or its column."""
    return "| " + " | ".join(_show(cell).replace("|", r"\|") for cell in cells) + " |"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    table.map(as_text).rename(columns=as_text).to_csv(path, index=False, float_format="%.10g")


def printable(text: str) -> str:
    """A line break or a terminal's escape code is shown, not obeyed."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _show(cell: Any) -> str:
    return "-" if cell is None else printable(format(cell, ".2f" * isinstance(cell, float)))

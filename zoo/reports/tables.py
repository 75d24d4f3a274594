"""Tables for the terminal, for CSV, Markdown and LaTeX. A user's names stay text in each."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd

from zoo.reports.side_files import side_file

_FORMULA_STARTS = tuple("=+-@\t\r")

# An underscore inside a word means nothing, and hyperparameters are full of them.
_MARKDOWN_MARKS = re.compile(r"[\\`*<>&~$#]|(?<![^\W_])_|_(?![^\W_])|\[|:(?=\S)|@|(?<=www)\.")
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # After a row's end they would be its arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",  # The default text font has no straight one.
    }
)


class Numbers(str):
    """A cell of figures that are already formatted: aligned right, and never escaped."""


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text is aligned left and numbers right. Nothing is cut, wrapped or read as markup."""
    rows = list(rows)
    lines = [list(map(_show, line)) for line in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if _is_text(cell) else ">" for cell in rows[0]]
    for line in lines:
        print("  ".join(map("{:{}{}}".format, line, sides, widths, strict=False)).rstrip())


def markdown_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join(map(markdown_row, [columns, ["---"] * len(columns), *rows]))


def markdown_row(cells: Iterable[Any]) -> str:
    """No cell can end its row or its column."""
    return "| " + " | ".join(_show(cell).replace("|", r"\|") for cell in cells) + " |"


def write_markdown(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], notes: Sequence[str], path: Path
) -> None:
    """A table, and below it a paragraph for each note. No text is read as markup."""

    def escaped(cell: Any) -> Any:
        return _MARKDOWN_MARKS.sub(r"\\\g<0>", _show(cell)) if _is_text(cell) else cell

    rules = ["---" if _is_text(cell) else "---:" for cell in rows[0]]
    lines = [map(escaped, columns), rules, *(map(escaped, row) for row in rows)]
    table = "\n".join(map(markdown_row, lines))
    path.write_text("\n\n".join([table, *map(escaped, notes)]) + "\n", encoding="utf-8")


def write_latex(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], notes: Sequence[str], path: Path
) -> None:
    """A `tabular` that needs no package, with the notes as comments for its caption."""

    def escaped(cell: Any) -> str:
        if not _is_text(cell):
            return _show(cell).replace("-", "$-$")
        return re.sub(r"([-,])(?=\1)", r"\1{}", _show(cell).translate(_LATEX))  # no ligatures

    title, *body = [" & ".join(map(escaped, line)) + r" \\" for line in (columns, *rows)]
    sides = "".join("l" if _is_text(cell) else "r" for cell in rows[0])
    lines = [
        *(f"% {printable(note)}" for note in notes),
        *(rf"\begin{{tabular}}{{{sides}}}", r"\hline", title, r"\hline"),
        *(*body, r"\hline", r"\end{tabular}"),
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_bytes(_as_csv(table))


def write_side_csv(table: pd.DataFrame, wanted: Path) -> Path:
    """`write_csv` to a path that the user did not name. It replaces only the same columns."""
    content = _as_csv(table)
    titles = content.splitlines()[:1]
    path = side_file(wanted, lambda earlier: earlier.splitlines()[:1] == titles)
    path.write_bytes(content)
    return path


def printable(text: str) -> str:
    """A line break or a terminal's escape code is shown, not obeyed."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _show(cell: Any) -> str:
    return "-" if cell is None else printable(format(cell, ".2f" * isinstance(cell, float)))


def _is_text(cell: Any) -> bool:
    return isinstance(cell, str) and not isinstance(cell, Numbers)


def _as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    safe = table.map(as_text).rename(columns=as_text)
    return safe.to_csv(index=False, float_format="%.10g").encode(errors="backslashreplace")

"""Markdown tables, printed a row at a time."""

from typing import Any

from zoo.reports.tables import markdown_row, markdown_table


def print_header(*titles: str) -> None:
    print(f"\n{markdown_table(titles, [])}")


def print_row(*cells: Any) -> None:
    print(markdown_row(cells), flush=True)


def rounded(number: float) -> str:
    """Three digits, as in 0.0123, 45.6k and 7.89M."""
    scale, suffix = (1e6, "M") if number >= 999_500 else (1e3, "k") if number >= 999.5 else (1, "")
    return f"{number / scale:.3g}{suffix}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1}f}x"

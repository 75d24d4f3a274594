"""One HTML page that needs no other file, no network and no script. All text stays text."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

lazy import matplotlib
lazy from matplotlib.figure import Figure

from vepm_agents.storage.archive import atomic_write
from zoo.reports.tables import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dae1; }
p, li { max-width: 48rem; }
table { border-collapse: collapse; overflow-wrap: normal; display: block; overflow-x: auto; }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.2rem .25rem 0;
  border-bottom: 1px solid #e8ebef; }
td.number { text-align: right; font-variant-numeric: tabular-nums; }
.figures { display: flex; flex-wrap: wrap; gap: 1.2rem; }
figure { margin: 0; }
img { max-width: 100%; }
figcaption { font-weight: 600; font-size: .9rem; width: 0; min-width: 100%; }
"""


class Section(NamedTuple):
    """
    Attributes:
        table: The header, and the rows.
        figures: Each with its caption.
        items: A list, shown with bullets.
    """

    title: str
    paragraphs: Sequence[str] = ()
    table: tuple[Sequence[str], Iterable[Sequence[Any]]] | None = None
    figures: Iterable[tuple[str, Figure]] = ()
    items: Sequence[str] = ()


def write_page(path: Path, title: str, sections: Iterable[Section]) -> None:
    page = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_tag('title', title)}<style>{_STYLE}</style></head>\n<body>{_tag('h1', title)}"
        f"{''.join(map(_section, sections))}</body></html>\n"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(page.encode())


def _section(section: Section) -> str:
    parts = [_tag("h2", section.title), *(_tag("p", text) for text in section.paragraphs)]
    if section.items:
        parts += ["<ul>", *(_tag("li", text) for text in section.items), "</ul>"]
    if section.table:
        header, rows = section.table
        lines = [[_tag("th", name) for name in header], *(map(_cell, row) for row in rows)]
        parts += ["<table>", *(f"<tr>{''.join(line)}</tr>" for line in lines), "</table>"]
    if figures := [_figure(*each) for each in section.figures]:
        parts += ['<div class="figures">', *figures, "</div>"]
    return "\n".join(parts) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _tag("td", value)
    text = "-" if value is None else format(value, ",.2f" if isinstance(value, float) else "")
    return _tag("td", text, ' class="number"')


def _figure(caption: str, figure: Figure) -> str:
    drawing = io.BytesIO()
    # The browser sets the text, in fonts that have the letters which matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
    image = f'<img alt="{_escaped(caption)}" src="{source}">'
    return f"<figure>{_tag('figcaption', caption)}{image}</figure>"


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{_escaped(text)}</{name}>"


def _escaped(text: str) -> str:
    return html.escape(printable(text))

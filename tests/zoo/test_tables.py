import pandas as pd
import pytest
from markdown_it import MarkdownIt

from zoo.reports.tables import Numbers, markdown_table, write_csv, write_latex, write_markdown
from zoo.statistics import Estimate


def test_no_text_in_a_csv_is_a_formula(tmp_path):
    table = pd.DataFrame({"@run": ["=1+1", "-x", 'a,"b"\nc'], "mean": [-1.5, 1 / 3, None]})
    write_csv(table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == (
        "'@run,mean\n'=1+1,-1.5\n'-x,0.3333333333\n" + '"a,""b""\nc",\n'
    )


def test_no_cell_breaks_out_of_a_markdown_table():
    rows = [["a|b\n## c", Estimate(1, 0, 2), 0.5]]
    [_, _, row] = markdown_table(["run", "mean", "share"], rows).splitlines()
    assert row == r"| a\|b\n## c | 1.00 [0.00, 2.00] | 0.50 |"


@pytest.mark.parametrize(
    "name",
    [r"a|b\|c\\", "*a* _b_ c_d __e__ ~~f~~", "[a](b) ![c](d) `e`", "<b>&amp;</b>", "# $x$ a@b.c"],
)
def test_a_name_is_rendered_from_markdown_as_it_was_typed(tmp_path, name):
    write_markdown([name, "mean"], [[name, Numbers("1 [0, 2]")]], [name], tmp_path / "t.md")
    parser = MarkdownIt().enable(["table", "strikethrough"])
    cells = [t.children for t in parser.parse((tmp_path / "t.md").read_text()) if t.children]
    assert {part.type for cell in cells for part in cell} == {"text"}
    shown = ["".join(part.content for part in cell) for cell in cells]
    assert shown == [name, "mean", name, "1 [0, 2]", name]


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a_b & 5% $x$ #1", r"a\_b \& 5\% \$x\$ \#1"),
        ("[64]*", "{[}64{]}{*}"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("a---b", "a-{}-{}-b"),
        ("<|>", r"\textless{}\textbar{}\textgreater{}"),
        ("a\nb", r"a\textbackslash{}nb"),
    ],
)
def test_a_name_is_text_in_latex(tmp_path, name, escaped):
    write_latex(["agent", "mean"], [[name, Numbers("-1.5")]], [name], tmp_path / "t.tex")
    note, *lines = (tmp_path / "t.tex").read_text().splitlines()
    assert note.startswith("% ")
    assert (lines[0], lines[4]) == (r"\begin{tabular}{lr}", escaped + r" & $-$1.5 \\")

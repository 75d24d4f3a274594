import pandas as pd

from zoo.reports.tables import markdown_table, write_csv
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

"""From a result that was marked in a spreadsheet to a taught model."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import offkilter as ok

TEACH = "teach", "m.okm", "r.csv", "--label", "verdict", "-o", "new.okm"
BAD, FINE = [3, 10, 20], [30]


def marks(bad="NG", fine="ok", n_rows=60):
    words = dict.fromkeys(BAD, bad) | dict.fromkeys(FINE, fine)
    return pl.Series("verdict", [words.get(row) for row in range(n_rows)])


def as_text(path):
    return pl.read_csv(path, infer_schema=False)


def assert_taught_as_in_python(table):
    expected = ok.load("m.okm").teach(bad=BAD, fine=FINE, X=table)
    assert_frame_equal(ok.load("new.okm").check(table), expected.check(table), rel_tol=1e-6)


@pytest.fixture
def today(run):
    """Row 31 is a false alarm, and rows 11 and 21 are faults, besides row 4."""
    table = ok.read_table("today.csv")
    table[10, "温度"], table[20, "温度"], table[30, "flow"] = 26.0, 25.5, 9.4
    table.write_csv("today.csv")
    run("fit", "good.csv", "-o", "m.okm", "-m", "hotelling", "--missing", "void")
    run("check", "m.okm", "today.csv", "-o", "r.csv")
    return table


def test_the_loop_from_a_filtered_workbook(run, today):
    run("check", "m.okm", "today.csv", "-o", "r.xlsx")
    book = openpyxl.load_workbook("r.xlsx")
    sheet = book.active
    for row, mark in enumerate(["判定", *marks("×", "○")], 1):
        sheet.cell(row, 9, mark)
        sheet.row_dimensions[row].hidden = mark is None
    book.save("r.xlsx")
    inputs = [Path(name).read_bytes() for name in ("m.okm", "r.xlsx")]
    code, out, _ = run("teach", "m.okm", "r.xlsx", "--label", "判定", "-o", "new.okm")
    assert code == 0 and inputs == [Path(name).read_bytes() for name in ("m.okm", "r.xlsx")]
    assert_taught_as_in_python(today)
    before, after = (ok.load(name).check(today)["flagged"] for name in ("m.okm", "new.okm"))
    n_changed = (before != after).filter(marks().is_null()).sum()
    told = " ".join(out.split())
    assert "'×' 3 rows a fault '○' 1 row fine blank 56 rows not reviewed" in told
    assert "marked as faults 3 3 3 marked as fine 1 1 0" in told
    assert f"{n_changed} other row" in told
    assert ok.load("new.okm").reading_ == ok.load("m.okm").reading_


def test_csv_as_excel_saves_it_with_only_the_flagged_rows(run, today):
    result = as_text("r.csv").with_columns(
        marks("異常", "誤報"), pl.col("flagged").str.to_uppercase()
    )
    kept = result.filter(flagged="TRUE").sort("reason").with_columns(pl.col("id").cast(int))
    Path("r.csv").write_bytes(kept.write_csv(line_terminator="\r\n").encode("cp932"))
    code, _, err = run(*TEACH)
    assert code == 0 and "warning" not in err
    lesson = ok.load("new.okm").lessons_[0]
    assert (lesson["bad"], lesson["fine"]) == (3, 1)
    assert ok.load("new.okm").check(today)["flagged"][BAD + FINE].to_list() == [1, 1, 1, 0]


def test_cells_mean_what_they_meant_in_the_check(run):
    """With decimal commas that could be thousands, a title, and levels that CSV alters."""
    for name in ("good.csv", "today.csv"):
        table = ok.read_table(name).with_columns(
            pl.col("line").replace({"A": "=A"}),
            die=(pl.int_range(pl.len()) % 2).replace_strict({0: "007", 1: "012"}),
        )
        text = table.write_csv(separator=";", float_precision=3).replace(".", ",")
        Path(name).write_text(f"Line 3\n\n{text}", "utf-8")
    run("fit", "good.csv", "-o", "m.okm", "-m", "hotelling", "--decimal", ",", "--header-row", "3")
    run("check", "m.okm", "today.csv", "-o", "r.csv")
    as_text("r.csv").with_columns(marks(), pl.col("die").cast(int)).write_csv("r.csv")
    code, _, err = run(*TEACH)
    assert code == 0 and "warning" not in err
    assert_taught_as_in_python(ok.read_table("today.csv", decimal=","))


def test_a_sorted_log_of_several_files_is_put_back_in_order(run, today):
    today[:25].write_csv("day2.csv")
    today[25:].write_csv("day10.csv")
    run("fit", "good.csv", "-o", "m.okm", "-m", "mewma")
    run("check", "m.okm", "day*.csv", "-o", "r.csv")
    marked = as_text("r.csv").with_columns(marks()).sort("p_value")
    marked.write_csv("r.csv")
    assert "warning" not in run(*TEACH).err
    assert_taught_as_in_python(today)
    marked.drop("source_file", "source_row").write_csv("r.csv")
    assert re.search("otherwise than the file says.*Do not sort", run(*TEACH).err)


def test_lessons_add_up_and_inspect_tells_the_history(run, today):
    as_text("r.csv").with_columns(marks("leak", "0")).write_csv("r.csv")
    assert "'leak' (data row 4) cannot be understood" in run(*TEACH).err
    assert not Path("new.okm").exists()
    assert "usual reading" in run(*TEACH, "--bad", "leak").out
    Path("june").mkdir()
    today[40:].with_columns(verdict=pl.lit("pass")).write_csv("june/own.csv")
    assert (
        run("teach", "new.okm", "june/own.csv", "--label", "Verdict", "-o", "newer.okm").code == 0
    )
    told = " ".join(run("inspect", "newer.okm").out.split())
    when = r"\d{4}-\d\d-\d\d \d\d:\d\d [+-]\d\d:\d\d"
    assert re.search(rf"Fitted {when} Training files good.csv Training rows 200 Taught", told)
    assert re.search(rf"{when}: 3 faults and 1 fine row, from r.csv Taught", told)
    assert "0 faults and 20 fine rows, from own.csv" in told


def test_inspect_of_an_old_model_says_what_it_lacks(run):
    old = Path(__file__).parents[1] / "storage/models/v1/Hotelling.okm"
    told = " ".join(run("inspect", old).out.split())
    assert "does not record" in told and "Taught nothing" in told


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.okm r.csv --label verdict -o m.okm", "m.okm is also an input"),
        ("m.okm r.csv --label verdict -o r.csv", "r.csv is also an input"),
        ("m.okm r.csv --label verdict -o new.csv", "the name of a table"),
        ("r.csv m.okm --label verdict -o new.okm", "r.csv is not a saved model"),
        ("m.okm r.csv --label verdikt -o new.okm", "Is it 'verdict'?"),
        ("m.okm r.csv --label flagged -o new.okm", "a column that the check wrote"),
        ("m.okm r.csv --label line -o new.okm", "a column that the model judges"),
    ],
)
def test_mistakes_are_told_and_nothing_is_written(run, today, arguments, message):
    as_text("r.csv").with_columns(marks()).write_csv("r.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, _, err = run("teach", *arguments.split())
    assert code == 2 and message in err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("whole", [True, False])
def test_a_saved_model_takes_another_rate_and_loses_a_column(run, today, monkeypatch, whole):
    monkeypatch.setattr("offkilter.batch.files.Files.is_small", whole)
    today.drop("flow").write_csv("less.csv")
    revision = "--alpha", 0.3, "--ignore", "FLOW"
    report = ["--report", "r.html"] * whole
    told = run("check", "m.okm", "less.csv", *revision, *report, "-o", "r.csv").out
    assert "Retired, and not judged: flow." in told
    assert not whole or "because it is retired" in Path("r.html").read_text("utf-8")
    expected = ok.load("m.okm").revised(alpha=0.3, ignore=["flow"]).check(today)
    assert pl.read_csv("r.csv")["flagged"].equals(expected["flagged"])
    assert 8 < expected["flagged"].sum() < 32 and expected["p_value"][30] > 0.01
    as_text("r.csv").with_columns(marks()).write_csv("r.csv")
    assert run(*TEACH, *revision).code == 0
    assert "retired after the fit" in run("inspect", "new.okm").out
    new = ok.load("new.okm")
    assert np.isclose(new.alpha_, 0.3) and new.reading_ == ok.load("m.okm").reading_


def test_a_revision_is_checked_and_keeps_a_logs_past(run, today):
    assert "--alpha" in run("check", "m.okm", "today.csv", "--alpha", 5).err
    assert "Is it 'flow'?" in run("check", "m.okm", "today.csv", "--ignore", "flw").err
    run("fit", "good.csv", "-o", "m.okm", "-m", "mewma")
    today[:11].write_csv("first.csv")
    today[11:].write_csv("second.csv")
    run("check", "m.okm", "first.csv", "--state", "past")
    assert (
        run("check", "m.okm", "second.csv", "--state", "past", "--alpha", "0.2", "-o", "r.csv").code
        == 0
    )
    expected = ok.load("m.okm").check(today, alpha=0.2)[11:]
    assert pl.read_csv("r.csv")["flagged"].equals(expected["flagged"])

import io
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from shared_data import shared

from offkilter.cli.options import METHODS
from offkilter.evaluation.simulated_pump import simulated_pump


def test_check_writes_every_cell_as_it_came_and_a_summary(run):
    code, out, _ = run("check", "good.csv", "today.csv", "-o", "result.csv")
    result, given = (pl.read_csv(name, infer_schema=False) for name in ("result.csv", "today.csv"))
    assert code == 0
    assert result.columns == [*given.columns, "score", "p_value", "flagged", "reason"]
    assert result.select(given.columns).equals(given)
    assert result["flagged"][3] == "true" and result["reason"][3].startswith("温度 is ")
    assert "of 60 rows flagged" in out and "about 0.6 at 1%" in out
    assert "4  0203" in out and "Set aside" in out


def test_data_on_standard_output_is_only_data(run):
    _, out, err = run("check", "good.csv", "today.csv", "-o", "-", "-m", "hotelling")
    assert pl.read_csv(io.StringIO(out)).shape == (60, 8) and "rows flagged" in err


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_checks_like_a_fresh_one(run, method):
    assert run("fit", "good.csv", "-o", "model.okm", "--method", method, "--alpha", 0.02).code == 0
    run("check", "model.okm", "today.csv", "-o", "a.csv")
    run("check", "good.csv", "today.csv", "-o", "b.csv", "--method", method, "--alpha", 0.02)
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert pl.read_csv("a.csv")["flagged"][3]
    assert METHODS[method] in run("inspect", "model.okm").out


def test_every_detector_but_wrapped_is_a_method():
    from every_detector import NAMES

    assert set(METHODS.values()) == {*NAMES, "MEWMA"} - {"Wrapped"}


def test_the_model_remembers_columns_and_missing_values(run):
    for name in ("good.csv", "today.csv"):
        flow = pl.when(pl.int_range(pl.len()) == 9).then(-200).otherwise("flow").alias("flow")
        pl.read_csv(name).with_columns(flow).write_csv(name)
    run("fit", "good.csv", "-o", "m.okm", "-m", "knn", "--missing", -200, "--columns", "温度,flow")
    pl.read_csv("today.csv").with_columns(line=pl.lit("Z")).write_csv("today.csv")
    run("check", "m.okm", "today.csv", "-o", "result.csv")
    result = pl.read_csv("result.csv")
    assert result["flow"][9] == -200 and not result["flagged"][9] and result["flagged"].sum() <= 3


def test_results_do_not_clash_with_the_users_columns(run):
    pl.read_csv("today.csv").with_columns(Score=1).write_csv("today.csv")
    run("check", "good.csv", "today.csv", "-o", "result.parquet", "-m", "hotelling")
    assert pl.read_parquet("result.parquet").columns[-5:-3] == ["Score", "offkilter_score"]


def test_the_workbook_highlights_the_blamed_cell(run):
    run("check", "good.csv", "today.csv", "-o", "result.xlsx", "-m", "hotelling")
    sheet = openpyxl.load_workbook("result.xlsx").active
    plain, flagged, blamed = (sheet[cell].fill.fgColor.rgb for cell in ("B4", "C5", "B5"))
    assert len({plain, flagged, blamed}) == 3 and sheet["A5"].value == "0203"


def test_exit_codes(run):
    assert run("check", "good.csv", "today.csv", "--fail-on-anomaly").code == 1
    assert run("check", "good.csv", "good.csv", "--fail-on-anomaly", "--fdr", 0.05).code == 0


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, "check bad.csv today.csv", "bad.csv"),
        ("", "check bad.csv today.csv", "bad.csv"),
        ("a,b\n", "check bad.csv today.csv", "bad.csv: it has no rows"),
        ("a,b\n1,2\n", "check bad.csv today.csv", "bad.csv: The table has only one row"),
        ("a,b\n1,2\n1,2\n", "check bad.csv today.csv", "bad.csv: The table has no usable column"),
        ("flows,line\n1,A\n", "check good.csv bad.csv", "bad.csv: The table lacks the columns"),
        (None, "check good.csv today.csv -o today.csv", "today.csv"),
        (None, "check good.csv today.csv -o result.docx", "result.docx"),
        (None, "check good.csv today.csv --alpha 5", "alpha must be a share"),
        (None, "check good.csv today.csv --method magic", "no method 'magic'"),
        (None, "check good.csv today.csv -m knn --set k=3", "Its own are: "),
        (None, "check good.csv today.csv --ignore flwo", "Is it 'flow'?"),
        (None, "fit good.csv -o good.csv", "good.csv"),
        (None, "fit good.csv -o today.csv", "today.csv is the name of a table"),
    ],
)
def test_bad_input_gets_one_clear_line(run, content, arguments, message):
    if content is not None:
        Path("bad.csv").write_text(content)
    before = [Path(name).read_bytes() for name in ("good.csv", "today.csv")]
    code, out, err = run(*arguments.split())
    assert (code, out) == (2, "") and message in err.splitlines()[-1]
    assert before == [Path(name).read_bytes() for name in ("good.csv", "today.csv")]


def test_fit_options_are_refused_with_a_model(run):
    run("fit", "good.csv", "-o", "model", "-m", "hotelling")
    code, _, err = run("check", "model", "today.csv", "--contamination", 0.1)
    assert code == 2 and "--contamination was settled" in err
    assert "--seed was settled" in run("check", "model", "today.csv", "--seed", 0).err
    assert "it is a saved model" in run("check", "today.csv", "model").err


def test_text_and_infinity_are_flagged_and_cannot_steer_the_terminal(run):
    Path("bad.csv").write_text("温度,flow,line\n20,inf,A\nerr,5,A\n20,5,\x1b[2J\n20,5,B\n", "utf-8")
    _, out, _ = run("check", "good.csv", "bad.csv", "-m", "hotelling")
    assert "3 of 4 rows" in out and "温度 is 'err'" in out and "flow is" in out
    assert "\x1b" not in out


def test_scan_and_checking_the_training_table(run):
    for arguments in ("scan", "today.csv"), ("check", "today.csv", "--robust"):
        assert run(*arguments, "-o", "result.csv").code == 0
        flagged = pl.read_csv("result.csv")["flagged"]
        assert flagged[3] and flagged.sum() <= 3


def test_inspect_shows_kinds_and_stray_cells(run):
    Path("good.csv").write_text(Path("good.csv").read_text("utf-8") + "0999,20,n.d.,A\n", "utf-8")
    out = run("inspect", "good.csv").out
    assert "identifier" in out and "2 levels" in out and "'n.d.' in data row 201" in out


def test_select_keeps_the_column_that_matters(run):
    pl.read_csv("today.csv")[3].write_csv("bad.csv")
    out = run("select", "good.csv", "bad.csv", "--ignore", "line").out
    assert [line.split()[0] for line in out.splitlines() if line.endswith("keep")] == ["温度"]


def test_the_demo_finds_when_its_faults_began_and_in_which_column(run):
    code, out, _ = run("demo")
    healthy, later, faults = simulated_pump()
    flagged, lines = pl.read_csv("offkilter-demo/result.csv")["flagged"], out.splitlines()
    assert code == 0 and "report.html" in out and Path("offkilter-demo/report.html").exists()
    assert "simulation" in lines[0]
    at = lines.index("Abnormal: 2 episodes, the last still going on.")
    for fault, line in zip(faults, lines[at + 1 :], strict=False):
        start = later["time"][fault.rows.start][:16].replace("T", " ")
        assert start in line and f": {fault.column} is " in line
        assert flagged[fault.rows].mean() >= 0.95
        usual = healthy[fault.column]
        assert later[fault.column][fault.rows].is_between(usual.min(), usual.max()).all()
    assert flagged.sum() - sum(flagged[fault.rows].sum() for fault in faults) <= 0.02 * len(later)


def test_the_demo_overwrites_only_its_own_files(run):
    mine = Path("good.csv").read_bytes()
    code, _, err = run("demo", "-o", ".")
    assert code == 2 and "would overwrite good.csv" in err and Path("good.csv").read_bytes() == mine
    assert [run("demo").code for _ in range(2)] == [0, 0]


def test_the_plant_fault_is_found_and_named(run):
    run("check", shared("tep/normal_train.csv"), shared("tep/fault_04.csv"), "-o", "result.csv")
    result = pl.read_csv("result.csv")
    assert result[:160]["flagged"].mean() <= 0.03 and result[160:]["flagged"].mean() >= 0.95
    assert result[160:].filter("flagged")["reason"].str.contains("xmv_10").mean() >= 0.9

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import offkilter as ok
from offkilter import progress
from offkilter.batch import checking
from offkilter.cli import check
from offkilter.stats.discovery import discovery_cut
from offkilter.tables.formats import sheet_writer


@pytest.fixture
def new(run, plant):
    plant(500, 0).write_csv("good.csv")
    run("fit good.csv -o m.okm -m hotelling --ignore lot")
    table = plant(2003, 1, faults=40)
    table.write_csv("new.csv")
    return table


def assert_same_results(streamed, whole):
    assert_frame_equal(ok.read_table(streamed), ok.read_table(whole), rel_tol=1e-9, abs_tol=0)


@pytest.fixture
def pipe():
    """A named pipe through which a file's bytes flow."""
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")

    def through(source):
        os.mkfifo("pipe")
        content = Path(source).read_bytes()
        threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()

    return through


@pytest.mark.parametrize(
    ("source", "result", "options"),
    [
        ("csv", "csv", "--fail-on-anomaly"),
        ("csv", "parquet", "--fdr 0.1"),
        ("parquet", "csv", "--fdr 1e-200 --fail-on-anomaly"),
        ("parquet", "xlsx", ""),
        ("csv.gz", "jsonl", ""),
    ],
)
def test_file_summary_and_exit_code_equal_those_in_memory(
    run, stream, new, source, result, options
):
    ok.write_table(new, f"data.{source}")
    whole = run(f"check m.okm data.{source} -o whole.{result} {options}")
    stream()
    streamed = run(f"check m.okm data.{source} -o streamed.{result} {options}")
    assert (streamed.stdout, streamed.exit_code) == (whole.stdout, whole.exit_code)
    assert streamed.exit_code == (options == "--fail-on-anomaly")
    assert_same_results(f"streamed.{result}", f"whole.{result}")


def test_a_stray_cell_and_an_unseen_level_in_a_late_batch_read_as_in_memory(run, stream, new):
    spoilt = new["b"].cast(pl.String).scatter(1900, "ERR"), new["line"].scatter(1950, "east")
    new.with_columns(*spoilt).write_csv("new.csv")
    run("check m.okm new.csv -o whole.csv")
    stream()
    run("check m.okm new.csv -o streamed.csv")
    assert_same_results("streamed.csv", "whole.csv")
    reasons = pl.read_csv("streamed.csv", infer_schema=False)["reason"]
    assert "ERR" in reasons[1900] and "east" in reasons[1950]


def test_a_typed_result_keeps_the_cells_that_were_read_as_blank(run, new):
    Path("new.csv").write_text("a,b,c,setpoint,line\n-999,1.5,,7,N/A\n0.5,1,0.5,7,west\n")
    run("check m.okm new.csv --missing -999 -o result.parquet")
    assert pl.read_parquet("result.parquet").row(0)[:5] == (-999, 1.5, None, 7, "N/A")


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("source", ["parts", "parts/day*.csv"])
def test_a_folder_or_a_pattern_is_one_table(run, stream, new, source, large):
    whole = run("check m.okm new.csv -o whole.csv")
    Path("parts").mkdir()
    new[:900].write_csv("parts/day2.csv")
    new[900:].select(reversed(new.columns)).write_csv("parts/day10.csv")
    if large:
        stream()
    told = run(f"check m.okm {source} -o streamed.csv").stdout
    assert re.sub(r"(source|day\d+\.csv row \d+) +", "", told) == whole.stdout
    expected = ok.read_table("whole.csv").with_columns(
        source_file=pl.Series(["day2.csv"] * 900 + ["day10.csv"] * 1103),
        source_row=pl.Series([*range(1, 901), *range(1, 1104)]),
    )
    assert_frame_equal(ok.read_table("streamed.csv"), expected, rel_tol=1e-9, abs_tol=0)
    before = Path("parts/day2.csv").read_bytes()
    for command in ("check m.okm", "fit", "scan"):
        with pytest.raises(ok.OffkilterError, match="also an input"):
            run(f"{command} {source} -o parts/day2.csv")
    assert Path("parts/day2.csv").read_bytes() == before


def test_a_file_with_other_columns_is_named_and_no_result_is_left(run, stream, new):
    new.drop("c").write_csv("new2.csv")
    stream()
    with pytest.raises(ok.OffkilterError, match=r"new2.csv: the column 'c' is here or in new.csv"):
        run("check m.okm new*.csv -o result.csv")
    assert not list(Path().glob("*result*"))


def test_a_key_that_first_appears_late_is_left_out_with_a_warning(run, stream, new):
    Path("new.jsonl").write_text(new.write_ndjson() + new[:1].with_columns(note=1).write_ndjson())
    stream()
    with pytest.warns(ok.OffkilterWarning, match="'note' is not in the first rows"):
        run("check m.okm new.jsonl -o result.csv")
    assert ok.read_table("result.csv").shape == (new.height + 1, new.width + 4)


@pytest.mark.parametrize("source", ["good.csv", "pipe"])
def test_a_streamed_fit_saves_the_model_of_a_fit_in_memory(
    run, stream, plant, few_held, pipe, source
):
    plant(24_000, 0).write_csv("good.csv")
    options = "-m naive-bayes --ignore lot"
    run(f"fit good.csv -o whole.okm {options}")
    stream(300_000)
    if source == "pipe":
        pipe("good.csv")
    told = run(f"fit {source} -o streamed.okm {options}").stderr
    assert f"{source} was read in batches" in told and "24,000 rows" in told
    whole, streamed, new = ok.load("whole.okm"), ok.load("streamed.okm"), plant(200, 1, faults=9)
    assert_frame_equal(streamed.check(new), whole.check(new), rel_tol=1e-9)
    assert streamed.reading_ == whole.reading_


def test_subgroups_are_not_cut_apart(run, stream, new):
    whole = run("check good.csv new.csv --subgroup lot -o whole.csv --fdr 0.2")
    stream(1000)
    streamed = run("check good.csv new.csv --subgroup lot -o streamed.csv --fdr 0.2")
    assert streamed.stdout == whole.stdout and "subgroup mean" in whole.stdout
    assert_same_results("streamed.csv", "whole.csv")


@pytest.mark.parametrize(
    ("label", "message"),
    [("L3", "'L3' returns in data row 1,501.*sort it by 'lot'"), (None, "blank in data row 1,501")],
)
def test_a_scattered_or_unnamed_subgroup_is_refused(run, stream, new, label, message):
    new.with_columns(new["lot"].scatter(1500, label)).write_csv("new.csv")
    stream()
    with pytest.raises(ok.OffkilterError, match=message):
        run("check good.csv new.csv --subgroup lot")


@pytest.mark.parametrize("seed", range(12))
def test_the_streamed_cut_is_the_cut_of_all_the_p_values(seed, monkeypatch):
    monkeypatch.setattr(checking, "_HELD_P_VALUES", 16)
    rng = np.random.default_rng(seed)
    p = rng.random(2000)
    p[: [0, 5, 400][seed % 3]] *= 1e-3
    p = p.round(3) if seed % 2 else p
    assert checking.streamed_cut(np.array_split(p, 7), 0.1) == discovery_cut(p, 0.1)


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes")
def test_fdr_needs_the_whole_file_which_redirection_gives(run, stream, new):
    os.mkfifo("pipe")
    with pytest.raises(ok.OffkilterError, match="--fdr needs the whole file"):
        run("check m.okm pipe --fdr 0.1")
    whole = run("check m.okm new.csv --fdr 0.1")
    stream()
    assert run("check m.okm - --fdr 0.1", input=Path("new.csv").read_bytes()).stdout == whole.stdout


@pytest.mark.parametrize("source", ["new.csv", "pipe"])
def test_a_report_past_its_limit_is_refused_before_any_output(run, new, monkeypatch, pipe, source):
    monkeypatch.setattr(check, "MOST_REPORTED_BYTES", 10_000)
    if source == "pipe":
        pipe("new.csv")
    with pytest.raises(ok.OffkilterError, match=rf"{source} is past the limit.*Leave out --report"):
        run(f"check m.okm {source} -o result.csv --report report.html")
    assert not Path("result.csv").exists()


def test_a_report_of_a_pipe_covers_every_row(run, new, pipe):
    pipe("new.csv")
    run("check m.okm pipe --report report.html")
    assert "2,003" in Path("report.html").read_text(encoding="utf-8")


def test_progress_counts_the_rows(run, stream, new):
    totals, steps = {}, []

    def display(label, total):
        totals[label] = total
        return nullcontext(steps.append if label == "Checking" else lambda steps: None)

    new.write_parquet("new.parquet")
    stream()
    with progress.shown_by(display):
        run("check m.okm new.parquet")
    assert len(steps) > 3 and sum(steps) == totals["Checking"] == 2003


def test_scheduler_says_how_to_install_dask(run, new, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    for command in ("check m.okm new.csv", "fit new.csv -o n.okm"):
        with pytest.raises(ok.OffkilterError, match=r"pip install 'offkilter\[dask\]'"):
            run(f"{command} --scheduler tcp://127.0.0.1:0")


@pytest.fixture
def watching(new):
    """Starts a check of standard input, which is ended if a test would wait on it for ever."""
    started = []

    def start(*options):
        command = [sys.executable, "-m", "offkilter", "check", "m.okm", "-", *options]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, text=True, bufsize=1, **pipes)
        started.append((process, threading.Timer(120, process.kill)))
        started[-1][1].start()
        process.stdin.write("id,lot,a,b,c,setpoint,line\n")
        return process

    yield start
    for process, timer in started:
        timer.cancel()
        with process:
            process.kill()


def test_each_row_on_a_pipe_is_answered_before_the_next_is_sent(watching):
    process = watching("-o", "-", "--fail-on-anomaly")
    process.stdin.write("r1,L1,0.1,0.2,0.3,7,west\n")
    assert process.stdout.readline().endswith("score,p_value,flagged,reason\n")
    assert ",false," in process.stdout.readline()
    process.stdin.write("r2,L1,0.1,0.2,30,7,west\n")
    assert ",true," in process.stdout.readline()
    assert "1 of 2 rows flagged" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
@pytest.mark.parametrize(("name", "result"), [("SIGINT", "result.csv"), ("SIGTERM", "result.xlsx")])
def test_a_signal_ends_a_watch_and_keeps_its_results(watching, name, result):
    process = watching("-o", result)
    process.stdin.write("r1,L1,0.1,0.2,30,7,west\nr2,L1,0.")
    assert any(line.startswith("Row 1 is flagged") for line in process.stderr)
    assert Path(result).exists() == result.endswith(".csv")
    process.send_signal(getattr(signal, name))
    assert process.wait() == 128 + getattr(signal, name)
    assert "1 of 1 row flagged" in process.stdout.read()
    assert ok.read_table(result)["id"].to_list() == ["r1"]


@pytest.mark.filterwarnings("ignore:.*kept as a blank row")
@pytest.mark.parametrize("result", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_bad_line_on_a_pipe_is_a_flagged_row(run, new, pipe, result):
    good = "r1,L1,0.1,0.2,0.3,7,west\n"
    Path("log.csv").write_text(f"id,lot,a,b,c,setpoint,line\n{good}{good.strip()}{good}{good}")
    pipe("log.csv")
    run(f"check m.okm pipe -o result.{result}")
    found = ok.read_table(f"result.{result}")
    assert [str(flag).lower() for flag in found["flagged"]] == ["false", "true", "false"]
    assert found["reason"][1].startswith("the line has 13 cells but the header has 7: 'r1,L1")


def test_a_result_too_long_for_xlsx_is_refused_before_the_fit(run, new, monkeypatch):
    monkeypatch.setattr(sheet_writer, "MAX_ROWS", 2000)
    Path("good.csv").write_text("")
    with pytest.raises(ok.OffkilterError, match="at most 2,000 rows"):
        run("check good.csv new.csv -o result.xlsx")

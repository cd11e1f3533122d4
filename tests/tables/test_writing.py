import csv
import datetime as dt
import json
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from offkilter.errors import OffkilterError
from offkilter.tables.reading import read_table
from offkilter.tables.writing import TableWriter, atomic_write, check_destination, write_table

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")

SUFFIXES = ["csv", "TSV", "csv.gz", "xlsx", "parquet", "jsonl", "jsonl.gz"]
FRAME = pl.DataFrame(
    {
        "番号": ["007", "008", "009"],
        "at": [dt.datetime(2024, 1, 2, 8, 30), None, dt.datetime(2024, 1, 3, 9)],
        "x": [-1.5, None, 1e-9],
        "n": [1, 2, 3],
        "note": ['a, "b"', "two\nlines", None],
    }
)
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", " =1", "＝1", "-1+cmd|' /C calc'!A0"]
NOT_FORMULAS = ["-1.5", "-1,234.50", "+5", "-1e-3", "-5 °C", "-12%", "-", "-inf", "a=b"]


def sheet_of(path):
    return openpyxl.load_workbook(path).active


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_written_in_parts_reads_back(suffix, tmp_path):
    path = tmp_path / f"result.{suffix}"
    with TableWriter(path) as writer:
        writer.write(FRAME[:0])
        writer.write(FRAME[:1])
        writer.write(FRAME[1:, ::-1])
        assert not path.exists()
    assert_frame_equal(read_table(path), FRAME)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_other_types_and_frames(suffix, tmp_path):
    path = tmp_path / f"result.{suffix}"
    write_table(
        pd.DataFrame(
            {"level": pd.Categorical(["a"]), "parts": [[1, 2]], "took": [dt.timedelta(1)]}
        ),
        path,
    )
    assert read_table(path).shape == (1, 3)


def test_a_later_part_may_widen_a_parquet_column(tmp_path):
    with TableWriter(tmp_path / "result.parquet") as writer:
        writer.write(pl.DataFrame({"x": [1], "y": [1]}))
        writer.write(pl.DataFrame({"x": [1.5], "y": ["broken"]}))
    assert pl.read_parquet(tmp_path / "result.parquet").rows() == [(1, "1"), (1.5, "broken")]


def test_csv_for_excel(tmp_path):
    path = tmp_path / "result.csv"
    write_table(pl.DataFrame({"=温度": FORMULAS + NOT_FORMULAS}).cast(pl.Categorical), path)
    with path.open(encoding="utf-8", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["\ufeff'=温度", *("'" + text for text in FORMULAS), *NOT_FORMULAS]


def test_text_stays_text_in_xlsx(tmp_path):
    texts = [
        *FORMULAS,
        "{=1}",
        "http://example.com",
        "007",
        "1" * 16,
        "<r><t>x</t></r>",
        "<r>&</r>",
    ]
    write_table(pl.DataFrame({"=name": texts}), tmp_path / "result.xlsx")
    cells = sheet_of(tmp_path / "result.xlsx")["A"]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {cell.data_type for cell in cells} == {"s"}


def test_numbers_as_written_are_numbers_in_xlsx_and_look_the_same(tmp_path):
    frame = pl.DataFrame(
        {"x": ["1.50", "-200", "2024-01-02", "1.5e-09"], "y": [float("inf"), float("nan"), 1, 2]}
    )
    write_table(frame, tmp_path / "result.xlsx")
    sheet = sheet_of(tmp_path / "result.xlsx")
    assert [(cell.value, cell.number_format) for cell in sheet["A"][1:]] == [
        (1.5, "0.00"),
        (-200, "0"),
        (dt.datetime(2024, 1, 2), "yyyy-mm-dd"),
        (1.5e-9, "0.0E+00"),
    ]
    assert [cell.value for cell in sheet["B"][1:]] == ["inf", None, 1, 2]


def test_highlights(tmp_path):
    with TableWriter(tmp_path / "result.xlsx") as writer:
        writer.write(FRAME[:1])
        writer.write(FRAME[1:], {0: ["x"], 1: []})
    rows = sheet_of(tmp_path / "result.xlsx").iter_rows(min_row=2)
    plain, blamed, flagged = ([cell.fill.fgColor.rgb for cell in row] for row in rows)
    assert set(plain) == {"00000000"}
    assert len(set(flagged)) == 1
    assert [colour == flagged[0] for colour in blamed] == [True, True, False, True, True]
    assert "00000000" not in blamed


@pytest.mark.parametrize(
    "frame", [pl.DataFrame({"x": range(1 << 20)}), pl.DataFrame({"x": ["a" * 40_000]})]
)
def test_what_xlsx_cannot_hold_is_refused_and_not_cut(frame, tmp_path):
    with pytest.raises(OffkilterError, match="at most"):
        write_table(frame, tmp_path / "result.xlsx")
    assert not list(tmp_path.iterdir())


def test_standard_output_carries_no_terminal_escape(capsysbinary):
    write_table(pl.DataFrame({"a\x1b[2J": ["\x1b]0;x\x07", "\x9b1m\r"]}), "-")
    assert capsysbinary.readouterr().out == b'a\\x1b[2J\n\\x1b]0;x\\x07\n"\\x9b1m\\x0d"\n'


@posix
def test_an_input_is_never_overwritten(tmp_path):
    source = tmp_path / "good.csv"
    source.write_text("old")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("good.csv", "soft.csv", "hard.csv", f"../{tmp_path.name}/good.csv"):
        with pytest.raises(OffkilterError, match="never overwritten"):
            write_table(FRAME, tmp_path / name, protect=(path for path in ["-", source]))
    assert source.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "is a folder"),
        ("absent/x.csv", "does not exist"),
        ("x.pdf", "no format"),
        ("x" * 300, "too long"),
    ],
)
def test_bad_destinations(name, message, tmp_path):
    with pytest.raises(OffkilterError, match=message):
        check_destination(tmp_path / name)


@posix
def test_permissions_and_links_are_kept(tmp_path):
    usual, path, link = tmp_path / "usual", tmp_path / "result.csv", tmp_path / "latest.csv"
    usual.touch()
    write_table(FRAME, path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write_table(FRAME[:1], link)
    assert link.is_symlink()
    assert (stat.S_IMODE(path.stat().st_mode), read_table(path).height) == (0o600, 1)


@posix
def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    path = tmp_path / "pipe.jsonl"
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(path.read_bytes)
        write_table(pl.DataFrame({"x": ["\x9b"]}), path)
    assert path.is_fifo()
    assert received.result().isascii()
    assert json.loads(received.result()) == {"x": "\x9b"}


def test_an_interrupt_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.okm"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def run(script, *arguments):
    start = "import os, resource, signal, sys, polars as pl, offkilter.tables.writing as writing\n"
    command = [sys.executable, "-c", start + script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@posix
def test_a_kill_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")
    script = """
with writing.TableWriter(sys.argv[1]) as writer:
    writer.write(pl.DataFrame({"x": range(10_000)}))
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run(script, path).returncode == -signal.SIGKILL
    assert path.read_text() == "old"


@posix
def test_a_full_disk_leaves_the_old_file(tmp_path):
    paths = [tmp_path / f"result.{suffix}" for suffix in SUFFIXES]
    for path in paths:
        path.write_text("old")
    script = """
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
for path in sys.argv[1:]:
    try:
        writing.write_table(pl.DataFrame({"x": range(5000)}).select(pl.col("x").sqrt()), path)
    except writing.OffkilterError as error:
        print(error)
"""
    done = run(script, *paths)
    assert (done.stdout.count("could not be written"), done.stderr) == (len(paths), "")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * len(paths)


def test_binary_cells_are_spelled_out_in_json_lines(tmp_path):
    write_table(pl.DataFrame({"raw": [b"\xff"], "many": [[b"a"]], "n": 1}), tmp_path / "a.jsonl")
    assert pl.read_ndjson(tmp_path / "a.jsonl").row(0) == (r"b'\xff'", """["b'a'"]""", 1)

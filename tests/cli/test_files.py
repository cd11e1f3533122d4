"""What commands make of the files that people have."""

import multiprocessing
import os
from pathlib import Path

import polars as pl
import pytest
import typer.core

import offkilter as ok


@pytest.mark.parametrize("command", ["check good.csv", "scan"])
def test_reasons_give_the_units_below_the_names(run, command):
    for name in ("good.csv", "today.csv"):
        names, *rows = Path(name).read_text("utf-8").splitlines(keepends=True)
        Path(name).write_text("".join([names, ",°C,l/min,\n", *rows]), "utf-8")
    assert " °C; expected" in run(*command.split(), "today.csv", "-m", "hotelling").out


def test_a_pattern_stays_one_argument_on_windows(run, monkeypatch):
    Path("today2.csv").write_bytes(Path("today.csv").read_bytes())
    windows = type("os", (), vars(os) | {"name": "nt"})
    monkeypatch.setattr(typer.core, "os", windows)
    assert "of 120 rows" in run("check", "good.csv", "today*.csv", "-m", "hotelling").out


def _read_and_tell(answers):
    try:
        answers.put(ok.read_table("good.csv").height)
    except ok.OffkilterError as error:
        answers.put(str(error))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_or_is_told_the_cure(run):
    pl.scan_csv("good.csv").collect()
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=_read_and_tell, args=[answers])
    child.start()
    try:
        answer = answers.get(timeout=60)
    finally:
        child.kill()
    assert answer == 200 or "get_context('spawn')" in answer

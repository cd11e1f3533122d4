"""Rows of a folder or a pattern say where they came from."""

import os
from pathlib import Path

import polars as pl
import pytest

import offkilter as ok

OURS = ["score", "p_value", "flagged", "reason", "source_file", "source_row"]


def split_today(*names, **more_columns):
    """The fault is then row 2 of the second file."""
    table = pl.read_csv("today.csv", infer_schema=False).with_columns(**more_columns)
    for name, part in zip(names, (table[:2], table[2:]), strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with Path(name).open("wb") as file:
            part.write_csv(file)


@pytest.mark.parametrize(
    ("command", "whole"),
    [("check good.csv logs", True), ("check good.csv logs/*/day.csv", False), ("scan logs", True)],
)
def test_result_cells_and_summary_name_the_file_and_row(run, monkeypatch, command, whole):
    split_today("logs/may/day.csv", "logs/next/day.csv")
    monkeypatch.setattr("offkilter.batch.files.Files.is_small", whole)
    told = run(*command.split(), "-m", "hotelling", "-o", "r.xlsx", "--cells", "cells.csv").out
    result = ok.read_table("r.xlsx")
    assert result.columns[-6:] == OURS
    assert result["source_row"].to_list() == [1, 2, *range(1, 59)]
    assert result["source_file"].to_list() == ["may/day.csv"] * 2 + ["next/day.csv"] * 58
    cells = pl.read_csv("cells.csv").select("row", "source_file", "source_row")
    assert (4, "next/day.csv", 2) in cells.rows()
    assert "4  next/day.csv row 2" in told


def test_one_file_gets_no_such_columns(run):
    run("check", "good.csv", "today.csv", "-m", "hotelling", "-o", "r.csv")
    assert pl.read_csv("r.csv").columns[-4:] == OURS[:4]


def test_a_column_of_the_user_keeps_its_name(run):
    split_today("a1.csv", "a2.csv", Source_File=pl.lit("mine"))
    run("check", "good.csv", "a?.csv", "-m", "hotelling", "-o", "r.csv")
    row = pl.read_csv("r.csv").row(3, named=True)
    assert (row["Source_File"], row["flagged"]) == ("mine", True)
    assert (row["offkilter_source_file"], row["offkilter_source_row"]) == ("a2.csv", 2)


@pytest.mark.filterwarnings("ignore:.*looks wrong")
def test_a_result_that_is_read_again_is_judged_on_its_data(run):
    split_today("a1.csv", "a2.csv")
    run("check", "good.csv", "a?.csv", "-m", "hotelling", "-o", "r.csv")
    told = run("fit", "r.csv", "-m", "hotelling", "-o", "m.okm").err
    assert [name for name, kind in ok.load("m.okm").columns_.items() if kind == "ignored"] == OURS
    assert "because an earlier check added it: score, p_value" in told
    assert run("inspect", "r.csv").out.count("an earlier check added it") == 6
    run("fit", "r.csv", "-m", "hotelling", "-o", "m.okm", "--numeric", "score")
    assert ok.load("m.okm").columns_["score"] == "number"
    labels = [row % 9 == 0 for row in range(60)]
    comparison = ok.evaluate(ok.Hotelling(), ok.read_table("r.csv"), labels, n_draws=1)
    assert set(OURS) <= set(comparison.set_aside)


def test_a_lone_score_is_the_users_own(run):
    pl.read_csv("good.csv").rename({"flow": "score"}).write_csv("good.csv")
    run("fit", "good.csv", "-m", "hotelling", "-o", "m.okm")
    assert ok.load("m.okm").columns_["score"] == "number"


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux allows such a name")
def test_a_name_in_another_encoding_is_still_written(run):
    split_today("logs/=1.csv", os.fsdecode(b"logs/\x93\xfa2.csv"))
    assert run("check", "good.csv", "logs", "-m", "hotelling", "-o", "r.csv").code == 0
    assert set(pl.read_csv("r.csv")["source_file"]) == {"'=1.csv", "??2.csv"}

"""The columns that the terminal blames for an episode."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from made_logs import changed, plant

import offkilter as ok
from offkilter.cli.summary import Summary

NEW = plant(300, 800, seed=1).select("time", "flow", "load")


@pytest.fixture(scope="module")
def model():
    return ok.Auto().fit(plant(800).select(NEW.columns))


def told(model, table, rows_at_a_time=None):
    summary, monitor = Summary(model), model.monitor()
    for piece in table.iter_slices(rows_at_a_time or len(table)):
        summary.add(monitor.findings(piece), SimpleNamespace(as_written=piece, origins=None))
    return summary.verdict().lines()


def test_pieces_blame_the_columns_that_the_whole_does(model):
    table = changed(NEW, "flow", slice(100, None), lambda x: x + 4)
    table = changed(table, "load", slice(150, None), lambda x: x + 200)
    meaning, line, *_ = told(model, table)
    assert meaning == "Abnormal: 1 episode, still going on."
    assert "and still going on at 2026-02-19 19:00, in load and flow: load is " in line
    assert told(model, table, 37)[:2] == [meaning, line]


def test_an_outage_is_blamed_on_no_one_column(model):
    is_out = pl.int_range(pl.len()).is_between(100, 130)
    table = NEW.with_columns(pl.when(~is_out).then(pl.col("flow", "load")))
    assert told(model, table)[1].endswith(": the row has no values.")


def test_without_its_time_column_a_long_fault_is_still_one_episode(model):
    table = changed(NEW, "flow", np.arange(100, 160), lambda x: x + 4).drop("time")
    assert told(model, table)[1].startswith("From row 101 to row 160: flow is ")

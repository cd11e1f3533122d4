"""Whole commands as contenders, and the generated CSV files that they read."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from benchmarks.cases import Contender, correlated_rows

_PEER_SCRIPT = """
import pickle, sys, numpy, pandas
good, new = map(pandas.read_csv, sys.argv[2:4])
peer = pickle.loads(bytes.fromhex(sys.argv[1]))().fit(numpy.ascontiguousarray(good))
scores = peer.anomaly_score(numpy.ascontiguousarray(new))
new["score"] = scores[0][:, -1] if isinstance(scores, tuple) else scores
new.to_csv(sys.argv[4], index=False)
"""


def check_command(n_fitted: int, n_checked: int, *options: str, compiled: bool = True) -> Contender:
    arguments = "-m", "offkilter", "check", n_fitted, n_checked, "-o", None, *options
    return process(*arguments, compiled=compiled)


def peer_command(n_fitted: int, n_checked: int, make: Callable[[], Any]) -> Contender:
    """The same job as a short script of pandas and a peer, without p-values or reasons."""
    script = process("-c", _PEER_SCRIPT, pickle.dumps(make).hex(), n_fitted, n_checked, None)
    return lambda: make() and script()  # an absent peer must fail here, to be skipped


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


@cache
def csv_file(n_rows: int, mixed: bool = False) -> Path:
    table = pl.DataFrame(correlated_rows(n_rows, 20).round(4))
    if mixed:
        row = pl.int_range(n_rows)
        table = table.with_columns(
            column_0=pl.format("S{}", row),
            column_1=pl.from_epoch(1_700_000_000 + 10 * row).dt.to_string("%Y-%m-%d %H:%M:%S"),
            column_2=pl.format("line {}", row % 3),
        )
    table.write_csv(path := Path(_scratch().name, f"{n_rows}-{mixed}.csv"))
    return path


def process(*arguments: str | int | None, compiled: bool = True) -> Contender:
    """A number stands for a CSV file of that many rows, and None for the result file."""

    def run(command: list[Any]) -> None:
        with TemporaryDirectory() as empty:
            fresh = {} if compiled else {"NUMBA_CACHE_DIR": empty}
            subprocess.run(command, check=True, capture_output=True, env=os.environ | fresh)

    def prepare() -> Any:
        result = Path(_scratch().name, "result.csv")
        words = [csv_file(each) if isinstance(each, int) else each or result for each in arguments]
        return partial(run, [sys.executable, *words])

    return prepare

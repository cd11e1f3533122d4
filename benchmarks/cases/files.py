"""Reading files, and the command line from start to finish."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import offkilter as ok
from benchmarks.cases import Case, Contender, correlated_rows

_PYOD_SCRIPT = """
import sys, pandas
from pyod.models.iforest import IForest
good, new = map(pandas.read_csv, sys.argv[1:3])
new["score"] = IForest().fit(good.to_numpy()).decision_function(new.to_numpy())
new.to_csv(sys.argv[3], index=False)
"""


def cases(quick: bool) -> Iterator[Case]:
    n = 100_000 if quick else 1_000_000
    for mixed, what in (False, "numbers"), (True, "with an ID, a time and a category"):
        ours, bare = (_reading(read, n, mixed) for read in (ok.read_table, pl.read_csv))
        yield Case(f"read_table, {n:,} x 20 CSV, {what}", ours, {"bare polars": bare}, 1 / 1.5)
    small = _process("-m", "offkilter", "check", 300, 1000, "-o", None)
    importing = {"import sklearn.ensemble": _process("-c", "import sklearn.ensemble")}
    yield Case("offkilter check, 300 and 1,000 rows", small, importing, 1 / 2, in_process=False)
    first = _process("-m", "offkilter", "check", 300, 1000, "-o", None, compiled=False)
    yield Case(
        "offkilter check, the first run after installing",
        first,
        {"a later run": small},
        1 / 10,
        in_process=False,
    )
    yield Case(
        f"offkilter check, forest, 10,000 and {n:,} rows",
        _process("-m", "offkilter", "check", 10_000, n, "-o", None, "-m", "isolation-forest"),
        {"pandas and PyOD": _process("-c", _PYOD_SCRIPT, 10_000, n, None)},
        2,
        in_process=False,
    )


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


@cache
def _csv(n_rows: int, mixed: bool = False) -> Path:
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


def _reading(read: Any, n_rows: int, mixed: bool) -> Contender:
    return lambda: partial(read, _csv(n_rows, mixed))


def _process(*arguments: str | int | None, compiled: bool = True) -> Contender:
    """A number stands for a CSV file of that many rows, and None for the result file."""

    def run(command: list[Any]) -> None:
        with TemporaryDirectory() as empty:
            fresh = {} if compiled else {"NUMBA_CACHE_DIR": empty}
            subprocess.run(command, check=True, capture_output=True, env=os.environ | fresh)

    def prepare() -> Any:
        result = Path(_scratch().name, "result.csv")
        words = [_csv(each) if isinstance(each, int) else each or result for each in arguments]
        return partial(run, [sys.executable, *words])

    return prepare

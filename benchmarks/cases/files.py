"""Reading files, and the command line from start to finish."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

import offkilter as ok
from benchmarks import peers
from benchmarks.cases import Case, Contender
from benchmarks.processes import check_command, csv_file, peer_command, process


def cases(quick: bool) -> Iterator[Case]:
    n = 100_000 if quick else 1_000_000
    for mixed, what in (False, "numbers"), (True, "with an ID, a time and a category"):
        ours, bare = (_reading(read, n, mixed) for read in (ok.read_table, pl.read_csv))
        yield Case(f"read_table, {n:,} x 20 CSV, {what}", ours, {"bare polars": bare}, 1 / 1.5)
    small = check_command(300, 1000)
    importing = {"import sklearn.ensemble": process("-c", "import sklearn.ensemble")}
    yield Case("offkilter check, 300 and 1,000 rows", small, importing, 1 / 2, in_process=False)
    first = check_command(300, 1000, compiled=False)
    yield Case(
        "offkilter check, the first run after installing",
        first,
        {"a later run": small},
        1 / 10,
        in_process=False,
    )
    yield Case(
        f"offkilter check, forest, 10,000 and {n:,} rows",
        check_command(10_000, n, "-m", "isolation-forest"),
        {"pandas and PyOD": peer_command(10_000, n, peers.pyod_forest)},
        2,
        in_process=False,
    )


def _reading(read: Any, n_rows: int, mixed: bool) -> Contender:
    return lambda: partial(read, csv_file(n_rows, mixed))

"""The headline speed cases. Each module has a function `cases(quick)` that yields them."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.measuring import Work

# A contender prepares, untimed, and returns the call to be timed. Peers are imported only within
# one of the two, so that an absent peer is skipped.
Contender = Callable[[], Work]


@dataclass(frozen=True)
class Case:
    name: str
    ours: Contender
    peers: Mapping[str, Contender]
    target: float | None = None  # the least ratio of the fastest peer's time to ours
    in_process: bool = True  # memory is measured only in this process


def all_cases(quick: bool) -> list[Case]:
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    return [case for module in modules for case in module.cases(quick)]


@lru_cache(maxsize=2)
def correlated_rows(n_rows: int, n_columns: int) -> np.ndarray:
    """Seeded normal rows with unit variances. Columns k apart have correlation 0.5^k."""
    x = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    for column in range(1, n_columns):
        x[:, column] = 0.5 * x[:, column - 1] + np.sqrt(0.75) * x[:, column]
    return x


def fit_only(make: Callable[[], Any], n_rows: int, offset: float = 0.0) -> Contender:
    def prepare() -> Work:
        x = correlated_rows(n_rows, 20) + offset
        return lambda: make().fit(x)

    return prepare


def fit_and_score(make: Callable[[], Any], n_rows: int, n_more: int = 0) -> Contender:
    """Time fitting `make()`, and then scoring the same rows or `n_more` others."""

    def prepare() -> Work:
        x = correlated_rows(n_rows + n_more, 20)
        return lambda: make().fit(x[:n_rows]).anomaly_score(x[n_rows:] if n_more else x)

    return prepare


def score_only(
    make: Callable[[], Any],
    n_rows: int,
    n_fitted: int = 10_000,
    offset: float = 0.0,
    method: str = "anomaly_score",
) -> Contender:
    """Time `method` on `n_rows` new rows, for a `make()` already fitted to `n_fitted` others."""

    def prepare() -> Work:
        x = correlated_rows(n_fitted + n_rows, 20) + offset
        return partial(getattr(make().fit(x[:n_fitted]), method), x[n_fitted:])

    return prepare

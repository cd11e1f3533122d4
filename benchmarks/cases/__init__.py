"""The speed cases. Each module here has a function `cases(quick)` that yields `Case` objects."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

# A contender prepares, untimed, and returns the call to be timed. Peers are imported only within
# one of the two, so that an absent peer is skipped.
Work = Callable[[], object]
Contender = Callable[[], Work]


@dataclass(frozen=True)
class Case:
    name: str
    ours: Contender
    peers: Mapping[str, Contender]
    target: float | None = None  # the least ratio of the fastest peer's time to ours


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


def fit_and_score(make: Callable[[], Any], method: str, n_rows: int, n_columns: int) -> Contender:
    """Time fitting `make()` to generated rows, and then its `method` on the same rows."""

    def prepare() -> Work:
        x = correlated_rows(n_rows, n_columns)

        def work() -> object:
            model = make()
            model.fit(x)
            return getattr(model, method)(x)

        return work

    return prepare


def score_only(
    make: Callable[[], Any], method: str, n_rows: int, n_columns: int, n_fitted: int = 10_000
) -> Contender:
    """Time `method` on `n_rows` new rows, for a `make()` already fitted to `n_fitted` others."""

    def prepare() -> Work:
        x = correlated_rows(n_fitted + n_rows, n_columns)
        model = make()
        model.fit(x[:n_fitted])
        score, new = getattr(model, method), x[n_fitted:]
        return lambda: score(new)

    return prepare

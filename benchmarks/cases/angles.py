"""Angle-based outliers. PyOD's fit scores the fitted rows, so ours is made to score them too."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import offkilter as ok
from benchmarks.cases import Case, Contender, Work, correlated_rows, fit_and_score, score_only


def cases(quick: bool) -> Iterator[Case]:
    fast, exact = partial(_ours, 10), partial(_ours, None)
    for name, ours, method, n_rows, target in (
        ("10 neighbours", fast, "fast", 2_000 if quick else 10_000, 10),
        ("exact", exact, "default", 60 if quick else 200, 1000),
    ):
        yield Case(
            f"ABOD, {name}, fit {n_rows:,} x 20",
            _fit(ours, "training_scores_", n_rows),
            {"PyOD": _fit(partial(_pyod, method), "decision_scores_", n_rows)},
            target,
        )
    for n_rows in (1_000, 2_000) if quick else (5_000, 10_000, 20_000):  # the growth with n
        yield Case(f"ABOD, exact, fit {n_rows:,} x 20", _fit(exact, "training_scores_", n_rows), {})
    many = 1_000 if quick else 20_000
    for rows, columns in (1, 20), (many, 3), (many, 20), (many // 4, 200):
        timed = partial(score_only, method="decision_function", n_rows=rows, n_columns=columns)
        peers = {"PyOD": timed(partial(_pyod, "fast"))}
        yield Case(f"ABOD, score {rows:,} x {columns}", timed(fast), peers, target=2)
    yield Case(
        "ABOD, fit and score 100 x 20",
        fit_and_score(fast, "anomaly_score", 100, 20),
        {"PyOD": fit_and_score(partial(_pyod, "fast"), "decision_function", 100, 20)},
        target=1,
    )


def _fit(make: Callable[[], Any], scores: str, n_rows: int) -> Contender:
    def prepare() -> Work:
        x = correlated_rows(n_rows, 20)
        return lambda: getattr(make().fit(x), scores)

    return prepare


def _ours(n_neighbors: int | None) -> Any:
    return ok.ABOD(n_neighbors=n_neighbors)


def _pyod(method: str) -> Any:
    from pyod.models.abod import ABOD

    return ABOD(n_neighbors=10, method=method)

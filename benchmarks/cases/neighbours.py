"""KNN with 5 neighbours for everyone, and Auto beside the best classic default."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import offkilter as ok
from benchmarks.cases import Case, Work, correlated_rows, fit_and_score, score_only


def cases(quick: bool) -> Iterator[Case]:
    shrink = 10 if quick else 1
    shapes = (100, 20), (2000, 20), (1_000_000 // shrink, 3), (50_000 // shrink, 8)
    for rows, columns in *shapes, (50_000 // shrink, 20), (20_000 // shrink, 200):
        timed = partial(fit_and_score, n_rows=rows, n_columns=columns)
        yield Case(
            f"KNN, fit and score {rows:,} x {columns}",
            timed(lambda: ok.KNN(), "anomaly_score"),
            {
                "PyOD": timed(_pyod, "decision_function"),
                "scikit-learn": timed(_search, "kneighbors"),
            },
            target=2,
        )
    one_row = partial(score_only, n_rows=1, n_columns=20)
    yield Case(
        "KNN, score 1 x 20",
        one_row(lambda: ok.KNN(), "anomaly_score"),
        {"PyOD": one_row(partial(_pyod, 1), "decision_function")},
        target=2,
    )
    rows = 100_000 // shrink
    yield Case(
        f"Auto, fit {rows:,} x 20 and score as many more",
        partial(_fit_and_score_more, lambda: ok.Auto(), "anomaly_score", rows),
        {"PyOD KNN": partial(_fit_and_score_more, _pyod, "decision_function", rows)},
        target=5,
    )
    fitted = partial(score_only, lambda: ok.Auto(), n_rows=rows, n_columns=20)
    yield Case(
        f"Auto, check {rows:,} x 20 with reasons",
        fitted("check"),
        {"scores alone": fitted("anomaly_score")},
        target=0.5,
    )


def _fit_and_score_more(make: Any, method: str, n_rows: int) -> Work:
    x = correlated_rows(2 * n_rows, 20)
    return lambda: getattr(make().fit(x[:n_rows]), method)(x[n_rows:])


def _pyod(n_jobs: int = -1) -> Any:
    from pyod.models.knn import KNN

    return KNN(n_jobs=n_jobs)


def _search() -> Any:
    """The bare search, which neither scales columns nor sets a limit."""
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_jobs=-1)

"""The one-class SVM and SVDD, against libsvm on the same problem. Our fits also set the limit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import offkilter as ok
from benchmarks.cases import Case, Contender, Work, correlated_rows, fit_and_score, score_only

# Rows around the origin would make the plane of an odd kernel degenerate.
_OFFSET = 3.0
_GAMMAS = {"rbf": 0.05, "linear": 1.0, "poly": 0.005, "sigmoid": 0.002}


def cases(quick: bool) -> Iterator[Case]:
    n_fitted, n_scored = (5_000, 10_000) if quick else (20_000, 50_000)
    for name in "OneClassSVM", "SVDD":
        for kernel, gamma in _GAMMAS.items():
            settings = {"nu": 0.1, "kernel": kernel, "gamma": gamma}
            ours, theirs = partial(_ours, name, **settings), partial(_scikit_learn, **settings)
            leading = (name, kernel) == ("OneClassSVM", "rbf")
            yield Case(
                f"{name}, {kernel}, fit {n_fitted:,} x 20",
                _fit(ours, n_fitted),
                {"scikit-learn": _fit(theirs, n_fitted)},
                target=15 if leading else 5,
            )
            yield Case(
                f"{name}, {kernel}, score {n_scored:,} x 20",
                _score(ours, n_fitted, n_scored),
                {"scikit-learn": _score(theirs, n_fitted, n_scored)},
                target=40 if leading else 5,
            )
    many = 20_000 if quick else 1_000_000
    for rows, columns, target in (1, 20, 5), (100, 20, 2), (many, 3, 2), (many // 20, 200, 2):
        settings = {"nu": 0.1, "gamma": 1 / columns}
        timed = partial(score_only, method="decision_function", n_rows=rows, n_columns=columns)
        yield Case(
            f"OneClassSVM, score {rows:,} x {columns}",
            timed(partial(_ours, "OneClassSVM", **settings)),
            {"scikit-learn": timed(partial(_scikit_learn, **settings))},
            target,
        )
    yield Case(
        "OneClassSVM, fit and score 100 x 20",
        fit_and_score(lambda: ok.OneClassSVM(), "anomaly_score", 100, 20),
        {"PyOD": fit_and_score(_pyod, "decision_function", 100, 20)},
        target=1,
    )
    if not quick:  # for its peak memory
        yield Case("OneClassSVM, fit 200,000 x 20", _fit(lambda: ok.OneClassSVM(), 200_000), {})


def _fit(make: Callable[[], Any], n_rows: int) -> Contender:
    def prepare() -> Work:
        x = correlated_rows(n_rows, 20) + _OFFSET
        return lambda: make().fit(x)

    return prepare


def _score(make: Callable[[], Any], n_fitted: int, n_scored: int) -> Contender:
    def prepare() -> Work:
        x = correlated_rows(n_fitted + n_scored, 20) + _OFFSET
        return partial(make().fit(x[:n_fitted]).decision_function, x[n_fitted:])

    return prepare


def _ours(name: str, **settings: Any) -> Any:
    return getattr(ok, name)(scale=False, **settings)


def _scikit_learn(**settings: Any) -> Any:
    from sklearn.svm import OneClassSVM

    return OneClassSVM(**settings)


def _pyod() -> Any:
    from pyod.models.ocsvm import OCSVM

    return OCSVM()

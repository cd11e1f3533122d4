"""Each numeric method on 20 columns, against the same method elsewhere. Our fits set the limit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import offkilter as ok
from benchmarks import peers
from benchmarks.cases import Case, fit_and_score, fit_only, score_only

# Rows around the origin would make the plane of an odd kernel degenerate.
_OFFSET = 3.0
_GAMMAS = {"rbf": 0.05, "linear": 1.0, "poly": 0.005, "sigmoid": 0.002}


def cases(quick: bool) -> Iterator[Case]:
    shrink = 10 if quick else 1
    for group in _auto, _forest, _hotelling, _boundaries, _angles, _autoencoder:
        yield from group(shrink)


def _case(
    name: str, timed: Callable[..., Any], ours: Any, theirs: dict[str, Any], target: float | None
) -> Case:
    return Case(name, timed(ours), {peer: timed(make) for peer, make in theirs.items()}, target)


def _auto(shrink: int) -> Iterator[Case]:
    n = 100_000 // shrink
    timed = partial(fit_and_score, n_rows=n, n_more=n)
    yield _case(
        f"Auto, fit {n:,} rows and score {n:,} more",
        timed,
        ok.Auto,
        {"PyOD KNN": peers.pyod_knn},
        5,
    )
    fitted = partial(score_only, ok.Auto, n)
    yield Case(
        f"Auto, check {n:,} rows with reasons",
        fitted(method="check"),
        {"scores alone": fitted()},
        0.5,
    )


def _forest(shrink: int) -> Iterator[Case]:
    n = 1_000_000 // shrink
    forests = {
        "coniferest": peers.coniferest,
        "isotree": peers.isotree,
        "scikit-learn": peers.forest,
    }
    timed = partial(fit_and_score, n_rows=n)
    yield _case(f"IsolationForest, fit and score {n:,} rows", timed, ok.IsolationForest, forests, 8)
    # Starting threads for one row would only slow the peer down.
    alone = {"coniferest": partial(peers.coniferest, n_jobs=1)}
    yield _case(
        "IsolationForest, score 1 row", partial(score_only, n_rows=1), ok.IsolationForest, alone, 1
    )


def _hotelling(shrink: int) -> Iterator[Case]:
    n = 1_000_000 // shrink
    timed = partial(fit_and_score, n_rows=n)
    yield _case(
        f"Hotelling, fit and score {n:,} rows",
        timed,
        ok.Hotelling,
        {"EmpiricalCovariance": peers.covariance},
        4,
    )
    n, robust = 20_000 // shrink, partial(ok.Hotelling, robust=True)
    yield _case(
        f"Hotelling, robust, fit {n:,} rows",
        partial(fit_only, n_rows=n),
        robust,
        {"MinCovDet": peers.min_cov_det},
        5,
    )


def _boundaries(shrink: int) -> Iterator[Case]:
    n, m = 20_000 // shrink, 50_000 // shrink
    fit = partial(fit_only, n_rows=n, offset=_OFFSET)
    score = partial(score_only, n_rows=m, n_fitted=n, offset=_OFFSET)
    for kind in ok.OneClassSVM, ok.SVDD:
        for kernel, gamma in _GAMMAS.items():
            settings = {"nu": 0.1, "kernel": kernel, "gamma": gamma}
            ours, theirs = (
                partial(kind, scale=False, **settings),
                {"scikit-learn": partial(peers.svm, **settings)},
            )
            name, leading = f"{kind.__name__}, {kernel}", (kind, kernel) == (ok.OneClassSVM, "rbf")
            yield _case(f"{name}, fit {n:,} rows", fit, ours, theirs, 15 if leading else 5)
            yield _case(f"{name}, score {m:,} rows", score, ours, theirs, 40 if leading else 5)
    yield _case(
        f"OneClassSVM, fit {10 * n:,} rows",
        partial(fit_only, n_rows=10 * n),
        partial(ok.OneClassSVM, nu=0.1),
        {},
        None,
    )


class _ScoredABOD(ok.ABOD):
    """PyOD's fit scores the fitted rows, so ours is made to score them too."""

    def fit(self, X: Any, y: Any = None) -> Any:
        return super().fit(X).training_scores_


def _angles(shrink: int) -> Iterator[Case]:
    fast, exact = partial(_ScoredABOD, n_neighbors=10), partial(_ScoredABOD, n_neighbors=None)
    n = 10_000 // shrink
    yield _case(
        f"ABOD, 10 neighbours, fit {n:,} rows",
        partial(fit_only, n_rows=n),
        fast,
        {"PyOD": peers.pyod_abod},
        10,
    )
    n, theirs = 200 if shrink == 1 else 50, {"PyOD": partial(peers.pyod_abod, method="default")}
    yield _case(f"ABOD, exact, fit {n:,} rows", partial(fit_only, n_rows=n), exact, theirs, 1000)
    for n in 5_000 // shrink, 10_000 // shrink, 20_000 // shrink:  # to show the growth with n
        yield _case(f"ABOD, exact, fit {n:,} rows", partial(fit_only, n_rows=n), exact, {}, None)


def _autoencoder(shrink: int) -> Iterator[Case]:
    n = 10_000 // shrink
    timed = partial(fit_and_score, n_rows=n)
    yield _case(
        f"Autoencoder, fit and score {n:,} rows",
        timed,
        ok.Autoencoder,
        {"PyOD": peers.pyod_autoencoder},
        5,
    )

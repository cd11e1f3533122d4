"""The isolation forest: 100 trees of 256 rows each, for everyone."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import offkilter as ok
from benchmarks.cases import Case, Contender, fit_and_score, score_only


def cases(quick: bool) -> Iterator[Case]:
    n_rows = 100_000 if quick else 1_000_000
    for rows, columns, target in (n_rows, 20, 8), (n_rows, 3, 2), (n_rows // 10, 200, 2):
        timed = partial(fit_and_score, n_rows=rows, n_columns=columns)
        yield _case(f"fit and score {rows:,} x {columns}", timed, target)
    yield _case(f"score {n_rows:,} x 20", partial(score_only, n_rows=n_rows, n_columns=20), 8)
    # Starting threads for one row would only slow the peers down.
    yield _case("score 1 x 20", partial(score_only, n_rows=1, n_columns=20), 1, peer_jobs=1)
    yield Case(
        "IsolationForest, fit and score 100 x 20",
        fit_and_score(lambda: ok.IsolationForest(), "anomaly_score", 100, 20),
        {"PyOD": fit_and_score(_pyod, "decision_function", 100, 20)},
        target=1,
    )


def _case(work: str, timed: Callable[..., Contender], target: float, peer_jobs: int = -1) -> Case:
    peers = {
        "coniferest": timed(partial(_coniferest, peer_jobs), "score_samples"),
        "isotree": timed(partial(_isotree, peer_jobs), "predict"),
        "scikit-learn": timed(partial(_scikit_learn, peer_jobs), "score_samples"),
    }
    ours = timed(lambda: ok.IsolationForest(), "anomaly_score")
    return Case(f"IsolationForest, {work}", ours, peers, target)


def _coniferest(n_jobs: int) -> Any:
    from coniferest.isoforest import IsolationForest

    return IsolationForest(n_trees=100, n_subsamples=256, n_jobs=n_jobs, random_seed=0)


def _isotree(n_jobs: int) -> Any:
    from isotree import IsolationForest

    return IsolationForest(
        ntrees=100, sample_size=256, ndim=1, missing_action="fail", nthreads=n_jobs
    )


def _scikit_learn(n_jobs: int) -> Any:
    from joblib import parallel_config
    from sklearn.ensemble import IsolationForest

    class Threaded(IsolationForest):
        """scikit-learn scores on one thread unless joblib is told otherwise."""

        def score_samples(self, x: Any) -> Any:
            with parallel_config("threading", n_jobs=n_jobs):
                return super().score_samples(x)

    return Threaded(random_state=0)


def _pyod() -> Any:
    from pyod.models.iforest import IForest

    return IForest(random_state=0)

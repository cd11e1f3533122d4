"""The Gaussian mixture, with four components for everyone."""

from collections.abc import Iterator
from typing import Any

import offkilter as ok
from benchmarks.cases import Case, fit_and_score, score_only


def cases(quick: bool) -> Iterator[Case]:
    large = 100_000 if quick else 1_000_000
    for work, timed, n_rows, target in (
        ("score", score_only, large, 2),
        ("score", score_only, 1, 5),
        ("fit and score", fit_and_score, large, 2),
        ("fit and score", fit_and_score, 10_000, 2),
    ):
        yield Case(
            f"GaussianMixture, {work} {n_rows:,} x 20",
            timed(lambda: ok.GaussianMixture(n_components=4), "anomaly_score", n_rows, 20),
            {"scikit-learn": timed(_scikit_learn, "score_samples", n_rows, 20)},
            target,
        )


def _scikit_learn() -> Any:
    from sklearn.mixture import GaussianMixture

    return GaussianMixture(4, random_state=0)

"""The autoencoder, with each library's defaults."""

from collections.abc import Iterator
from typing import Any

import offkilter as ok
from benchmarks.cases import Case, fit_and_score, score_only


def cases(quick: bool) -> Iterator[Case]:
    for n_rows, target in (2_000 if quick else 10_000, 5), (100, 1):
        yield Case(
            f"Autoencoder, fit and score {n_rows:,} x 20",
            fit_and_score(lambda: ok.Autoencoder(), "anomaly_score", n_rows, 20),
            {"PyOD": fit_and_score(_pyod, "decision_function", n_rows, 20)},
            target,
        )
    for n_rows in 10_000 if quick else 100_000, 1:
        yield Case(
            f"Autoencoder, score {n_rows:,} x 20",
            score_only(lambda: ok.Autoencoder(), "anomaly_score", n_rows, 20, n_fitted=500),
            {"PyOD": score_only(_pyod, "decision_function", n_rows, 20, n_fitted=500)},
            target=2,
        )


def _pyod() -> Any:
    from pyod.models.auto_encoder import AutoEncoder

    return AutoEncoder(verbose=0)

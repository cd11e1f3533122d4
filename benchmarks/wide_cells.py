"""What the wide benchmark times: one factor at a time, around 10,000 x 20 float64 rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

import offkilter as ok
from benchmarks import DATA, peers
from benchmarks.cases import Contender, correlated_rows
from benchmarks.processes import check_command, peer_command
from offkilter.cli.options import METHODS as COMMAND_NAMES

Make = Callable[[], Any]


@dataclass(frozen=True)
class Method:
    peers: Mapping[str, Make]
    pyod: Make | None  # the bar for small fits
    one_row: Mapping[str, Make] = field(default_factory=dict)  # if not `peers`
    parameters: Mapping[str, Any] = field(default_factory=dict)
    many: int = 1_000_000  # rows to score; fewer where the peer would take minutes
    many_fitted: int = 1_000_000
    some: int = 100_000
    one_row_target: float = 5


@dataclass(frozen=True)
class Cell:
    name: str
    n_rows: int
    ours: Contender
    peers: Mapping[str, Contender]
    target: float | None
    in_process: bool = True  # memory is measured only in this process


_SVM = Method(
    {"scikit-learn": partial(peers.svm, nu=0.2)},
    peers.pyod_svm,
    many=50_000,
    many_fitted=20_000,
    some=10_000,
)
_GAUSSIAN = Method({"scikit-learn": peers.covariance}, peers.pyod_mixture)
_SLOW = {"many": 100_000, "many_fitted": 50_000, "some": 10_000}
METHODS = {
    "Auto": Method(
        {"PyOD KNN": peers.pyod_knn},
        peers.pyod_knn,
        {"PyOD KNN": partial(peers.pyod_knn, n_jobs=1)},
        one_row_target=2,
        **_SLOW,
    ),
    "Hotelling": _GAUSSIAN,
    "MahalanobisTaguchi": _GAUSSIAN,
    "PCA": Method({"scikit-learn": peers.pca}, peers.pyod_pca),
    "GaussianMixture": Method(
        {"scikit-learn": partial(peers.mixture, n_components=4)},
        partial(peers.pyod_mixture, n_components=4),
        parameters={"n_components": 4},
        many_fitted=200_000,
    ),
    "IsolationForest": Method(
        {"coniferest": peers.coniferest},
        peers.pyod_forest,
        {"scikit-learn": partial(peers.forest, 1)},
    ),
    "KNN": Method(
        {"scikit-learn": peers.neighbours},
        peers.pyod_knn,
        {"scikit-learn": partial(peers.neighbours, n_jobs=1)},
        **_SLOW,
    ),
    "OneClassSVM": _SVM,
    "SVDD": _SVM,
    "ABOD": Method(
        {"PyOD": peers.pyod_abod},
        peers.pyod_abod,
        parameters={"n_neighbors": 10},
        many=20_000,
        many_fitted=20_000,
        some=2_000,
    ),
    "Autoencoder": Method(
        {"PyOD": peers.pyod_autoencoder},
        peers.pyod_autoencoder,
        many=100_000,
        many_fitted=20_000,
        some=10_000,
    ),
    "LatentGaussian": Method({}, None, some=10_000),
    "NaiveBayes": Method({}, None),
}


def _with_blanks(x: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(x.shape) < 0.02, np.nan, x)


def _with_categories(x: np.ndarray) -> pd.DataFrame:
    levels = {
        f"c{j}": np.array(list("abcde"))[np.digitize(x[:, j], [-1, -0.3, 0.3, 1])] for j in range(4)
    }
    return pd.DataFrame(x[:, 4:]).add_prefix("x").assign(**levels)


_FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "": np.asarray,
    "float32": lambda x: x.astype(np.float32),
    "column order": np.asfortranarray,
    "pandas": lambda x: pd.DataFrame(x).add_prefix("x"),
    "polars": lambda x: pl.DataFrame(x, orient="row"),
    "2% blanks": _with_blanks,
    "4 categories": _with_categories,
}
_NEED_PREPARING = ("2% blanks", "4 categories")
_REAL_TABLES = {"real images": "1_ALOI.npz", "real customers": "5_campaign.npz"}


def _real_rows(file: str, n_rows: int) -> np.ndarray:
    """Standardised, since most peers need that."""
    with np.load(DATA / "adbench" / file) as arrays:
        return scale(np.random.default_rng(0).permutation(arrays["X"])[:n_rows].astype(float))


def cells(name: str, quick: bool) -> Iterator[Cell]:
    method, shrink = METHODS[name], 10 if quick else 1
    usual, some, many = 10_000 // shrink, method.some // shrink, method.many // shrink
    ours = partial(getattr(ok, name), **method.parameters)

    @cache
    def fitted(make: Make, n_columns: int, form: str) -> Any:
        return for_form(make, form).fit(_FORMS[form](correlated_rows(usual, n_columns)))

    def for_form(make: Make, form: str) -> Any:
        is_peer = isinstance(model := make(), peers.Peer)
        return peers.Prepared(model) if is_peer and form in _NEED_PREPARING else model

    def scoring(
        make: Make, n_rows: int, n_columns: int = 20, form: str = "", call: str = "anomaly_score"
    ) -> Contender:
        def prepare() -> Any:
            x = _FORMS[form](correlated_rows(usual + n_rows, n_columns)[usual:])
            if isinstance(make(), peers.Peer) and form not in _NEED_PREPARING:
                # Not every peer takes frames, or mixes precisions or orders.
                score = fitted(make, n_columns, "float32" * (form == "float32")).anomaly_score
                return lambda: score(np.ascontiguousarray(x))
            return partial(getattr(fitted(make, n_columns, form), call), x)

        return prepare

    def fitting(
        make: Make, rows: Callable[[], np.ndarray], form: str = "", score: bool = True
    ) -> Contender:
        def prepare() -> Any:
            x = _FORMS[form](rows())
            for_form(make, form).fit(x[:100]).anomaly_score(x[:100])  # imports and compiles
            return lambda: (
                (model := for_form(make, form).fit(x)) and score and model.anomaly_score(x)
            )

        return prepare

    def cell(
        label: str,
        n_rows: int,
        timed: Callable[[Make], Contender],
        target: float | None = 2,
        against: Mapping[str, Make] = method.peers,
    ) -> Cell:
        return Cell(
            label,
            n_rows,
            timed(ours),
            {peer: timed(make) for peer, make in against.items()},
            target,
        )

    yield cell(
        "score 1 row",
        1,
        partial(scoring, n_rows=1),
        method.one_row_target,
        method.one_row or method.peers,
    )
    for label, n_rows, n_columns in (
        ("100 rows", 100, 20),
        ("many rows", many, 20),
        ("3 columns", some, 3),
        ("200 columns", min(some, 2 * usual), 200),
    ):
        yield cell(f"score {label}", n_rows, partial(scoring, n_rows=n_rows, n_columns=n_columns))
    for form in list(_FORMS)[1:]:
        yield cell(f"score {form}", some, partial(scoring, n_rows=some, form=form))

    pyod = {"PyOD": method.pyod} if method.pyod else {}
    for n_rows in 100, 1000:
        rows = partial(correlated_rows, n_rows, 20)
        yield cell(f"fit, score {n_rows:,} rows", n_rows, partial(fitting, rows=rows), 1, pyod)
    digits = partial(fitting, rows=lambda: load_digits().data / 16)
    yield cell("fit, score real digits", 1797, digits, 1, pyod)
    for label, n_rows, n_columns, form in (
        ("10,000 rows", usual, 20, ""),
        ("many rows", method.many_fitted // shrink, 20, ""),
        ("3 columns", usual, 3, ""),
        ("200 columns", usual, 200, ""),
        *((form, usual, 20, form) for form in _NEED_PREPARING),
    ):
        rows = partial(correlated_rows, n_rows, n_columns)
        yield cell(f"fit, score {label}", n_rows, partial(fitting, rows=rows, form=form))
    for label, file in _REAL_TABLES.items():
        if (DATA / "adbench" / file).exists():
            rows = partial(_real_rows, file, 2 * usual)
            yield cell(f"fit, score {label}", 2 * usual, partial(fitting, rows=rows))
    if not quick:  # starting Python would be most of a quick run
        options = ["-m", next(word for word, each in COMMAND_NAMES.items() if each == name)]
        options += [f"--set={key}={value}" for key, value in method.parameters.items()]
        scripts = {peer: peer_command(usual, many, make) for peer, make in method.peers.items()}
        command = check_command(usual, many, *options)
        yield Cell("fit, score command line", many, command, scripts, 2, in_process=False)
    yield cell(
        "fit alone",
        usual,
        partial(fitting, rows=partial(correlated_rows, usual, 20), score=False),
        None,
        {},
    )

    # These have no peer, and are measured against our own plain scoring.
    plain = {"plain scoring": scoring(ours, many)}
    for form in "pandas", "polars":
        yield Cell(f"{form} against an array", many, scoring(ours, many, form=form), plain, 1 / 1.2)
    one_thread = {"one thread": scoring(partial(ours, n_jobs=1), many)}
    yield Cell(
        "two threads against one", many, scoring(partial(ours, n_jobs=2), many), one_thread, 1.7
    )
    yield Cell("check against scoring", many, scoring(ours, many, call="check"), plain, None)
    few = min(some, 2000)
    yield Cell(
        "explain against scoring",
        few,
        scoring(ours, few, call="explain"),
        {"plain scoring": scoring(ours, few)},
        None,
    )

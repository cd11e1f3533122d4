"""Accuracy on public data: `python -m benchmarks.accuracy --help`."""

import argparse
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from rich.console import Console
from rich.table import Table
from sklearn.metrics import average_precision_score, roc_auc_score

import offkilter as ok
from benchmarks import DATA
from offkilter.evaluation.splits import one_class_split

ALPHA = 0.01
PEERS = {
    "pyod.ECOD": "pyod.models.ecod",
    "pyod.IForest": "pyod.models.iforest",
    "pyod.KNN": "pyod.models.knn",
    "pyod.LOF": "pyod.models.lof",
    "pyod.OCSVM": "pyod.models.ocsvm",
    "sklearn.IsolationForest": "sklearn.ensemble",
}
Figures = Iterator[tuple[str, dict[str, float]]]


class Peer:
    """Another library's detector with its own limit, on standardised and one-hot columns."""

    def __init__(self, name: str, seed: int) -> None:
        from sklearn.compose import make_column_selector, make_column_transformer
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        library, method = name.split(".")
        self._is_pyod = library == "pyod"
        self._model = getattr(import_module(PEERS[name]), method)(contamination=ALPHA)
        if hasattr(self._model, "random_state"):
            self._model.random_state = seed
        self._columns = make_column_transformer(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )

    def fit(self, table: Any) -> Peer:
        self._model.fit(self._columns.fit_transform(pl.DataFrame(table).to_pandas()))
        self.threshold_ = self._model.threshold_ if self._is_pyod else 0.0
        return self

    def anomaly_score(self, table: Any) -> np.ndarray:
        x = self._columns.transform(pl.DataFrame(table).to_pandas())
        return self._model.decision_function(x) * (1 if self._is_pyod else -1)


def make(method: str, seed: int) -> Any:
    if method in PEERS:
        return Peer(method, seed)
    return getattr(ok, method)(alpha=ALPHA, random_state=seed)


def split(is_abnormal: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit half the normal rows, up to 4,000; test up to 6,000 others and 2,000 abnormal rows."""
    train, test, _ = one_class_split(is_abnormal, seed, max_normal=6000, max_abnormal=2000)
    return train[:4000], test


def adbench_tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for path in _files("adbench", "*.npz"):
        with np.load(path) as arrays:
            yield path.stem, arrays["X"], arrays["y"] == 1


def categorical_tables() -> Iterator[tuple[str, pl.DataFrame, np.ndarray]]:
    """Every column is a category, except the numbers of the credit table. "?" is a level."""
    for path in _files("categorical", "*.csv"):
        table = pl.read_csv(path, infer_schema_length=None)
        labels = table.drop_in_place("anomaly").to_numpy() == 1
        if path.stem != "german_credit":
            table = table.cast(pl.String).cast(pl.Categorical)
        yield path.stem, table, labels


def mixed_tables() -> Iterator[tuple[str, pl.DataFrame, np.ndarray]]:
    for path in _files("mixed", "*.csv"):
        table = pl.read_csv(path, infer_schema_length=None)
        yield path.stem, table.drop("anomaly"), table["anomaly"].to_numpy() == 1


def oddbench_tables() -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each comes with its own training rows."""
    for path in _files("oddbench", "*.npz"):
        with np.load(path) as arrays:
            train, test = (arrays[part].astype(float) for part in ("train", "test"))
            yield path.stem, train, test, arrays["y"] == 1


def oddbench(method: str, seed: int) -> Figures:
    for name, train, test, is_abnormal in oddbench_tables():
        yield name, _figures(make(method, seed).fit(train), test, is_abnormal)


def one_class(tables: Callable[[], Iterator[Any]]) -> Callable[[str, int], Figures]:
    def suite(method: str, seed: int) -> Figures:
        for name, table, is_abnormal in tables():
            train, test = split(is_abnormal, seed)
            model = make(method, seed).fit(table[train])
            yield name, _figures(model, table[test], is_abnormal[test])

    return suite


def tep(method: str, seed: int) -> Figures:
    """False alarms are counted on the normal test run, and detection from row 161 of a fault."""
    model = make(method, seed).fit(pl.read_csv(DATA / "tep" / "normal_train.csv"))
    for path in _files("tep", "normal_test.csv") + _files("tep", "fault_*.csv"):
        flagged = model.anomaly_score(pl.read_csv(path)) > model.threshold_
        if path.stem == "normal_test":
            yield path.stem, {"false alarms": flagged.mean()}
        else:
            yield path.stem, {"detection": flagged[160:].mean()}


def skab(method: str, seed: int) -> Figures:
    """Each file's first 400 rows are fitted, and the rest tested."""
    for path in _files("skab", "*.csv"):
        table = pl.read_csv(path, separator=";", infer_schema_length=None)
        labels = table.get_column("anomaly", default=pl.zeros(len(table), eager=True)).to_numpy()
        table = table.drop("datetime", "anomaly", "changepoint", strict=False)
        yield (
            path.stem,
            _figures(make(method, seed).fit(table[:400]), table[400:], labels[400:] == 1),
        )


def scan(method: str, seed: int) -> Figures:
    """Whole tables as published, abnormal rows included, with no labels."""
    for name, table, is_abnormal in adbench_tables():
        model = make(method, seed)
        if isinstance(model, Peer):
            yield name, _figures(model.fit(table), table, is_abnormal)
        else:
            result = ok.scan(table, detector=model)
            yield (
                name,
                _measure(result["score"].to_numpy(), result["flagged"].to_numpy(), is_abnormal),
            )


SUITES = {
    "adbench": one_class(adbench_tables),
    "oddbench": oddbench,
    "categorical": one_class(categorical_tables),
    "mixed": one_class(mixed_tables),
    "tep": tep,
    "skab": skab,
    "scan": scan,
}


def _files(folder: str, pattern: str) -> list[Path]:
    paths = sorted((DATA / folder).glob(pattern))
    if not paths:
        raise SystemExit(f"{DATA / folder} holds no {pattern}. Set OFFKILTER_DATA to the data.")
    return paths


def _figures(model: Any, table: Any, is_abnormal: np.ndarray) -> dict[str, float]:
    scores = model.anomaly_score(table)
    return _measure(scores, scores > model.threshold_, is_abnormal)


def _measure(scores: np.ndarray, flagged: np.ndarray, is_abnormal: np.ndarray) -> dict[str, float]:
    figures = {"false alarms": flagged[~is_abnormal].mean()}
    if is_abnormal.any():
        figures["detection"] = flagged[is_abnormal].mean()
        figures["AUC"] = roc_auc_score(is_abnormal, scores)
        figures["average precision"] = average_precision_score(is_abnormal, scores)
    return figures


def _show(title: str, figures: pl.DataFrame) -> None:
    table = Table(*figures.columns, title=title, box=None)
    for row in figures.iter_rows():
        table.add_row(
            *(f"{cell:.4f}" if isinstance(cell, float) else str(cell or "") for cell in row)
        )
    Console(width=120).print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy on public data, at alpha = 1%.")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--methods", nargs="+", default=["Auto"], help=f"ours, or {list(PEERS)}")
    parser.add_argument("--peers", action="store_true", help="add every peer")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--tables", action="store_true", help="show each table, not only means")
    options = parser.parse_args()
    for suite in options.suites:
        runs = [
            {"method": method, "seed": str(seed), "table": name, **figures}
            for method in [*options.methods, *(PEERS if options.peers else ())]
            for seed in options.seeds
            for name, figures in SUITES[suite](method, seed)
        ]
        results, figures = pl.DataFrame(runs), pl.col(pl.Float64).mean()
        if options.tables:
            _show(suite, results.group_by("method", "table", maintain_order=True).agg(figures))
        _show(
            f"{suite}, mean", results.group_by("method", "seed", maintain_order=True).agg(figures)
        )


if __name__ == "__main__":
    main()

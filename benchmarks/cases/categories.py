"""The categorical models, with their limits, against a forest on one-hot columns."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import offkilter as ok
from benchmarks import categorical
from benchmarks.cases import Case, Contender, Work

Tables = Callable[[], tuple[pl.DataFrame, pl.DataFrame]]


def cases(quick: bool) -> Iterator[Case]:
    n_rows = 50_000 if quick else 1_000_000
    works: list[tuple[str, Tables, float | None]] = [
        (f"fit and score {n_rows:,} x 20 categories", partial(_generated, n_rows), None)
    ]
    if (categorical.DATA / "categorical" / "mushroom.csv").exists():
        works.insert(0, ("fit 300 mushrooms, score 4,000", _mushrooms, 0.1))
    for name in "LatentGaussian", "NaiveBayes":
        for work, tables, target in works:
            peers = {"scikit-learn's forest": _forest(tables)}
            yield Case(f"{name}, {work}", _ours(name, tables), peers, target)


def _mushrooms() -> tuple[pl.DataFrame, pl.DataFrame]:
    protocol = categorical.PROTOCOLS["mushroom"]
    return categorical.draw(protocol, categorical.read(protocol), seed=0)[:2]


def _generated(n_rows: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Columns of five levels that follow three hidden factors."""
    rng = np.random.default_rng(0)
    factors, levels = rng.normal(size=(n_rows, 3)), pl.Series(list("abcde"))
    columns = (factors @ rng.normal(size=3) + rng.normal(size=n_rows) for _ in range(20))
    codes = (np.digitize(column, [-2, -0.5, 0.5, 2]) for column in columns)
    table = pl.DataFrame({f"c{at}": levels.gather(each) for at, each in enumerate(codes)})
    return table, table


def _ours(name: str, tables: Tables) -> Contender:
    def prepare() -> Work:
        train, test = tables()
        return lambda: getattr(ok, name)().fit(train).anomaly_score(test)

    return prepare


def _forest(tables: Tables) -> Contender:
    """The peer's one-hot encoding is not timed."""

    def prepare() -> Work:
        from sklearn.ensemble import IsolationForest
        from sklearn.preprocessing import OneHotEncoder

        train, test = tables()
        encoder: Any = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
        x, new = encoder.fit_transform(train), encoder.transform(test)
        return lambda: IsolationForest(random_state=0).fit(x).score_samples(new)

    return prepare

"""Specimen model files, made from generated data, that every later version must open.

At a release, `python tests/saved_models.py` writes the folders that its format version lacks.
Never rewrite a released one.
"""

from pathlib import Path

import numpy as np
import polars as pl
from every_detector import NAMES

import offkilter as ok
from offkilter.storage.model_file import FORMAT_VERSION

FOLDER = Path(__file__).parent / "storage" / "models"
EVERY_METHOD = {name: (name, {"ignore": "lot"}) for name in NAMES if name != "Wrapped"} | {
    "Autoencoder": ("Autoencoder", {"hidden_layer_sizes": (6, 2, 6), "ignore": "lot"}),
    "IsolationForest": ("IsolationForest", {"n_estimators": 10, "ignore": "lot"}),
    "Hotelling-f": ("Hotelling", {"limit": "f", "ignore": "lot"}),
    "Hotelling-subgroup": ("Hotelling", {"subgroup": "lot"}),
    "ABOD-exact": ("ABOD", {"n_neighbors": None, "ignore": "lot"}),
    "OneClassSVM-linear": ("OneClassSVM", {"kernel": "linear", "ignore": "lot"}),
    "SVDD-poly": ("SVDD", {"kernel": "poly", "ignore": "lot"}),
}
A_FEW_METHODS = {name: (name, {}) for name in ("Auto", "Hotelling", "NaiveBayes", "PCA")} | {
    "Auto-wary": ("Auto", {"wary": True}),
    "Hotelling-contamination": ("Hotelling", {"contamination": 0.05}),
}


def tables():
    """Training and new rows with every kind of column, and every way of being abnormal."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 3)) + 8
    x[80:90] += 3 * rng.normal(size=(10, 3))
    total = x[:, 0] + x[:, 1] + (np.arange(120) == 91)
    x[rng.random(x.shape) < 0.02], x[92, 0] = np.nan, np.inf
    line = rng.choice(["A", "B"], 120)
    line[[7, 93]] = "C", "D"
    table = pl.DataFrame(x, schema=["a", "温度", "c"]).with_columns(
        total=total,
        line=line,
        setpoint=5.0 + (np.arange(120) == 94),
        lot=np.arange(120) // 4,
        note=pl.lit("x"),
    )
    return table[:80], table[80:]


def exact_relations():
    x = np.random.default_rng(1).normal(size=(120, 3))
    total = x[:, 0] + 2 * x[:, 1] + 0.01 * (np.arange(120) >= 115)
    x[100:104, 0] = np.nan
    table = pl.DataFrame(x, schema=["a", "b", "c"]).with_columns(total=total)
    return table[:80], table[80:]


def rows_of_many_blanks():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(340, 8))
    x[300:] *= 1.5
    x[rng.random(340) < 0.7, 2:] = np.nan
    table = pl.DataFrame(x)
    return table[:300], table[300:]


def avoided_pairs():
    rng = np.random.default_rng(3)
    machine, tool = rng.choice(["M1", "M2", "M3"], 240), rng.choice(["drill", "mill", "saw"], 240)
    tool[:200][(machine[:200] == "M1") & (tool[:200] == "saw")] = "mill"
    table = pl.DataFrame({"machine": machine, "tool": tool, "load": rng.normal(size=240)})
    table = table.with_columns(
        day=pl.date(2026, 1, 1) + pl.duration(days=pl.Series(rng.integers(300, size=240))),
        serial=pl.format("S{}", pl.int_range(240)),
        spare=pl.lit(None, pl.Float64),
    )
    return table[:200], table[200:]


SPECIMENS = {
    "": (tables, EVERY_METHOD),
    "-relations": (exact_relations, A_FEW_METHODS),
    "-blanks": (rows_of_many_blanks, A_FEW_METHODS),
    "-pairs": (avoided_pairs, A_FEW_METHODS),
}


def write_specimens(folder, make_tables, methods):
    (train, new), results = make_tables(), []
    folder.mkdir(parents=True)
    for stem, (name, parameters) in methods.items():
        model = getattr(ok, name)(**parameters).fit(train)
        model.save(folder / f"{stem}.okm")
        results.append(model.check(new).with_columns(model=pl.lit(stem)))
    new.write_parquet(folder / "rows.parquet")
    pl.concat(results).write_parquet(folder / "results.parquet")


if __name__ == "__main__":
    for suffix, recipe in SPECIMENS.items():
        if not (folder := FOLDER / f"v{FORMAT_VERSION}{suffix}").exists():
            write_specimens(folder, *recipe)

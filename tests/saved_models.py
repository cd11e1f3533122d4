"""Specimen model files, made from generated data, that every later version must open.

`python tests/saved_models.py` writes those of a new format version. Never rewrite a released one.
"""

from pathlib import Path

import numpy as np
import polars as pl
from every_detector import NAMES

import offkilter as ok
from offkilter.storage.model_file import FORMAT_VERSION

FOLDER = Path(__file__).parent / "storage" / "models"
SPECIMENS = {name: (name, {}) for name in NAMES if name != "Wrapped"} | {
    "Autoencoder": ("Autoencoder", {"hidden_layer_sizes": (6, 2, 6)}),
    "IsolationForest": ("IsolationForest", {"n_estimators": 10}),
    "Hotelling-f": ("Hotelling", {"limit": "f"}),
    "Hotelling-subgroup": ("Hotelling", {"subgroup": "lot"}),
    "ABOD-exact": ("ABOD", {"n_neighbors": None}),
    "OneClassSVM-linear": ("OneClassSVM", {"kernel": "linear"}),
    "SVDD-poly": ("SVDD", {"kernel": "poly"}),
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


def write_specimens():
    folder, (train, new), results = FOLDER / f"v{FORMAT_VERSION}", tables(), []
    folder.mkdir(parents=True)
    for stem, (name, parameters) in SPECIMENS.items():
        ignore = None if "subgroup" in parameters else "lot"
        model = getattr(ok, name)(ignore=ignore, **parameters).fit(train)
        model.save(folder / f"{stem}.okm")
        results.append(model.check(new).with_columns(model=pl.lit(stem)))
    new.write_parquet(folder / "rows.parquet")
    pl.concat(results).write_parquet(folder / "results.parquet")


if __name__ == "__main__":
    write_specimens()

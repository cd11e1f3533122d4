import matplotlib
import numpy as np
import polars as pl
import pytest

import offkilter as ok

matplotlib.use("agg")


def furnace(n_rows, seed):
    rng = np.random.default_rng(seed)
    heat = rng.normal(size=n_rows)
    return pl.DataFrame(
        {
            "lot": [f"L-{row}" for row in range(n_rows)],
            "温度": 850 + 4 * heat + rng.normal(size=n_rows),
            "압력": 101 + heat + 0.3 * rng.normal(size=n_rows),
            "cost $a^$ <b>": rng.normal(1200, 15, n_rows),
            "班次": rng.choice(["_day", "$night^$"], n_rows),
        }
    )


@pytest.fixture(scope="session")
def good():
    return furnace(600, 0)


@pytest.fixture(scope="session")
def today():
    """Row 20 is the worst. Rows 100 to 129 have lost pressure."""
    table = furnace(200, 1)
    table = table.with_columns(table["압력"] - 4 * np.isin(np.arange(200), range(100, 130)))
    table[20, "温度"], table[50, "cost $a^$ <b>"] = 1e9, 1400.0
    table[70, "班次"], table[70, "lot"] = "<i>new</i>", "</td><b>L&70"
    return table


@pytest.fixture(scope="session")
def model(good):
    return ok.Hotelling().fit(good)


@pytest.fixture(scope="session")
def comparison(good, today):
    table, labels = pl.concat([good, today[100:130]]), [0] * 600 + [1] * 30
    methods = {"_$a^$ <b>": ok.PCA(), "T2": ok.Hotelling(), "broken": ok.PCA(n_components=-1)}
    return ok.compare(table, labels, methods, n_draws=2)

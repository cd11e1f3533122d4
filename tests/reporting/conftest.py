import matplotlib
import numpy as np
import polars as pl
import pytest
from made_logs import changed, plant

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


@pytest.fixture(scope="session")
def log():
    """Hourly from 2026-02-15 16:00. Flow is high in rows 100 to 139, the load ignores the hour in
    rows 246 to 257, and the meter runs fast from row 360 to the end."""
    table = changed(plant(400, 1000, seed=1), "flow", slice(100, 140), lambda x: x + 3)
    table = changed(table, "load", slice(246, 258), lambda x: 100 - x)
    return changed(table, "meter", slice(360, None), lambda x: x + 3 * np.arange(1, 41))


@pytest.fixture(scope="session")
def log_model():
    return ok.Auto().fit(plant(1000))


def orders(n_rows, seed):
    rng = np.random.default_rng(seed)
    item = rng.integers(3, size=n_rows)
    return pl.DataFrame(
        {
            "order_id": [f"{seed}-{row:04}" for row in range(n_rows)],
            "shop": rng.choice(["north", "south", "<i>east"], n_rows),
            "item": np.array(["bolt", "nut", "gear"])[item],
            "price": (np.array([2, 1, 40])[item] * rng.normal(1, 0.02, n_rows)).round(3),
            "weight": rng.normal(50, 1, n_rows),
            "note": "private",
        }
    )


@pytest.fixture(scope="session")
def ledger():
    """Twelve orders of one shop weigh too much, and three are of an unknown item."""
    table = orders(600, 1)
    heavy = np.flatnonzero(table["shop"] == "<i>east")[::12][:12]
    table = changed(table, "weight", heavy, lambda x: x + 30)
    return table.with_columns(table["item"].clone().scatter(heavy[:3] + 1, "sprocket")), heavy


@pytest.fixture(scope="session")
def ledger_model():
    return ok.Auto(ignore="note", alpha=0.002).fit(orders(1500, 0))

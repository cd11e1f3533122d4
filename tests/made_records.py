"""Small ledgers with known structure."""

import datetime as dt

import numpy as np
import polars as pl

START = dt.datetime(2026, 1, 5)
REGIONS = ["North", "South", "Central"]


def ledger(n=3000, seed=0, n_items=80, first_day=0):
    """Office hours on weekdays. Each item has its own name and price, and customers keep coming."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    prices, items = np.exp(fixed.uniform(0, 6, n_items)), rng.integers(n_items, size=n)
    days = first_day + 7 * rng.integers(6, size=n) + rng.integers(5, size=n)
    seconds = np.sort(days * 86_400 + rng.integers(8 * 3600, 18 * 3600, n))
    price = (prices[items] * rng.lognormal(0, 0.05, n)).round(2)
    quantity = rng.integers(1, 20, n)
    ordered = [START + dt.timedelta(seconds=int(each)) for each in seconds]
    waits = rng.lognormal(10, 0.4, n).astype(int).tolist()
    return pl.DataFrame(
        {
            "invoice": [f"IN-{first_day * 10_000 + 100_000 + row}" for row in range(n)],
            "ordered": ordered,
            "shipped": [a + dt.timedelta(seconds=b) for a, b in zip(ordered, waits, strict=True)],
            "item": [f"K{1000 + 7 * item}" for item in items],
            "name": [f"part {item} of the range" for item in items],
            "buyer": [f"c{each}" for each in 10 * first_day + rng.zipf(1.3, n) % 900],
            "region": rng.choice(REGIONS, n),
            "price": price,
            "quantity": quantity,
            "amount": (price * quantity).round(2),
        }
    )


def shops(n_each=20, n_shops=90, seed=0):
    rng, levels = np.random.default_rng(seed), np.random.default_rng(99).uniform(5, 8, n_shops)
    shop = np.tile(np.arange(n_shops), n_each)
    return pl.DataFrame(
        {
            "shop": [f"shop {each}" for each in shop],
            "volume": np.exp(levels[shop] + rng.normal(0, 0.04, len(shop))).round(1),
            "wait": rng.normal(5, 1, len(shop)).round(2),
        }
    )


def turbine(n=800, seed=0, air=(0, 15)):
    rng = np.random.default_rng(seed)
    air, humidity = rng.uniform(*air, n), rng.uniform(30, 90, n)
    power = 140 - 0.8 * air + 0.002 * (humidity - 60) ** 2 + rng.normal(0, 0.3, n)
    gas = 60 + 0.5 * air + rng.normal(0, 0.4, n)
    return pl.DataFrame({"air": air, "humidity": humidity, "power": power, "gas": gas})

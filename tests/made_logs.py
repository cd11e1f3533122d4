import numpy as np
import polars as pl
from scipy import signal

HOUR, START = np.timedelta64(1, "h"), np.datetime64("2026-01-05T00:00:00.000")


def plant(n, first=0, seed=0):
    """Hourly: independent noise, a daily cycle, a random walk and a meter."""
    rng, hours = np.random.default_rng(seed), first + np.arange(n)
    return pl.DataFrame(
        {
            "time": START + hours * HOUR,
            "flow": rng.normal(10, 0.4, n),
            "load": 50 + 20 * np.sin(hours * np.pi / 12) + rng.normal(size=n),
            "level": 100 + signal.lfilter([1], [1, -1], rng.normal(size=n)),
            "meter": 5 * hours + rng.normal(0, 0.2, n).cumsum() + 1000,
        }
    )


def changed(table, column, rows, change):
    values = table[column].to_numpy().copy()
    values[rows] = change(values[rows])
    return table.with_columns(pl.Series(column, values))

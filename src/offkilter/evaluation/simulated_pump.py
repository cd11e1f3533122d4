"""A made-up log with known faults, none of which takes a sensor out of its usual range."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import signal

_ROWS_A_DAY, _HEALTHY_DAYS, _LATER_DAYS = 144, 28, 4
_START = dt.datetime(2026, 7, 1, tzinfo=dt.timezone(dt.timedelta(hours=9)))


class Fault(NamedTuple):
    what: str
    column: str
    rows: slice  # of the later table


def simulated_pump(seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame, list[Fault]]:
    """Four healthy weeks of a pump that follows the day's demand, four later days, their faults."""
    rng, n_healthy = np.random.default_rng(seed), _HEALTHY_DAYS * _ROWS_A_DAY
    n = n_healthy + _LATER_DAYS * _ROWS_A_DAY
    day = 2 * np.pi * np.arange(n) / _ROWS_A_DAY

    def noise(size: float, memory: float = 0.0) -> np.ndarray:
        return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(0, size, n))

    load = 0.8 - 0.09 * np.cos(day - 0.5) + 0.03 * np.sin(2 * day) + noise(0.02, 0.85)
    water = 24 - 2 * np.cos(day - 0.9) + noise(0.4, 0.85)
    sensors = {
        "speed_rpm": 1800 * load + noise(11),
        "flow_m3h": 150 * load + noise(0.9),
        "pressure_bar": 0.4 + 4.5 * load + noise(0.025),
        "current_A": 8 + 45 * load + noise(0.3),
        "water_C": water + noise(0.08),
        "bearing_C": water + 40 * load + noise(0.35),
    }
    clogged = Fault("a clogged strainer", "flow_m3h", slice(200, 248))
    dry = Fault("a bearing that runs dry", "bearing_C", slice(528, None))
    sensors[clogged.column][n_healthy:][clogged.rows] -= 7
    sensors[dry.column][n_healthy:][dry.rows] += 2.8

    step = dt.timedelta(days=1) / _ROWS_A_DAY
    times = [(_START + row * step).isoformat() for row in range(n)]
    log = pl.DataFrame({"time": times} | {name: each.round(2) for name, each in sensors.items()})
    return log[:n_healthy], log[n_healthy:], [clogged, dry]

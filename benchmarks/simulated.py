"""Simulated tables, healthy and damaged, for measuring how far a verdict can be trusted."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import signal

type Rng = np.random.Generator
type Process = Callable[[int], np.ndarray]


def measurements(rng: Rng, width: int, noise: float = 1.0) -> Process:
    """Correlated normal columns in assorted units, each 15 to 100 deviations above zero."""
    loadings = rng.normal(size=(2, width))
    spread = 10 ** rng.uniform(-1, 1, width)
    mean, factor = spread * rng.uniform(15, 100, width), np.sqrt((loadings**2).sum(0) + noise**2)

    def draw(n: int) -> np.ndarray:
        z = rng.normal(size=(n, 2)) @ loadings + rng.normal(0, noise, (n, width))
        return mean + spread * z / factor

    return draw


def wandering(rng: Rng, n: int, width: int, memory: float) -> np.ndarray:
    """Independent AR(1) columns of unit variance."""
    steps = rng.normal(size=(n, width)) * np.sqrt(1 - memory**2)
    steps[0] = rng.normal(size=width)
    return signal.lfilter([1], [1, -memory], steps, axis=0)


def lots(rng: Rng, n_lots: int, size: int, first: int = 0, within: float = 0.3) -> pl.DataFrame:
    """Five columns that differ more between lots than within them, in shuffled rows."""
    lot = rng.permutation(np.repeat(np.arange(n_lots), size))
    x = rng.normal(size=(n_lots, 5))[lot] + rng.normal(0, within, (len(lot), 5))
    return pl.DataFrame(x).with_columns(lot=pl.Series([f"L{first + k:05}" for k in lot]))


def damaged(rng: Rng, x: np.ndarray, kind: str, share: float) -> tuple[np.ndarray, np.ndarray]:
    """A copy with that share of its rows grossly wrong, and their positions. All kinds but
    "slips" damage the first column."""
    x, spread, count = x.copy(), x.std(axis=0), round(share * len(x))
    rows = np.sort(rng.choice(len(x), count, replace=False))
    match kind:
        case "units":
            x[rows, 0] *= rng.choice([1000, 25.4, 2.54, 0.1, 0.001])
        case "code":
            x[rows, 0] = rng.choice([9999, -1])
        case "slips":
            columns = rng.integers(x.shape[1], size=count)
            x[rows, columns] += rng.choice([-15, 15], count) * spread[columns]
        case "stretch":
            rows = rng.integers(len(x) - count) + np.arange(count)
            x[rows, 0] += rng.uniform(6, 15) * spread[0]
    return x, rows


def with_blanks(rng: Rng, x: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    return np.where(rng.random(x.shape) < share, np.nan, x)

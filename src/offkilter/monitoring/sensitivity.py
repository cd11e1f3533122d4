"""How large a lone change must be for a model to catch it."""

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.baseline import Baseline
from offkilter.model.fitted import FittedModel
from offkilter.native import threads
from offkilter.tables.rows import Rows

BLIND = 10.0  # standard deviations
_CAUGHT = 0.9
_LEAST, _MOST, _STEPS = 1e-6, 1e6, 11
_MOST_CELLS = 1 << 22
_MOST_PROBED = 64


def sensitivity_table(fitted: FittedModel, baseline: Baseline) -> dict[str, np.ndarray | pl.Series]:
    """By bisection, for each number column. A constant has no standard deviation."""
    columns = np.flatnonzero(
        [not c.is_retired for c in fitted.schema.watched[: fitted.schema.n_numbers]]
    )
    n_rows = int(np.clip(3000 // max(len(columns), 1), 20, 300))
    low, high = np.full((2, len(columns)), [[_LEAST], [_MOST]])
    for _ in range(_STEPS):
        middle = np.sqrt(low * high)
        caught = _is_caught(fitted, baseline, columns, middle, n_rows)
        low, high = np.where(caught, low, middle), np.where(caught, middle, high)
    if fitted.log is not None and (smoothing := fitted.log.smoothing) is not None:
        lone = smoothing.weight * smoothing.factor  # the share of one row's change in the average
        high = np.where(high < _MOST, high / lone, high)
    size = np.select([high == _MOST, low == _LEAST], [np.inf, 0.0], high)
    units = fitted.gaussian.scale.copy()
    if fitted.records is not None and (context := fitted.records.context) is not None:
        units[context.columns] *= context.usual_spreads
    return {
        "column": pl.Series([fitted.schema.watched[j].name for j in columns], dtype=pl.String),
        "change": size * units[columns],
        "change_in_sd": np.where(fitted.gaussian.moves[columns], size, np.nan),
    }


def blind_columns(fitted: FittedModel, baseline: Baseline) -> tuple[list[str], bool]:
    """Those in which a change of BLIND would be missed, and whether they are most. Of very many
    columns, an even sample is tried."""
    varying = np.flatnonzero(
        fitted.gaussian.moves[: fitted.schema.n_numbers]
        & fitted.schema.varying[: fitted.schema.n_numbers]
    )
    columns = varying[:: max(1, -(-len(varying) // _MOST_PROBED))]
    n_rows = int(np.clip(400 // max(len(columns), 1), 10, 40))
    blind = columns[~_is_caught(fitted, baseline, columns, np.full(len(columns), BLIND), n_rows)]
    return [fitted.schema.watched[j].name for j in blind], 2 * len(blind) > len(columns)


def _is_caught(
    fitted: FittedModel, baseline: Baseline, columns: Ints, sizes: Floats, n_rows: int
) -> Mask:
    """Every other row is changed upwards, and the rest downwards. A blank is the column's mean."""
    rows = baseline.block.take(np.linspace(0, len(baseline.numbers) - 1, n_rows).astype(int))
    signs, gaussian = np.resize([1.0, -1.0], n_rows), fitted.gaussian
    caught = np.zeros(len(columns), bool)
    for part in threads.slices(len(columns), max(1, _MOST_CELLS // (n_rows * rows.n_columns))):
        own = np.repeat(columns[part], n_rows)
        block, at = rows.take(np.arange(len(own)) % n_rows), np.arange(len(own))
        cells = np.where(
            np.isnan(block.numbers[at, own]), gaussian.mean[own], block.numbers[at, own]
        )
        block.numbers[at, own] = cells + np.outer(sizes[part], signs).ravel() * gaussian.scale[own]
        flagged = fitted.statistics(Rows(*block), None) > fitted.threshold
        caught[part] = flagged.reshape(-1, n_rows).mean(axis=1) >= _CAUGHT
    return caught

"""What the given columns lead one to expect of the others, and how surely."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.preprocessing.one_hot import OneHot
from offkilter.records.fields import Fields
from offkilter.records.trees import RegressionTrees
from offkilter.stats.sampling import draw
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_RIDGES = (1e-3, 3.0, 30.0, 300.0)  # in rows
_MOST_ROWS, _MOST_LEAF_VALUES = 8000, 6000  # for one tree
_CLIP = 6.0  # standard deviations; slips among the training rows must not bend the fit
_LOCAL_SHARE, _SPREAD_ROWS = 0.7, 15
_LEAST_SPREAD = 1e-4
_DOUBT = 0.5  # of a straight line's change beyond the training range


class Features(Stored, tag="context-features"):
    """Numbers, then cycles as a sine and a cosine, then levels as 0 and 1. NaN is unknown."""

    numbers: Annotated[Ints, "k < P"]
    cyclic: Annotated[Ints, "j < P"]
    periods: Annotated[Floats, "j"]
    categories: tuple[int, ...]
    n_levels: tuple[int, ...]

    @property
    def width(self) -> int:
        return len(self.numbers) + 2 * len(self.cyclic) + OneHot(0, self.n_levels).starts[-1]

    def of(self, block: Block) -> Floats:
        angles = 2 * np.pi * block.numbers[:, self.cyclic] / self.periods
        numbers = np.hstack([block.numbers[:, self.numbers], np.sin(angles), np.cos(angles)])
        own = Block(np.ascontiguousarray(numbers), block.codes[:, list(self.categories)])
        return OneHot(numbers.shape[1], self.n_levels).expand(own)


class Regression(Stored, tag="context-regression"):
    """A blend of ridge regression and trees, and further trees for the size of the errors. Beyond
    the training range the straight line goes on, with a spread that grows with the distance."""

    features: Features
    mean: Annotated[Floats, "f"]
    factor: Annotated[Floats, "f"]
    low: Annotated[Floats, "f"]
    high: Annotated[Floats, "f"]
    weights: Annotated[Floats, "f o"]
    line_shares: Annotated[Floats, "o"]
    usual_errors: Annotated[Floats, "o"]
    trees: RegressionTrees
    error_trees: RegressionTrees

    @classmethod
    def fit(
        cls, features: Features, block: Block, y: Floats, folds: Ints, seed: int
    ) -> tuple[Regression, tuple[Floats, Floats]]:
        """`y` is standardised. With each row's held-out centres and spreads."""
        given, at = features.of(block), draw(seed, len(y), _MOST_ROWS)
        mean, factor, low, high = _scales(given)
        z = ((given[at] - mean) * factor).clip(low, high)
        x, own_folds = np.nan_to_num(z), folds[at]
        y, is_blank = np.nan_to_num(y[at]).clip(-_CLIP, _CLIP), np.isnan(y[at])
        for _ in range(3 if is_blank.any() else 0):
            y = np.where(is_blank, x @ _ridge(x, y, own_folds)[0], y)
        weights, line = _ridge(x, y, own_folds)
        y = _without_slips(y, line)
        weights, line = _ridge(x, y, own_folds)
        leaf_rows = max(2, y.size // _MOST_LEAF_VALUES)
        trees, curve = RegressionTrees.fit(np.hstack([x, line]), y, own_folds, leaf_rows, 12, seed)
        apart = line - curve
        shares = (((y - curve) * apart).sum(axis=0) / ((apart**2).sum(axis=0) + 1e-12)).clip(0, 1)
        centres = curve + shares * apart
        errors = abs(y - centres)
        usual = (errors * ~is_blank).sum(axis=0) / np.maximum(
            (~is_blank).sum(axis=0), 1
        ) + _LEAST_SPREAD
        sizes = np.where(is_blank, 1, errors / usual).clip(max=_CLIP)
        error_trees, sizes = RegressionTrees.fit(
            np.hstack([x, centres]), sizes, own_folds, max(_SPREAD_ROWS, leaf_rows), 4, seed
        )
        model = cls(features, mean, factor, low, high, weights, shares, usual, trees, error_trees)
        held_out = model.expect(block)
        held_out[0][at] = centres
        held_out[1][at] = model._spreads(sizes, np.isnan(z), np.zeros(z.shape))
        return model, held_out

    def expect(self, block: Block) -> tuple[Floats, Floats]:
        z = (self.features.of(block) - self.mean) * self.factor
        x = np.nan_to_num(z.clip(self.low, self.high))
        beyond, line = np.nan_to_num(z) - x, np.einsum("if,fo->io", x, self.weights)
        curve = self.trees.predict(np.hstack([x, line]))
        centres = curve + self.line_shares * (line - curve)
        sizes = self.error_trees.predict(np.hstack([x, centres]))
        return centres + beyond @ self.weights, self._spreads(sizes, np.isnan(z), beyond)

    def _spreads(self, sizes: Floats, is_unknown: np.ndarray, beyond: Floats) -> Floats:
        spreads = np.sqrt(np.pi / 2) * self.usual_errors * (1 + _LOCAL_SHARE * (sizes - 1))
        spreads *= 1 + np.linalg.norm(beyond, axis=1, keepdims=True)
        # What the line misses of a column's variance may be all the unknown cell's doing.
        unknown = is_unknown @ self.weights**2
        unknown += (
            is_unknown.any(axis=1, keepdims=True)
            * (1 - self.line_shares)
            * is_unknown.mean(axis=1, keepdims=True)
        )
        return np.sqrt(spreads**2 + unknown.clip(max=1) + (_DOUBT * beyond) ** 2 @ self.weights**2)

    def weightiest(self, fields: Fields) -> list[list[int]]:
        """For each output, the table's columns, from the one that weighs most in the line."""
        own = self.features
        slots = OneHot(0, own.n_levels).owners
        sources = [fields.numbers[j] for j in (*own.numbers, *own.cyclic, *own.cyclic)]
        sources += [fields.codes[own.categories[at]] for at in slots]
        orders = np.argsort(-abs(self.weights.T), kind="stable")
        return [list(dict.fromkeys(sources[at] for at in order)) for order in orders]


def _scales(given: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A wild training value, such as a code for a blank, stretches neither scale nor range."""
    given = np.where(np.isnan(given).all(axis=0), 0, given)
    lower, upper = np.nanquantile(given, [0.05, 0.95], axis=0)
    reach = np.where(upper > lower, 3 * (upper - lower), np.inf)
    given = np.where((given >= lower - reach) & (given <= upper + reach), given, np.nan)
    mean, spread = np.nanmean(given, axis=0), np.nanstd(given, axis=0)
    factor = 1 / np.where(spread > 1e-12 * abs(mean), spread, np.inf)
    return (
        mean,
        factor,
        (np.nanmin(given, axis=0) - mean) * factor,
        (np.nanmax(given, axis=0) - mean) * factor,
    )


def _without_slips(y: Floats, line: Floats) -> Floats:
    reach = 3 * np.quantile(abs(y - line), 0.95, axis=0)
    return np.where(abs(y - line) > reach + _LEAST_SPREAD, line, y)


def _ridge(x: Floats, y: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """Weights and held-out predictions, with the penalty that suits each column."""
    parts = [folds == fold for fold in range(N_FOLDS)]
    grams = np.array([x[part].T @ x[part] for part in parts])
    products = np.array([x[part].T @ y[part] for part in parts])
    ridges = np.array(_RIDGES)[:, None, None] * np.eye(x.shape[1])
    held_out = np.empty((len(ridges), *y.shape))
    for part, gram, product in zip(parts, grams, products, strict=True):
        weights = np.linalg.solve(grams.sum(axis=0) - gram + ridges, products.sum(axis=0) - product)
        held_out[:, part] = x[part] @ weights
    best, columns = abs(held_out - y).sum(axis=1).argmin(axis=0), np.arange(y.shape[1])
    weights = np.linalg.solve(grams.sum(axis=0) + ridges, products.sum(axis=0))
    return np.ascontiguousarray(weights[best, :, columns].T), held_out[best, :, columns].T

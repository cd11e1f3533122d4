"""What the given columns lead one to expect of the others, and how surely."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.records.features import Features, Read
from offkilter.records.trees import RegressionTrees
from offkilter.stats.sampling import draw
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_RIDGES = (1e-3, 3.0, 30.0, 300.0)  # in rows
_MOST_ROWS, _MOST_LEAF_VALUES = 8000, 6000  # for one tree
_CLIP = 6.0  # standard deviations; slips among the training rows must not bend the fit
_LOCAL_SHARE, _SPREAD_ROWS = 0.7, 15
_LEAST_SPREAD = 1e-4


class Regression(Stored, tag="context-regression"):
    """A blend of ridge regression and trees, and further trees for the size of the errors. Beyond
    the training range the straight line goes on, with a spread that grows with the distance."""

    features: Features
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
        at = draw(seed, len(y), _MOST_ROWS)
        given, own_folds = features.read(block.take(at)), folds[at]
        x = given.x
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
        model = cls(features, weights, shares, usual, trees, error_trees)
        held_out = model.expect(block, 1.0) if len(at) < block.n_rows else (centres, sizes)
        held_out[0][at], held_out[1][at] = centres, model._spreads(sizes, given, 1.0)
        return model, held_out

    def expect(self, block: Block, caution: float) -> tuple[Floats, Floats]:
        given = self.features.read(block)
        line = np.einsum("if,fo->io", given.x, self.weights)
        curve = self.trees.predict(np.hstack([given.x, line]))
        centres = curve + self.line_shares * (line - curve)
        sizes = self.error_trees.predict(np.hstack([given.x, centres]))
        return centres + given.beyond @ self.weights, self._spreads(sizes, given, caution)

    def _spreads(self, sizes: Floats, given: Read, caution: float) -> Floats:
        spreads = np.sqrt(np.pi / 2) * self.usual_errors * (1 + _LOCAL_SHARE * (sizes - 1))
        spreads *= 1 + np.linalg.norm(given.beyond, axis=1, keepdims=True)
        # What the line misses of a column's variance may be the unknown cells' doing.
        curved = (1 - self.line_shares) * given.is_unknown.mean(axis=1, keepdims=True)
        return np.sqrt(spreads**2 + caution**2 * (given.doubt(self.weights) + curved))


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

"""Extremely randomised regression trees (Geurts, Ernst and Wehenkel, 2006), as plain arrays."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.tree import ExtraTreeRegressor

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.native import threads
from offkilter.native.compiling import kernel
from offkilter.stored import Stored

# One tree's rows, from among those given, and their weights.
type Draw = Callable[[Ints, np.random.Generator], tuple[Ints, Floats]]


class RegressionTrees(Stored, tag="regression-trees"):
    """A child comes after its parent. A leaf is its own left child, and its right is its line
    in `values`."""

    roots: Annotated[Ints, "t < n"]
    feature: Annotated[Ints, "n < P"]
    threshold: Annotated[NDArray[np.floating], "n"]
    left: Annotated[Ints, "n < n"]
    right: Annotated[Ints, "n < n"]
    values: Annotated[NDArray[np.floating], "m o"]

    @classmethod
    def fit(
        cls,
        x: Floats,
        y: Floats,
        folds: Ints,
        leaf_rows: int,
        n_each: int,
        seed: int,
        draw: Draw | None = None,
        feature_share: float = 1.0,
    ) -> tuple[RegressionTrees, Floats]:
        """With held-out predictions, which cost nothing: `n_each` trees leave out each fold."""
        features = x.astype(np.float32)

        def grow(fold: int) -> list[Any]:
            kept = np.flatnonzero((folds != fold) | (folds == fold).all())
            rng, trees = np.random.default_rng([seed, fold]), []
            for state in rng.integers(2**31, size=n_each):
                rows, weights = (kept, None) if draw is None else draw(kept, rng)
                tree = ExtraTreeRegressor(
                    min_samples_leaf=leaf_rows, max_features=feature_share, random_state=state
                )
                trees.append(tree.fit(features[rows], y[rows], weights, check_input=False).tree_)
            return trees

        grown, held_out = threads.spread(grow, range(N_FOLDS), "Growing trees"), np.empty(y.shape)
        for fold, trees in enumerate(grown):
            held_out[folds == fold] = cls._of(trees).predict(x[folds == fold])
        return cls._of([tree for trees in grown for tree in trees]), held_out

    @classmethod
    def _of(cls, trees: list[Any]) -> RegressionTrees:
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, threshold, left, right, values = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        is_leaf, starts = left < 0, np.repeat(roots, sizes)
        return cls(
            roots,
            feature.clip(0).astype(np.int32),
            threshold.astype(np.float32),
            np.where(is_leaf, np.arange(len(left)), starts + left).astype(np.int32),
            np.where(is_leaf, np.cumsum(is_leaf) - 1, starts + right).astype(np.int32),
            values[is_leaf, :, 0].astype(np.float32),
        )

    def predict(self, x: Floats) -> Floats:
        out = np.zeros((len(x), self.values.shape[1]))
        _add_leaves(
            x, self.roots, self.feature, self.threshold, self.left, self.right, self.values, out
        )
        return out / len(self.roots)


@kernel
def _add_leaves(
    x: Floats,
    roots: Ints,
    feature: Ints,
    threshold: np.ndarray,
    left: Ints,
    right: Ints,
    values: np.ndarray,
    out: Floats,
) -> None:
    """Rows step down a tree together, so that one need not wait for another's memory."""
    nodes = np.empty(64, np.int64)
    for root in roots:
        for start in range(0, len(x), len(nodes)):
            count, moved = min(len(nodes), len(x) - start), True
            nodes[:] = root
            while moved:
                moved = False
                for i in range(count):
                    node = nodes[i]
                    goes_right = (x[start + i, feature[node]] > threshold[node]) & (
                        left[node] != node
                    )
                    nodes[i] = right[node] if goes_right else left[node]
                    moved |= nodes[i] != node
            for i in range(count):
                for j in range(out.shape[1]):
                    out[start + i, j] += values[right[nodes[i]], j]

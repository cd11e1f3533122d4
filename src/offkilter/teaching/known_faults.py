"""How much a row resembles the confirmed faults, as evidence beside the model's own."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.native import row_maps
from offkilter.records.trees import RegressionTrees
from offkilter.stats.values import normal_scores
from offkilter.stored import Stored

_N_KNOTS, _N_BLOCKS = 33, 20
_TREES_A_FOLD, _NORMAL_ROWS, _MOST_FAULTS, _MOST_FINE = 20, 256, 128, 64  # rows for one tree
_FAULT_SHARE = 0.1  # of the weight in a tree, at least
_FEATURE_SHARE = 0.35
_VOTE_WEIGHT = 200.0  # in units of the model's own surprisal
_OWN_SHARE = 1 / 8  # of alpha, kept for faults of other kinds
_ORDINARY, _MOST_SURPRISAL = 3.5, 200.0


class KnownFaults(Stored, tag="known-faults"):
    """Trees vote on whether a row is like the faults or like the normal rows. They see each
    feature as it is and as a normal score, and last the model's own surprisal."""

    knots: Annotated[Floats, "f q"]
    normal_scores: Annotated[Floats, "f q"]
    trees: RegressionTrees
    usual: Annotated[Floats, "f"]
    held_out: Annotated[Floats, "n"]  # the evidence of normal rows, sorted

    @classmethod
    def fit(cls, normal: Floats, faults: Floats, fine: Floats, seed: int) -> KnownFaults:
        """The last column of each is the surprisal, held out for the normal rows."""
        every, n = np.vstack([normal, faults, fine]), len(normal)
        # Held-out and new scores of one ordinary row differ a little, and trees would split there.
        every[:, -1] = every[:, -1].clip(_ORDINARY)
        knots, scores = normal_scores(every, _N_KNOTS)
        x = _with_normal_scores(every, knots, scores)
        is_fault = np.repeat([0.0, 1.0, 0.0], [n, len(faults), len(fine)])
        folds = np.append(np.arange(n) * min(_N_BLOCKS, n) // n % N_FOLDS, [-1] * (len(x) - n))

        def draw(kept: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
            """Few normal rows leave wide room around each fault, and each tree another room."""
            groups = kept[kept < n], np.flatnonzero(is_fault), np.arange(n + len(faults), len(x))
            sizes = (
                _NORMAL_ROWS,
                _MOST_FAULTS,
                _MOST_FINE,
            )
            parts = [rng.permutation(rows)[:size] for rows, size in zip(groups, sizes, strict=True)]
            weight = max(1, _FAULT_SHARE * len(parts[0]) / len(parts[1]))
            return np.concatenate(parts), np.repeat([1.0, weight, weight], [*map(len, parts)])

        trees, votes = RegressionTrees.fit(
            x, is_fault[:, None], folds, 1, _TREES_A_FOLD, seed, draw, _FEATURE_SHARE
        )
        held_out = np.sort(normal[:, -1] + _VOTE_WEIGHT * votes[:n, 0])
        return cls(knots, scores, trees, np.median(normal, axis=0), held_out)

    def votes(self, x: Floats) -> Floats:
        return self.trees.predict(_with_normal_scores(x, self.knots, self.normal_scores))[:, 0]

    def resemblance(self, x: Floats) -> Floats:
        """The surprisal of the evidence, by its rank among that of normal rows."""
        evidence, n = x[:, -1] + _VOTE_WEIGHT * self.votes(x), len(self.held_out)
        ranks = np.log((n + 1) / (n + 1 - self.held_out.searchsorted(self.held_out)))
        return np.interp(evidence, self.held_out, ranks) + (evidence - self.held_out[-1]).clip(0)

    def surprisal(self, x: Floats) -> Floats:
        """Of the two tests together, by Bonferroni's rule."""
        own = x[:, -1] + np.log(_OWN_SHARE / (1 - _OWN_SHARE))
        stronger = np.maximum(self.resemblance(x), own)
        return np.maximum(stronger + np.log(1 - _OWN_SHARE), stronger / 2).clip(max=_MOST_SURPRISAL)


def _with_normal_scores(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Centred and scaled, since trees are grown in single precision."""
    x = x.clip(knots[:, 0], knots[:, -1])
    scores, widths = x.copy(), knots[:, -1] - knots[:, 0]
    row_maps.interpolate(scores, knots, values)
    return np.hstack([(x - knots[:, _N_KNOTS // 2]) / np.where(widths > 0, widths, 1), scores])

"""Subgroup charts: each row stands for the mean of its subgroup."""

from dataclasses import dataclass, replace

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.hotelling.mahalanobis import MahalanobisScorer
from offkilter.errors import OffkilterError
from offkilter.model.features import varying_columns
from offkilter.model.support import Support
from offkilter.model.training import TrainingRows
from offkilter.stats.gaussian import Gaussian
from offkilter.stats.moments import PartialMoments
from offkilter.tables.rows import Block, Rows
from offkilter.tables.schema import Schema


@dataclass(frozen=True)
class Subgroups:
    of_row: Ints
    means: Floats
    sizes: Floats  # fractional where cells are blank

    @classmethod
    def of(cls, of_row: Ints, rows: Rows) -> Subgroups:
        x = rows.block().numbers
        counts = np.array([np.bincount(of_row, ~np.isnan(column)) for column in x.T]).T
        # From a value of its own, a mean keeps constants exact and ignores other subgroups.
        origin = np.full(counts.shape, np.nan)
        for lowest, column in zip(origin.T, x.T, strict=True):
            np.fmin.at(lowest, of_row, column)
        origin = np.nan_to_num(origin)
        rises = np.nan_to_num(x - origin[of_row])
        sums = np.array([np.bincount(of_row, column) for column in rises.T]).T
        with np.errstate(invalid="ignore"):
            sizes = counts.sum(axis=1) / (counts > 0).sum(axis=1)
            return cls(of_row, origin + sums / counts, np.nan_to_num(sizes, nan=1))

    def averaged(self, rows: Rows) -> Rows:
        """Each row's subgroup mean. A cell that is not a number stays so, to be reported."""
        block, unreadable = rows.screened()
        means = self.means[self.of_row]
        return Rows(
            means if unreadable is None else np.where(unreadable, np.inf, means), block.codes
        )

    def size_factors(self, scorer: MahalanobisScorer) -> Floats:
        """What puts each new subgroup's T-squared on the distribution of the usual size."""
        one_in_n = (scorer.inflation - 1) / scorer.subgroup_size
        return (1 / scorer.subgroup_size + one_in_n) / (1 / self.sizes + one_in_n)

    def fitted_scores(self, scorer: MahalanobisScorer) -> tuple[Floats, Floats]:
        """Each fitted subgroup's T-squared, and the new subgroup's that is as surprising."""
        t2 = scorer.score_rows(Block.of_numbers(self.means)) * self.sizes / scorer.subgroup_size
        return t2, t2 * scorer.inflation / (1 - self.sizes / self.sizes.sum())


def fit_chart(
    groups: Subgroups, table: Rows, rows: TrainingRows, schema: Schema
) -> tuple[MahalanobisScorer, Support | None, Gaussian]:
    """The scorer of subgroup means, the support, and the Gaussian of means over every column."""
    x, n, n_groups = table.block().numbers, groups.sizes.sum(), len(groups.means)
    within = PartialMoments.of(x - groups.means[groups.of_row])
    size = float(np.bincount(np.bincount(groups.of_row)).argmax())
    kept = varying_columns(rows)[0]
    if n_groups < 2 or n - n_groups <= len(kept):
        raise OffkilterError(
            f"{len(x)} rows in {n_groups} subgroup(s) are too few for {len(kept)} columns: a chart "
            "needs 2 subgroups, and more rows than subgroups and columns together."
        )

    def of_means(columns: Ints) -> Gaussian:
        pooled = Gaussian.fit(within.only(columns))
        scale = pooled.scale * np.sqrt(n / (n - n_groups) / size)
        return replace(pooled, mean=np.nanmean(x, axis=0)[columns], scale=scale)

    gaussian = of_means(kept)
    between_only = kept[~gaussian.moves | (gaussian.scale < 1e-12 * abs(gaussian.mean))]
    if len(between_only):
        raise OffkilterError(
            f"Column {schema.watched[between_only[0]].name!r} never varies within a subgroup, "
            "so a chart has no spread for it. Leave it out with ignore= (--ignore)."
        )
    scorer = MahalanobisScorer(rows.one_hot, kept, gaussian, n - n_groups, 1 + size / n, size)
    return scorer, Support.fit(rows, False)[0], of_means(np.arange(x.shape[1]))

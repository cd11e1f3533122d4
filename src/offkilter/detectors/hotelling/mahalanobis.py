"""The squared Mahalanobis distance as a score, with its exact distributions."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from scipy import special

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.features import varying_columns
from offkilter.model.held_out import cross_fit
from offkilter.model.scorer import Scorer
from offkilter.model.training import TrainingRows
from offkilter.native.matrices import all_finite
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats import robust
from offkilter.stats.distributions import FDistribution, equally_surprising
from offkilter.stats.gaussian import Gaussian
from offkilter.tables.rows import Block


class MahalanobisScorer(Scorer, tag="mahalanobis"):
    one_hot: OneHot
    kept: Annotated[Ints, "n"]  # the one-hot matrix's columns that vary
    gaussian: Gaussian
    error_dof: (
        float | None
    )  # of the covariance; None takes it as known, for the chi-square distribution
    inflation: float  # of a new row's distance by the error in the mean and by the divisor
    subgroup_size: float = 1.0
    divisor: float = 1.0  # of the published statistic

    def distribution(self, lost: float = 0) -> FDistribution:
        """Of a new normal row whose blanks cost it `lost` dimensions."""
        rank = float(self.gaussian.rank - lost)
        if self.error_dof is None or self.gaussian.wide:
            return FDistribution(rank)
        spare = max(self.error_dof - rank + 1, 0.5)  # filled-in blanks can lend rank
        return FDistribution(rank, spare, self.inflation * rank * self.error_dof / spare)

    def matrix(self, block: Block) -> Floats:
        x = self.one_hot.expand(block)
        return x if len(self.kept) == x.shape[1] else np.take(x, self.kept, axis=1)

    def score_rows(self, block: Block) -> Floats:
        """A row with blanks gets the complete row's distance that is as surprising as its own."""
        distances, lost = self.gaussian.marginal(self.matrix(block))
        if lost is None:
            return distances
        for count in np.flatnonzero(np.bincount(lost.astype(int))[1 : self.gaussian.rank]) + 1:
            at = np.flatnonzero(lost == count)
            distances[at] = equally_surprising(
                self.distribution(int(count)), self.distribution(), distances[at]
            )
        return distances

    def score_unscreened(self, block: Block) -> Floats | None:
        if len(self.kept) < block.n_columns or not all_finite(block.numbers[:64]):
            return None
        distances = self.gaussian.distances(block.numbers)
        return distances if all_finite(distances) else None

    def blame_rows(self, block: Block) -> Floats:
        """The larger of a column's term alone and its term given the other columns."""
        x, owners = self.matrix(block), self.one_hot.owners[self.kept]
        alone, given_rest, _ = self.gaussian.departures(x)
        values = np.zeros((len(x), block.n_columns))
        is_number = owners < self.one_hot.n_numbers
        values[:, owners[is_number]] = np.maximum(alone**2, given_rest**2)[:, is_number]
        if not is_number.all():
            whole = self.gaussian.marginal(x)[0]
            for column in np.unique(owners[~is_number]):
                rest = self.gaussian.marginal(np.where(owners == column, np.nan, x))[0]
                values[:, column] = whole - rest
        return values

    def fitted_p_values(self, distances: Floats) -> Floats:
        """For rows of the fit, whose distance over n - 1 follows a Beta distribution."""
        n, rank = self.gaussian.n, self.gaussian.rank
        share = np.clip(distances / (n - 1), 0, 1)
        return special.betaincc(rank / 2, (n - rank - 1) / 2, share).clip(1e-300)

    def fitted_limit(self, alpha: float) -> float:
        n, rank = self.gaussian.n, self.gaussian.rank
        return float((n - 1) * special.betainccinv(rank / 2, (n - rank - 1) / 2, alpha))

    def to_statistic(self, scores: Floats) -> Floats:
        return scores if self.divisor == 1 else scores / self.divisor

    def from_statistic(self, statistics: Floats) -> Floats:
        return statistics * self.divisor


def fit(rows: TrainingRows, trimmed: bool = False) -> MahalanobisScorer:
    """`trimmed` leaves out the rows beyond the 97.5% ellipsoid of the tightest half."""
    summary = rows.summary
    if trimmed or len(summary.incomplete) or not summary.complete.scatter.any():
        kept = varying_columns(rows)[0]
    else:
        kept = np.flatnonzero(summary.complete.scatter.diagonal())
    if trimmed:
        core, _, factor = _robust_fit(rows)
        gaussian = rows.part(core).exact_gaussian(kept)
        widening = np.where(kept < rows.one_hot.n_numbers, np.sqrt(factor), 1)
        gaussian = replace(gaussian, scale=gaussian.scale * widening)
    else:
        gaussian = rows.exact_gaussian(kept)
    n = gaussian.n
    return MahalanobisScorer(rows.one_hot, kept, gaussian, n - 1, (n + 1) / (n - 1))


def held_out_scores(scorer: MahalanobisScorer, rows: TrainingRows) -> Floats:
    """A refit on fewer rows gives larger distances, by a factor that the F distributions tell."""
    n, rank = scorer.gaussian.n, scorer.gaussian.rank
    if scorer.gaussian.wide or scorer.gaussian.steadied:
        return cross_fit(fit, scorer, rows)
    limit = FDistribution.of_new_row(n, rank).limit(0.01)

    def refit(part: TrainingRows) -> _Rescaled:
        refitted = fit(part)
        if refitted.gaussian.steadied:
            return _Rescaled(refitted, 1.0)
        return _Rescaled(refitted, limit / refitted.distribution().limit(0.01))

    if np.bincount(rows.folds).max() + rank + 4 <= rows.sample.n_rows:
        return cross_fit(refit, scorer, rows, halves=True, cheap=True)
    # Without a whole fold too few rows would be left, so leave out one at a time.
    own = scorer.score_rows(rows.sample)
    left_out = n * own / np.maximum(n - 1 - own, 1e-9)
    return left_out * limit / FDistribution.of_new_row(n - 1, rank).limit(0.01)


class _Rescaled(NamedTuple):
    scorer: MahalanobisScorer
    factor: float

    def score_rows(self, block: Block) -> Floats:
        return self.scorer.score_rows(block) * self.factor


def without_outliers(rows: TrainingRows) -> TrainingRows:
    """The sample less the rows that normal data would hardly hold, so that they can neither
    widen the limit nor hide a constant or an exact relation."""
    p = _robust_fit(rows)[1]
    # The robust fit needs over twice as many rows as columns.
    needed = np.sort(p)[-min(2 * rows.one_hot.n_numbers + 3, len(p))]
    return rows.only(rows.sample_index[p >= min(1e-3, 0.5 / len(p), needed)])


def _robust_fit(rows: TrainingRows) -> tuple[Mask, Floats, float]:
    x = rows.expanded if all_finite(rows.expanded) else rows.gaussian.filled(rows.expanded)[0]
    numbers = x[:, : rows.one_hot.n_numbers]
    numbers = np.take(numbers, robust.robust_columns(numbers), axis=1)
    return robust.reweighted(numbers, robust.tightest_half(numbers, rows.rng()))

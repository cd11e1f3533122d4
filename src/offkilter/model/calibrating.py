"""The stages that take a fitted scorer and its held-out scores to a model with p-values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.blank_rows import BlankRows, count_blanks
from offkilter.calibration.empirical import EmpiricalDistribution, SummedSurprisal
from offkilter.model.fitted import FittedModel, finite, raised
from offkilter.model.held_out import at_least_own, outlying_rows
from offkilter.model.scorer import Scorer
from offkilter.model.sources import TrainingSet
from offkilter.model.support import Support
from offkilter.model.training import TrainingRows
from offkilter.stats.distributions import Distribution


class HeldOut(NamedTuple):
    at: Ints  # the rows of the sample that have a score
    scores: Floats
    outlying: Ints  # among the scores; they have no say in the limit
    blank_rows: BlankRows | None

    @classmethod
    def of(cls, scores: Floats, rows: TrainingRows) -> HeldOut:
        """`scores` has an entry for each row of the sample, and NaN where it was not scored."""
        at = np.flatnonzero(~np.isnan(scores))
        scores, n_blanks = finite(scores[at]), count_blanks(rows.sample)[at]
        outlying = outlying_rows(scores)
        if blank_rows := BlankRows.fit(np.delete(scores, outlying), np.delete(n_blanks, outlying)):
            scores = blank_rows.levelled(scores, n_blanks)
        return cls(at, scores, outlying, blank_rows)


class Null(NamedTuple):
    """How new normal rows score, with the name and the account of the rule that says so."""

    distribution: Distribution
    rule: str
    note: str
    insisted: bool = False  # the user asked for it, whatever held-out rows show

    @classmethod
    def empirical(cls, held_out: Floats, alpha: float) -> Null:
        return cls(EmpiricalDistribution.of(held_out), "empirical", _note(len(held_out), alpha))


class Calibrated(NamedTuple):
    fitted: FittedModel
    null: Null
    held_out: HeldOut  # with final scores, and positions in the training table


def calibrate(
    training: TrainingSet,
    scorer: Scorer,
    held_out: HeldOut,
    fit_null: Callable[[Floats], Null],
    alpha: float,
) -> Calibrated:
    (schema, rows, _), (at, scores, outlying, blank_rows) = training, held_out
    support, surprisals = Support.fit(rows, scorer.scores_levels)
    surprisals = surprisals[at]
    usual = at_least_own(np.delete(scores, outlying), scorer, rows)
    null = fit_null(usual)
    raw = null.distribution
    if surprisals.any() and not null.insisted:
        sums = raw.surprisal(usual) + np.delete(surprisals, outlying)
        null = Null(SummedSurprisal.of(raw, sums), "empirical", _note(len(scores), alpha))
    reference = scorer.reference or rows.gaussian
    fitted = FittedModel(
        schema, rows.n_rows, scorer, support, reference, raw, null.distribution, blank_rows
    )
    at, scores = rows.held.positions(rows.sample_index[at]), raised(scores, surprisals, raw)
    return Calibrated(fitted, null, held_out._replace(at=at, scores=scores))


def _note(n: int, alpha: float) -> str:
    reach = "" if alpha * (n + 1) >= 1 else ", extended by a cautious model of their tail"
    return f"The limit comes from the scores of {n:,} held-out rows{reach}."

"""The stages that take a fitted scorer and its held-out scores to a model with p-values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.blank_rows import BlankRows, count_blanks
from offkilter.calibration.counts import scores_one_step_in
from offkilter.calibration.empirical import EmpiricalDistribution, SummedSurprisal
from offkilter.model.fitted import FittedModel, at_least, finite, raised, strongest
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
    plain: Floats  # the scores before `blank_rows` levelled them
    worth: float | None = None  # the independent rows that they are worth, if those are few

    @classmethod
    def of(cls, scores: Floats, scorer: Scorer, rows: TrainingRows) -> HeldOut:
        """`scores` has an entry for each row of the sample, and NaN where it was not scored."""
        at = np.flatnonzero(~np.isnan(scores))
        scores, n_blanks = finite(scores[at]), count_blanks(rows.sample)[at]
        if len(outlying := outlying_rows(scores)):
            lenient = scores_one_step_in(scores, rows.sample.take(at), outlying, scorer.score_rows)
            outlying = outlying[lenient > 2 * np.delete(scores, outlying).max() - np.median(scores)]
        blank_rows = BlankRows.fit(np.delete(scores, outlying), np.delete(n_blanks, outlying))
        levelled = scores if blank_rows is None else blank_rows.levelled(scores, n_blanks)
        return cls(at, levelled, outlying, blank_rows, scores)

    def beside_complete(self, complete: Floats, rows: TrainingRows) -> HeldOut:
        """`complete` are the scores of the same rows with their blanks filled in."""
        n_blanks, complete = count_blanks(rows.sample)[self.at], finite(complete[self.at])
        usual = np.delete(np.arange(len(complete)), self.outlying)
        if (
            blank_rows := BlankRows.beside(self.plain[usual], complete[usual], n_blanks[usual])
        ) is None:
            return self
        return self._replace(
            scores=blank_rows.levelled(self.plain, n_blanks), blank_rows=blank_rows
        )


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
    own: HeldOut,
    fit_null: Callable[[Floats], Null],
    alpha: float,
    breaches: Floats,
) -> Calibrated:
    """`held_out` stand for new rows, and set the limit. `own` judge the training rows.
    `breaches` are the held-out surprisals of the rules that the sample's rows break."""
    (schema, rows, _), (at, scores, outlying, blank_rows, _, worth) = training, held_out
    support, every_surprisal = Support.fit(rows, scorer.scores_levels)
    surprisals = every_surprisal[at]
    usual = at_least_own(np.delete(scores, outlying), scorer, rows)
    null = fit_null(usual)
    raw = null.distribution
    if (surprisals.any() or breaches.any()) and not null.insisted:
        sums = raw.surprisal(usual) + np.delete(surprisals, outlying)
        sums = strongest(sums, np.delete(breaches[at], outlying))
        null = Null(SummedSurprisal.of(raw, sums), "empirical", _note(len(scores), alpha))
    reference = scorer.reference or rows.gaussian
    fitted = FittedModel(
        schema, rows.n_rows, scorer, support, reference, raw, null.distribution, blank_rows
    )
    if worth is not None and null.rule == "empirical":
        null = null._replace(note=null.note + _widening_note(worth))
    at = rows.held.positions(rows.sample_index[own.at])
    scores = at_least(raised(own.scores, every_surprisal[own.at], raw), breaches[own.at], raw)
    return Calibrated(fitted, null, own._replace(at=at, scores=scores))


def _widening_note(worth: float) -> str:
    return (
        f" It was widened, because neighbouring rows or lots are so alike that in some respects "
        f"they are worth only about {worth:.0f} independent rows. Rows from more lots or a longer "
        "time would narrow it."
    )


def _note(n: int, alpha: float) -> str:
    reach = "" if alpha * (n + 1) >= 1 else ", extended by a cautious model of their tail"
    return f"The limit comes from the scores of {n:,} held-out rows{reach}."

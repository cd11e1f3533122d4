"""Putting several members' scores on one scale, and keeping the strongest."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.auto.conditional import Conditional
from offkilter.model.fitted import finite
from offkilter.model.scorer import Scorer
from offkilter.preprocessing.imputation import Imputation
from offkilter.preprocessing.transform import Preprocessing
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.rows import Block

# About the evidence at which a leader passes a limit of 1%.
_ALARMING = 1.5
# The score of a cell that lies so many standard deviations past its column's range.
_CEILING, _FAR_STEP = 5.5, 2.75
_PER_DEVIATION = 3.0
_PLAIN_ERROR, _GROSS = 3.5, 6.0  # standard deviations


class Member(Stored, tag="member"):
    """A leader ranks all rows. A guard is heard only beyond nearly all its held-out scores.
    An absolute member's score is in standard deviations, and needs no held-out scale.
    An extra's evidence is added to the strongest of the others', and so is a minor's, which
    orders ordinary rows but never lifts one to an alarm."""

    scorer: Scorer
    role: Literal["leader", "guard", "absolute", "extra", "minor"]
    handicap: float = 0.0  # taken off its evidence
    rarity: float = 0.0  # the share of its evidence that comes from rare levels instead
    least_spread: float = 0.01  # of held-out scores, which may all be equal
    weight: float = 1.0

    @property
    def predicts(self) -> bool:
        return isinstance(getattr(self.scorer, "model", None), Conditional)

    def for_later_rows(self, held_out: Floats) -> Member:
        """A wandering process leaves its path and its range, but keeps its relations. So
        prediction gets an equal say, and the range counts from where later rows may reach."""
        if self.role == "absolute":
            return replace(self, handicap=_PER_DEVIATION * float(np.quantile(held_out, 0.995)))
        return replace(self, role="leader") if self.predicts else self


class Members(Stored, tag="members"):
    """Fitted to the same rows. If there are categories, the last is `Rarity`."""

    preprocessing: Preprocessing
    members: tuple[Member, ...]

    def score_rows(self, block: Block) -> Floats:
        """Rows x members."""
        return np.array([member.scorer.score_rows(block) for member in self.members]).T


class Ensemble(Scorer, tag="ensemble"):
    """A member's evidence is 0 at its held-out median, and 1 at the mean of the top tenth."""

    panel: Members
    held_out: Floats  # rows x members
    stray_share: float  # of training rows, which may be abnormal themselves
    # A leader's evidence at the edge of its held-out scores is drawn in to this, so that a long
    # tail, as of rare levels, does not drown out the other members.
    highest_edge: float | None = None

    scores_levels: ClassVar[bool] = True

    @property
    def reference(self) -> Gaussian | None:
        return self.panel.preprocessing.step(Imputation).gaussian

    @property
    def chunk_rows(self) -> int:
        return 1536

    @property
    def rows_for_one_thread(self) -> int:
        return 64 if len(self.held_out) >= 4000 else self.chunk_rows

    @property
    def ceiling(self) -> float:
        return _CEILING if any(m.role == "absolute" for m in self.panel.members) else np.inf

    def score_rows(self, block: Block) -> Floats:
        return self.strongest(self.panel.score_rows(block))

    def blame_rows(self, block: Block) -> Floats | None:
        """The prediction errors, for rows where they are plain and the strongest evidence, or
        where a number is gross. Among numbers alone, else the way to the nearest rows.

        Blanking is slow, and a poor judge: among many columns, several cells lower the score alike.
        """
        members = self.panel.members
        at = next((at for at, member in enumerate(members) if member.predicts), None)
        if at is None:
            return None
        errors, gaussian = members[at].scorer.blame_rows(block), self.reference
        assert errors is not None and gaussian is not None
        width = block.numbers.shape[1]
        alone = np.zeros(errors.shape)
        alone[:, :width] = ((block.numbers - gaussian.mean[:width]) / gaussian.scale[:width]) ** 2
        alone[:, :width] *= gaussian.moves[:width]
        blame = np.fmax(errors, alone)
        if not len(rest := np.flatnonzero(~(alone > _GROSS**2).any(axis=1))):
            return blame
        scores = self.panel.score_rows(block.take(rest))
        strongest = self._evidence(scores)[:, : at + 1].argmax(axis=1)
        is_plain = (scores[:, at] > _PLAIN_ERROR) & (self._evidence(scores).argmax(axis=1) == at)
        blame[rest] = np.where(is_plain[:, None], errors[rest], np.nan)
        for k in range(0 if block.codes.size else at + 1):
            if len(own := rest[~is_plain & (strongest == k)]):
                found = members[k].scorer.blame_rows(block.take(own))
                blame[own] = np.nan if found is None else found
        return blame

    def _evidence(self, scores: Floats) -> Floats:
        centre, spread = self._terms[:2]
        return finite((scores - centre) / spread)

    def strongest(self, scores: Floats) -> Floats:
        rarity, weight, handicap, is_extra, is_minor, edge = self._terms[2:]
        evidence = self._evidence(scores)
        if self.highest_edge is not None:
            excess = 1 - (self.highest_edge - 1) / (edge - 1)
            evidence = evidence - excess.clip(0) * (evidence.clip(1, edge) - 1)
        heard = weight * (evidence + rarity * (evidence[:, -1:] - evidence)) - handicap
        scores = heard[:, ~(is_extra | is_minor)].max(axis=1) + heard[:, is_extra].sum(axis=1)
        if not is_minor.any():
            return scores
        room = (_ALARMING - scores).clip(1e-12)
        return scores - room * np.expm1(-heard[:, is_minor].clip(0).sum(axis=1) / room)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, ...]:
        members = self.panel.members
        roles = np.array([member.role for member in members])
        handicap, rarity, least, given = np.array(
            [(m.handicap, m.rarity, m.least_spread, m.weight) for m in members]
        ).T
        ordered, n = np.sort(self.held_out, axis=0), len(self.held_out)
        centre, edge = ordered[n // 2], ordered[-2 - int(self.stray_share * n)]
        # Capped, so that a few outlying training rows do not silence a member.
        top = np.minimum(ordered[-max(2, n // 10) :], np.minimum(edge, ordered[-2 - n // 100]))
        spread = np.maximum(top.mean(axis=0) - centre, least)
        # A guard climbs from minus alarming at its median to alarming at the edge of its scores,
        # which lies at evidence 2 if they are normal, and further out if their tail is long.
        guards = roles == "guard"
        weight = np.where(guards, 2 * _ALARMING / np.maximum((edge - centre) / spread, 2), given)
        absolute = roles == "absolute"
        centre[absolute], spread[absolute], weight[absolute] = 0, 1, _PER_DEVIATION
        handicap = (
            handicap + guards * _ALARMING + absolute * (_PER_DEVIATION * _FAR_STEP - _CEILING)
        )
        return (
            centre,
            spread,
            rarity,
            weight,
            handicap,
            roles == "extra",
            roles == "minor",
            np.where(roles == "leader", (edge - centre) / spread, 0).clip(1 + 1e-9),
        )

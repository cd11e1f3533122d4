"""The default detector: a few complementary members, each judged against held-out rows."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import ClassVar

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.calibration.folds import N_FOLDS
from offkilter.detectors.auto.conditional import Conditional
from offkilter.detectors.auto.ensemble import Ensemble, Member, Members
from offkilter.detectors.auto.extent import Extent
from offkilter.detectors.auto.level_distance import LevelDistance
from offkilter.detectors.auto.level_evidence import Avoidance, Moves, Rarity
from offkilter.detectors.auto.new_values import ValueSurprisals
from offkilter.detectors.auto.tails import Tails
from offkilter.detectors.auto.views import LocalDistance, LocalWhitening, NormalScores
from offkilter.detectors.base import Detector
from offkilter.detectors.knn import NearestRows
from offkilter.model.features import fit_features
from offkilter.model.fitted import finite
from offkilter.model.held_out import cross_fit
from offkilter.model.pipeline import Pipeline
from offkilter.model.training import TrainingRows
from offkilter.native import columns, threads
from offkilter.preprocessing.scaling import Scaling
from offkilter.preprocessing.transform import Preprocessing
from offkilter.screening.bulk import landmarks
from offkilter.stats.values import count_values
from offkilter.tables.rows import Block

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2000, 8000, 1_000_000
# With this many rows a fold hardly changes the views, and refitting them would triple the time.
_ROWS_TO_SHARE_VIEWS = 5000
_N_VIEWS = 2
_MOST_VALUES_OF_A_FLAG = 3
_LONGEST_FLAG_STEP = 4.0  # standard deviations of a measurement
_RARITY_IF_ALL_LEVELS = 0.75
_HIGHEST_EDGE_AMONG_LEVELS = 2.0
_NEW_VALUE_SPREAD = 2.5  # a value that is new in one row of 250 adds 1 to the score


class Auto(Detector):
    """The method to use unless you have a reason to choose another. It needs no tuning.

    It asks whether a row lies far from its neighbours, whether a number disagrees with the rest
    of its row, and whether its levels are rare or never go together. It also looks for groups
    that have their own normal, and for rules on dates, sums, signs and codes. The score is the
    strongest of that evidence: about 0 for a typical row, and 1 to 2 at the edge of normal.

    It learns from a sample of at most 8,000 rows, and the model holds them.

    Parameters
    ----------
    time : as for every detector, but by default a table with evenly spaced times is a log.
    wary : expect abnormal rows in the training table, as `scan` does.

    Example
    -------
    >>> ok.Auto().fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    time: str | int | None = "auto"
    wary: bool = False

    _holds_rows: ClassVar[bool] = True
    _decimals_lost: ClassVar[int] = 1
    _searches: ClassVar[bool] = True

    def _fit_scorer(self, rows: TrainingRows) -> Ensemble:
        panel = self._fit_members(rows)
        held_out, strays = self._held_out_members(panel, rows), 0.02 if self.wary else 0.002
        return Ensemble(
            panel, held_out, strays, _HIGHEST_EDGE_AMONG_LEVELS if rows.n_levels else None
        )

    def _held_out_scores(self, scorer: Ensemble, rows: TrainingRows) -> Floats:
        return scorer.strongest(
            self._as_altered(scorer, rows) if rows.is_altered else scorer.held_out
        )

    def _for_later_rows(self, scorer: Ensemble, rows: TrainingRows) -> tuple[Ensemble, Floats]:
        held_out = self._as_altered(scorer, rows)
        members = tuple(map(Member.for_later_rows, scorer.panel.members, held_out.T, strict=True))
        scorer = replace(scorer, panel=replace(scorer.panel, members=members), held_out=held_out)
        return scorer, scorer.strongest(scorer.held_out)

    def _as_altered(self, scorer: Ensemble, rows: TrainingRows) -> Floats:
        """Made-up numbers are all new values, which says nothing of real ones."""
        is_extra = [
            isinstance(member.scorer, ValueSurprisals | Moves) for member in scorer.panel.members
        ]
        return np.where(is_extra, scorer.held_out, self._held_out_members(scorer.panel, rows))

    def _held_out_members(self, panel: Members, rows: TrainingRows) -> Floats:
        width = len(panel.preprocessing.step(Scaling).kept)
        if rows.sample.n_rows < max(_ROWS_TO_SHARE_VIEWS, 25 * width):
            return cross_fit(self._fit_members, panel, rows, shape=(len(panel.members),))
        others = replace(panel, members=panel.members[_N_VIEWS:])
        refit = partial(self._fit_members, near=False)
        rest = cross_fit(refit, others, rows, shape=(len(others.members),))
        return np.hstack([_held_out_distances(panel, rows), rest])

    def _fit_members(self, rows: TrainingRows, near: bool = True) -> Members:
        """Without `near`, the members that search for neighbours are left out."""
        features = fit_features(rows, scale=True, centre=True, lend_rows=True)
        block = rows.block(_most_rows(features))
        n_values = count_values(block.numbers)
        features = _with_capped_flags(features, block.numbers, n_values == 2)
        x, kept = features.apply(block).numbers, features.step(Scaling).kept
        n_numbers = int(np.count_nonzero(kept < rows.one_hot.n_numbers))
        n_categories = sum(n_levels > 1 for n_levels in rows.n_levels)
        n_columns = n_numbers + n_categories
        # Among levels and flags, distances take only a few values, and their ratios are noise.
        locality = 0.5 * np.count_nonzero(n_values > _MOST_VALUES_OF_A_FLAG) / n_columns
        rarity = _RARITY_IF_ALL_LEVELS * n_categories / n_columns
        members = _neighbours(features, x, n_numbers, float(locality), rarity) if near else []
        if self.wary:
            # Abnormal rows vouch for their close neighbours, but not for a quarter of the table.
            members = [replace(member, role="guard", rarity=0.0) for member in members]
            remoteness = NearestRows(*landmarks(x, rows.rng()), "mean")
            members.append(Member(Pipeline(features, remoteness), "leader", rarity=rarity))
        numbers, codes = rows.sample
        if numbers.size:
            members.append(Member(Pipeline(features, Conditional.fit(x, n_numbers)), "guard"))
            # Its sudden rise would make the end of a long tail look like a group of faults.
            if not self.wary:
                members.append(Member(Extent.fit(numbers, features.step(Scaling)), "absolute"))
            new, rare = ValueSurprisals.fit(numbers)
            members.append(Member(new, "extra", least_spread=_NEW_VALUE_SPREAD))
            members.append(Member(rare, "minor", least_spread=0.3, weight=0.2))
            if numbers.shape[1] > 1:
                tails = Pipeline(features, Tails.fit(x[:, :n_numbers]))
                members.append(Member(tails, "minor", least_spread=0.3, weight=0.3))
            members.append(Member(Moves.fit(numbers, kept), "extra", least_spread=0.5))
        if n_categories > 1:
            members.append(Member(LevelDistance.fit(features, block, x, rows.n_levels), "leader"))
            members.append(Member(Avoidance.fit(codes, rows.n_levels), "guard", least_spread=1))
        if n_categories:
            members.append(Member(Rarity.fit(codes, rows.n_levels), "guard", least_spread=1))
        return Members(features, tuple(members))


def _most_rows(features: Preprocessing) -> int:
    return min(max(_MOST_CELLS // len(features.step(Scaling).kept), _FEWEST_ROWS), _MOST_ROWS)


def _held_out_distances(panel: Members, rows: TrainingRows) -> Floats:
    """The full fit's views, searching only the rows outside each fold."""
    fold_of_point = rows.folds_at(rows.index(_most_rows(panel.preprocessing)))
    scores = np.empty((rows.sample.n_rows, _N_VIEWS))

    @np.errstate(all="ignore")
    def scored(view: int, kept: Mask, block: Block) -> Floats:
        scorer = panel.members[view].scorer
        assert isinstance(scorer, Pipeline)
        return finite(replace(scorer, model=scorer.model.among(kept)).score_rows(block))

    def hold_out(task: tuple[int, int]) -> None:
        (fold, view), inside = task, rows.folds == task[0]
        scores[inside, view] = scored(view, fold_of_point != fold, rows.held_out.take(inside))

    def thinning(view: int) -> float:
        """How much further away high scorers' neighbours lie when a random fifth are gone."""
        top = np.argsort(scores[:, view])[-len(scores) // 20 :]
        probes, lots = rows.held_out.take(top), rows.rng().random(len(fold_of_point))
        fewer, every = (scored(view, lots < share, probes) for share in (1 - 1 / N_FOLDS, 1))
        return float(np.median((fewer + 1e-12) / (every + 1e-12)).clip(1, 2))

    threads.spread(hold_out, list(product(range(N_FOLDS), range(_N_VIEWS))), "Setting the limit")
    return scores / threads.spread(thinning, range(_N_VIEWS))


def _with_capped_flags(features: Preprocessing, numbers: Floats, is_flag: Mask) -> Preprocessing:
    """Standardised, a flag that is seldom set would outweigh a gross fault in a measurement."""
    low, high, _ = columns.ranges(numbers)
    scaling = features.step(Scaling)
    most = np.full(scaling.width, np.inf)
    most[: len(is_flag)][is_flag] = _LONGEST_FLAG_STEP / (high - low)[is_flag]
    factor = np.minimum(scaling.factor, most[scaling.kept])
    return features.replacing(replace(scaling, factor=factor))


def _neighbours(
    features: Preprocessing, x: Floats, n_numbers: int, locality: float, rarity: float
) -> list[Member]:
    normalised, own = LocalDistance.fit(NormalScores.fit(x[:, :n_numbers]), x, locality)
    whitened, _ = LocalDistance.fit(LocalWhitening.fit(x, own.indices[:, :5]), x, locality)
    return [
        Member(Pipeline(features, model), "leader", rarity=rarity)
        for model in (normalised, whitened)
    ]

"""The base of methods that work on a plain matrix of numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.base import Detector
from offkilter.model.features import Features
from offkilter.model.scorer import Scale, Scorer
from offkilter.model.training import TrainingRows
from offkilter.native.matrices import all_finite, rows_with_blanks
from offkilter.tables.rows import Block


class Model(Scale):
    """A model of complete rows of features: C-ordered float64, which it must not write to."""

    chunk_rows: ClassVar[int] = 8192

    def score(self, x: Floats) -> Floats:
        raise NotImplementedError

    def blame(self, x: Floats) -> Floats | None:
        """Rows x features. None leaves it to the fall in score when a cell is blanked."""
        return None


@dataclass(frozen=True)
class Training:
    """The training rows as features."""

    rows: TrainingRows
    features: Features

    def matrix(self, max_rows: int | None = None) -> Floats:
        """Every row, or a uniform sample in table order. It may be the caller's own array."""
        return self.features.transform(self.rows.block(max_rows))

    def folds(self, max_rows: int | None = None) -> Ints:
        """The fold of each row of `matrix(max_rows)`."""
        return self.rows.folds_at(self.rows.index(max_rows))

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """Each feature's least and greatest value over every row."""
        low, high = self.rows.ranges
        slots = np.zeros(self.rows.one_hot.starts[-1] - len(low))
        low, high = self.features.scaled(np.array([[*low, *slots], [*high, *(slots + 1)]]))
        return low, high


class FeatureScorer(Scorer):
    """Scores a row with blanks by its more normal completion: the conditional mean, which
    follows correlations, or a donor's values, which stay out of the gaps between clusters."""

    features: Features
    model: Model

    @property
    def chunk_rows(self) -> int:
        return self.model.chunk_rows

    def score(self, block: Block) -> Floats:
        x = self.features.one_hot.expand(block)
        if block.is_plain() or all_finite(x):
            return self.model.score(self.features.scaled(x))
        return self._completed(x)[1]

    def blame(self, block: Block) -> Floats | None:
        if type(self.model).blame is Model.blame:
            return None
        blame = self.model.blame(self.completed(block))
        return None if blame is None else self.features.by_column(blame)

    def completed(self, block: Block) -> Floats:
        """The features that `score` scores."""
        x = self.features.one_hot.expand(block)
        return self.features.scaled(x) if all_finite(x) else self._completed(x)[0]

    def to_statistic(self, scores: Floats) -> Floats:
        return self.model.to_statistic(scores)

    def from_statistic(self, statistics: Floats) -> Floats:
        return self.model.from_statistic(statistics)

    def _completed(self, x: Floats) -> tuple[Floats, Floats]:
        gaps = rows_with_blanks(x)
        both = np.concatenate([x, self.features.borrowed(x[gaps])])
        both[gaps] = self.features.expected(x[gaps])
        both = self.features.scaled(both)
        scores, n = self.model.score(both), len(x)
        better = np.flatnonzero(scores[n:] < scores[gaps])
        both[gaps[better]], scores[gaps[better]] = both[n + better], scores[n + better]
        return both[:n], scores[:n]


class NumericDetector(Detector):
    """A method supplies `_fit_model`, and inherits scaling, one-hot levels and blanks.

    Columns are standardised if the method has a `scale` parameter and it is true.
    """

    def _fit_model(self, training: Training) -> Model:
        raise NotImplementedError

    def _fit_features(self, rows: TrainingRows) -> Features:
        scale = bool(getattr(self, "scale", False))
        return Features.fit(rows, scale=scale, centre=scale, lend_rows=self._holds_rows)

    def _fit_scorer(self, rows: TrainingRows) -> FeatureScorer:
        features = self._fit_features(rows)
        return FeatureScorer(features, self._fit_model(Training(rows, features)))

    @property
    def _model(self) -> Any:
        return self._scorer.model

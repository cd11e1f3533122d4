"""The base of methods that work on a plain matrix of numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.base import Detector
from offkilter.model.features import fit_features
from offkilter.model.pipeline import Pipeline
from offkilter.model.scorer import Scorer
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.scaling import Scaling
from offkilter.preprocessing.transform import Preprocessing
from offkilter.tables.rows import Block


class Model(Scorer):
    """A model of complete rows of features: C-ordered float64, which it must not write to."""

    def score(self, x: Floats) -> Floats:
        raise NotImplementedError

    def blame(self, x: Floats) -> Floats | None:
        """Rows x features. None leaves it to the fall in score when a cell is blanked."""
        return None

    def score_rows(self, block: Block) -> Floats:
        return self.score(block.numbers)

    def blame_rows(self, block: Block) -> Floats | None:
        return self.blame(block.numbers)


@dataclass(frozen=True)
class Training:
    """The training rows as features."""

    rows: TrainingRows
    preprocessing: Preprocessing

    def matrix(self, max_rows: int | None = None) -> Floats:
        """Every row, or a uniform sample in table order. It may be the caller's own array."""
        return self.preprocessing.apply(self.rows.block(max_rows)).numbers

    def folds(self, max_rows: int | None = None) -> Ints:
        """The fold of each row of `matrix(max_rows)`."""
        return self.rows.folds_at(self.rows.index(max_rows))

    @property
    def scaling(self) -> Scaling:
        return self.preprocessing.step(Scaling)

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """Each feature's least and greatest value over every row."""
        low, high = self.rows.ranges
        slots = np.zeros(self.scaling.width - len(low))
        low, high = self.scaling.scaled(np.array([[*low, *slots], [*high, *(slots + 1)]]))
        return low, high


class NumericDetector(Detector):
    """A method supplies `_fit_model`, and inherits scaling, one-hot levels and blanks.

    Columns are standardised if the method has a `scale` parameter and it is true.
    """

    def _fit_model(self, training: Training) -> Model:
        raise NotImplementedError

    def _fit_preprocessing(self, rows: TrainingRows) -> Preprocessing:
        scale = bool(getattr(self, "scale", False))
        return fit_features(rows, scale=scale, centre=scale, lend_rows=self._holds_rows)

    def _fit_scorer(self, rows: TrainingRows) -> Pipeline[Model]:
        preprocessing = self._fit_preprocessing(rows)
        return Pipeline(preprocessing, self._fit_model(Training(rows, preprocessing)))

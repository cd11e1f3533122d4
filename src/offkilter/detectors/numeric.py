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
    """A model of complete rows of features: C-ordered float64, which it must not write to.

    A subclass declares what it has learnt as annotated attributes, and supplies `score`.

    Example
    -------
    >>> from offkilter.detectors.numeric import Model
    >>> class Box(Model):
    ...     centre: np.ndarray
    ...     def score(self, x):
    ...         return abs(x - self.centre).max(axis=1)
    >>> Box(np.zeros(2)).score(np.array([[1.0, -3.0]])).tolist()
    [3.0]
    """

    def score(self, x: Floats) -> Floats:
        """A score for each row, from that row alone. Larger is more abnormal, without bound.

        Parameters
        ----------
        x : rows x features.

        Example
        -------
        >>> from offkilter.detectors.numeric import Model
        >>> class Length(Model):
        ...     def score(self, x):
        ...         return np.linalg.norm(x, axis=1)
        >>> Length().score(np.array([[3.0, 4.0]])).tolist()
        [5.0]
        """
        raise NotImplementedError

    def blame(self, x: Floats) -> Floats | None:
        """Each feature's part in each score. None leaves it to the fall when a cell is blanked.

        Parameters
        ----------
        x : rows x features.

        Example
        -------
        >>> from offkilter.detectors.numeric import Model
        >>> class Squares(Model):
        ...     def blame(self, x):
        ...         return x**2
        >>> Squares().blame(np.array([[3.0, 4.0]])).tolist()
        [[9.0, 16.0]]
        """
        return None

    def score_rows(self, block: Block) -> Floats:
        return self.score(block.numbers)

    def blame_rows(self, block: Block) -> Floats | None:
        return self.blame(block.numbers)


@dataclass(frozen=True)
class Training:
    """The training rows as features, which `NumericDetector` hands to `_fit_model`.

    Attributes
    ----------
    rows : the rows before preprocessing, with `n_rows` and the `seed` to draw from.
    preprocessing : the fitted steps that turn rows into features.

    Example
    -------
    >>> from offkilter.detectors.numeric import Training
    >>> def fit_centre(training: Training) -> np.ndarray:
    ...     return np.median(training.matrix(max_rows=20_000), axis=0)
    """

    rows: TrainingRows
    preprocessing: Preprocessing

    def matrix(self, max_rows: int | None = None) -> Floats:
        """Every row, or a uniform sample in table order. It may be the caller's own array.

        Parameters
        ----------
        max_rows : the size of the sample; every row by default.

        Example
        -------
        >>> def fit_centre(training):
        ...     return training.matrix(max_rows=20_000).mean(axis=0)
        """
        return self.preprocessing.apply(self.rows.block(max_rows)).numbers

    def folds(self, max_rows: int | None = None) -> Ints:
        """The fold of each row of `matrix(max_rows)`.

        Parameters
        ----------
        max_rows : as in `matrix`.

        Example
        -------
        >>> def without_fold(training, fold):
        ...     return training.matrix(5000)[training.folds(5000) != fold]
        """
        return self.rows.folds_at(self.rows.index(max_rows))

    @property
    def scaling(self) -> Scaling:
        """The step that centres and scales the columns, and drops the constant ones."""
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

    Example
    -------
    >>> from offkilter.detectors.numeric import Model, NumericDetector
    >>> class Box(Model):
    ...     centre: np.ndarray
    ...     def score(self, x):
    ...         return abs(x - self.centre).max(axis=1)
    >>> class FurthestCell(NumericDetector):
    ...     scale: bool = True
    ...     def _fit_model(self, training):
    ...         return Box(np.median(training.matrix(), axis=0))
    >>> FurthestCell().fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    def _fit_model(self, training: Training) -> Model:
        raise NotImplementedError

    def _fit_preprocessing(self, rows: TrainingRows) -> Preprocessing:
        scale = bool(getattr(self, "scale", False))
        return fit_features(rows, scale=scale, centre=scale, lend_rows=self._holds_rows)

    def _fit_scorer(self, rows: TrainingRows) -> Pipeline[Model]:
        preprocessing = self._fit_preprocessing(rows)
        return Pipeline(preprocessing, self._fit_model(Training(rows, preprocessing)))

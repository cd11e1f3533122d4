"""Any scikit-learn or PyOD detector, with our columns, limits and reasons."""

from dataclasses import field
from typing import Any

import numpy as np
from sklearn.base import clone

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.errors import OffkilterError


class ForeignModel(Model):
    estimator: Any

    def score(self, x: Floats) -> Floats:
        # Many estimators cast to float32 and refuse what overflows.
        x = np.clip(x, -1e30, 1e30)
        if _is_pyod(self.estimator):
            return np.asarray(self.estimator.decision_function(x), float).reshape(-1)
        method = getattr(self.estimator, "score_samples", None) or self.estimator.decision_function
        return -np.asarray(method(x), float).reshape(-1)


class Wrapped(NumericDetector):
    """Runs another library's detector on encoded, complete rows, and sets its limit on held-out
    scores, which costs five more fits. It can be pickled, but not saved as a model file.

    Parameters
    ----------
    estimator : an unfitted PyOD detector, or a scikit-learn one with `score_samples` or
        `decision_function`. It is cloned, and gets our seed if it has none.
    scale : standardise the columns first.

    Example
    -------
    >>> from sklearn.neighbors import LocalOutlierFactor
    >>> ok.Wrapped(LocalOutlierFactor()).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    estimator: Any = field(kw_only=False)
    scale: bool = True

    def _check_own_parameters(self) -> None:
        is_instance = hasattr(self.estimator, "get_params") and not isinstance(self.estimator, type)
        estimator = self._fresh(0) if is_instance else None
        if not any(hasattr(estimator, name) for name in ("score_samples", "decision_function")):
            raise OffkilterError(
                f"{self.estimator!r} cannot score new rows. Wrap a PyOD detector, or a "
                "scikit-learn one that has score_samples or decision_function."
            )

    def _fresh(self, seed: int) -> Any:
        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: seed})
            if name.rpartition("__")[2] == "novelty":  # without it, LOF scores no new rows
                estimator.set_params(**{name: True})
        return estimator

    def _fit_model(self, training: Training) -> ForeignModel:
        estimator = self._fresh(training.rows.seed)
        try:
            estimator.fit(training.matrix().copy())
        except ValueError as error:
            raise OffkilterError(f"{type(estimator).__name__} could not fit: {error}") from error
        return ForeignModel(estimator)

    @property
    def estimator_(self) -> Any:
        """The fitted clone of `estimator`."""
        return self._model.estimator


def _is_pyod(estimator: Any) -> bool:
    """In PyOD a larger score is more abnormal; in scikit-learn, more normal."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return any(kind.__module__.startswith("pyod.") for kind in type(last).__mro__)

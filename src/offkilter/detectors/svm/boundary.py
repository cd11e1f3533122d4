"""What the one-class SVM and SVDD share: parameters, the fit, and held-out scores."""

from typing import Any, ClassVar

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.numeric import NumericDetector, Training
from offkilter.detectors.parameters import is_number, require, require_choice, require_count
from offkilter.detectors.svm.boundary_models import Boundary, boundary_from
from offkilter.detectors.svm.dual import Dual
from offkilter.detectors.svm.kernel_functions import KERNELS, Kernel
from offkilter.model.pipeline import Pipeline
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.preprocessing.scaling import Scaling

# With more rows, leaving out a fold hardly moves the scaling, so refits start from the full fit.
_MOST_ROWS_REFITTED_COLD = 2000
_MOST_HELD_OUT_SCORES = 8000
_MOST_DEGREE = 20


class BoundaryDetector(NumericDetector):
    """A boundary around most training rows, in the feature space of a kernel."""

    nu: float = 0.2
    kernel: str = "rbf"
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 0.0
    scale: bool = True

    _limit_names: ClassVar[tuple[str, ...]] = ("auto", "empirical", "boundary")
    _holds_rows: ClassVar[bool] = True
    _sphere: ClassVar[bool]

    def _check_own_parameters(self) -> None:
        require("nu", self.nu, is_number(self.nu) and 0 < self.nu <= 1, "above 0 and at most 1")
        require_choice("kernel", self.kernel, KERNELS)
        gamma: Any = self.gamma
        holds = gamma > 0 if is_number(gamma) else gamma in (None, "scale", "auto")
        require("gamma", gamma, holds, "a positive number, None, 'scale' or 'auto'")
        require_count("degree", self.degree)
        require("degree", self.degree, self.degree <= _MOST_DEGREE, f"at most {_MOST_DEGREE}")
        require("coef0", self.coef0, is_number(self.coef0), "a number")

    def _named_threshold(self, name: str) -> float | None:
        return 0.0 if name == "boundary" else None

    def _fit_model(self, training: Training) -> Boundary:
        x = training.matrix()
        dual = Dual(self._kernel_for(x), x, float(self.nu), self._sphere)
        solution = dual.solve()
        model = boundary_from(dual.kernel, x, solution, self._sphere)
        if len(x) > _MOST_ROWS_REFITTED_COLD:
            vars(model)["solved"] = dual, solution  # no field: `_held_out_scores` takes it away
        return model

    def _held_out_scores(self, scorer: Pipeline, rows: TrainingRows) -> Floats:
        if "solved" not in vars(scorer.model):
            return super()._held_out_scores(scorer, rows)
        dual, solution = vars(scorer.model).pop("solved")
        held_out, every_fold = rows.held_out, rows.folds_at(rows.index())
        scores = np.full(held_out.n_rows, np.nan)
        scored = rows.rng().permutation(len(scores)) < _MOST_HELD_OUT_SCORES

        @np.errstate(all="ignore")
        def refit(fold: int) -> None:
            x, refitted = dual.refit_without(solution, every_fold == fold)
            model = boundary_from(dual.kernel, x, refitted, self._sphere)
            inside = scored & (rows.folds == fold)
            scores[inside] = Pipeline(scorer.preprocessing, model).score_rows(held_out.take(inside))

        threads.spread(refit, range(rows.folds.max() + 1), "Setting the limit")
        return scores

    def _kernel_for(self, x: Floats) -> Kernel:
        origin = np.zeros(x.shape[1])
        # Where moving the origin changes nothing, an origin among the rows keeps precision.
        if self.kernel == "rbf" or (self.kernel == "linear" and self._sphere):
            sample = np.sort(x[:: len(x) // 32 + 1], axis=0)
            origin = sample[len(sample) // 2].copy()
        if self.kernel == "linear":
            return Kernel("linear", 1.0, 1, 0.0, origin)
        degree = int(self.degree) if self.kernel == "poly" else 1
        return Kernel(self.kernel, self._gamma_for(x, origin), degree, float(self.coef0), origin)

    def _gamma_for(self, x: Floats, origin: Floats) -> float:
        if self.gamma == "auto":
            return 1 / x.shape[1]
        if self.gamma == "scale":
            return float(1 / (x.shape[1] * x.var()))
        if self.gamma is not None:
            return float(self.gamma)
        moved = x - origin
        mean_square = np.vdot(moved, moved) / len(x)
        if self.kernel == "poly":
            return float(1 / mean_square)
        if self.kernel == "sigmoid":  # normal rows must stay well short of tanh's plateau
            return float(0.01 / mean_square)
        mean = np.ones(len(x)) @ moved / len(x)
        return float(2 / (mean_square - mean @ mean))

    @property
    def gamma_(self) -> float:
        return self._model.kernel.gamma

    @property
    def support_(self) -> Ints:
        usable, positions = self._fitted_table().usable, self._model.positions
        return positions if usable is None else usable[positions]

    @property
    def support_vectors_(self) -> Floats:
        return self._unscaled(self._model.vectors)

    @property
    def dual_coef_(self) -> Floats:
        return self._model.weights

    def _unscaled(self, x: Floats) -> Floats:
        scaling = self._scorer.preprocessing.step(Scaling)
        return x / scaling.factor + scaling.centre

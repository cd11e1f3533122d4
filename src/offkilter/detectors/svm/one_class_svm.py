"""The one-class support vector machine."""

from typing import ClassVar

from offkilter.detectors.svm.boundary import BoundaryDetector
from offkilter.model.features import fit_features
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.transform import Preprocessing


class OneClassSVM(BoundaryDetector):
    """Parts most training rows from the origin of a kernel's feature space by a plane.

    The score is rho - f(x), where f(x) = sum alpha_i k(x_i, x) and the alphas sum to 1
    (Schoelkopf et al. 2001). With the RBF kernel the boundary follows clusters and curved shapes,
    and every far row is flagged. The other kernels see only rows on the origin's side of the
    data; `SVDD` sees every direction with the linear and polynomial kernels too.

    Parameters
    ----------
    nu : the most training rows outside the boundary, and the fewest support vectors, as a share.
    kernel : "rbf", "linear", "poly" or "sigmoid".
    gamma : by default it follows the spread of the rows. "scale" and "auto" mean what they do
        in scikit-learn.
    degree, coef0 : the kernels are (gamma x.y + coef0)^degree and tanh(gamma x.y + coef0).
    scale : standardise the columns first. Odd kernels need the origin, and are not centred.
    limit : "boundary" flags every row outside the boundary, whatever `alpha` is.

    Attributes
    ----------
    rho_, gamma_ : the plane's offset, and the gamma that was used.
    support_, support_vectors_, dual_coef_ : the support vectors' row numbers, values and alphas.

    Example
    -------
    >>> ok.OneClassSVM(nu=0.1).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    _sphere: ClassVar[bool] = False

    def _fit_preprocessing(self, rows: TrainingRows) -> Preprocessing:
        # No plane parts centred rows from the origin when k(x, -y) = -k(x, y).
        even = self.kernel == "rbf" or (self.kernel == "poly" and self.degree % 2 == 0)
        scale = bool(self.scale)
        return fit_features(rows, scale=scale, centre=scale and even, lend_rows=self._holds_rows)

    @property
    def rho_(self) -> float:
        return self._model.level

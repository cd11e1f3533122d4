"""Support vector data description."""

from typing import ClassVar

from offkilter.arrays import Floats
from offkilter.detectors.svm.boundary import BoundaryDetector


class SVDD(BoundaryDetector):
    """Finds the smallest sphere around most training rows, in a kernel's feature space.

    The score is D2(x) - R^2, where D2 is the squared distance from the centre (Tax and Duin
    2004). With the RBF kernel it is twice the score of `OneClassSVM`. Far rows are flagged in
    every direction, though the bounded sigmoid kernel can miss them.

    Parameters
    ----------
    nu : the most training rows outside the sphere, and the fewest support vectors, as a share.
    kernel : "rbf", "linear", "poly" or "sigmoid".
    gamma : by default it follows the spread of the rows. "scale" and "auto" mean what they do
        in scikit-learn.
    degree, coef0 : the kernels are (gamma x.y + coef0)^degree and tanh(gamma x.y + coef0).
    scale : standardise the columns first.
    limit : "boundary" flags every row outside the sphere, whatever `alpha` is.

    Attributes
    ----------
    radius_, squared_radius_ : R and R^2. The sigmoid kernel can make R^2 negative; R is then 0.
    center_ : with the linear kernel, the centre in the columns' own units.
    rho_ : with the RBF kernel, the offset of the equivalent one-class SVM.
    gamma_ : the gamma that was used.
    support_, support_vectors_, dual_coef_ : the support vectors' row numbers, values and alphas.

    Example
    -------
    >>> ok.SVDD(kernel="linear").fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    _sphere: ClassVar[bool] = True

    @property
    def squared_radius_(self) -> float:
        return self._model.squared_radius

    @property
    def radius_(self) -> float:
        return max(self.squared_radius_, 0.0) ** 0.5

    @property
    def center_(self) -> Floats:
        self._require_kernel("linear", "center_")
        return self.dual_coef_ @ self.support_vectors_

    @property
    def rho_(self) -> float:
        self._require_kernel("rbf", "rho_")
        return self._model.level

    def _require_kernel(self, name: str, attribute: str) -> None:
        if self._model.kernel.name != name:
            raise AttributeError(f"Only an SVDD with kernel={name!r} has {attribute}.")

"""Angle-based outlier detection."""

from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.abod.angles import AllPairs, NearestPairs
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import require_count
from offkilter.errors import OffkilterError

# A fitted row needs three others, since one pair has no variance.
_LEAST_DISTINCT_ROWS = 4


class Angles(Model, tag="angles"):
    """The score is ABOF^(-1/3), which far out grows like a squared distance."""

    points: Annotated[Floats, "n P"]
    n_neighbors: int | None

    chunk_rows: ClassVar[int] = 512

    def score(self, x: Floats) -> Floats:
        return self.from_statistic(self._method.score(x))

    def to_statistic(self, scores: Floats) -> Floats:
        return 3 * np.log(scores)

    def from_statistic(self, statistics: Floats) -> Floats:
        return np.exp(statistics / 3)

    @cached_property
    def _method(self) -> AllPairs | NearestPairs:
        if self.n_neighbors is None:
            return AllPairs(self.points)
        return NearestPairs(self.points, self.n_neighbors)


class ABOD(NumericDetector):
    """Flags rows from which the other rows are far away and all lie in much the same direction.

    The score is -ln ABOF, the distance-weighted variance of angles of Kriegel, Schubert and Zimek
    (2008). It assumes no shape for normal data. A new row that nearly repeats a training row
    counts as very normal. Rows at distance 0 are skipped, and FastABOD counts a repeated
    neighbour once.

    Parameters
    ----------
    n_neighbors : how many other rows FastABOD looks at, at least 3. None is exact ABOD, which
        looks at all of them in O(rows x columns^2) for each row scored.
    scale : standardise the columns first.

    Example
    -------
    >>> ok.ABOD(n_neighbors=10).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    n_neighbors: int | None = 10
    scale: bool = True

    _holds_rows: ClassVar[bool] = True

    def _check_own_parameters(self) -> None:
        if self.n_neighbors is not None:
            require_count("n_neighbors", self.n_neighbors, least=3)

    def _fit_model(self, training: Training) -> Angles:
        x = training.matrix()
        distinct = _distinct(x)
        if len(distinct) < _LEAST_DISTINCT_ROWS:
            raise OffkilterError(
                f"ABOD needs at least {_LEAST_DISTINCT_ROWS} distinct rows, and these "
                f"{len(x):,} hold {len(distinct)}. Fit on rows that show normal variation."
            )
        if self.n_neighbors is None:
            return Angles(x.copy(), None)
        return Angles(distinct, int(self.n_neighbors))


def _distinct(x: Floats) -> Floats:
    """A copy with the first of each set of equal rows, in table order."""
    x = x + 0.0  # -0.0 becomes 0.0, so that equal rows have equal bytes
    as_bytes = x.view(np.dtype((np.void, x.shape[1] * x.itemsize)))
    return x[np.sort(np.unique(as_bytes, return_index=True)[1])]

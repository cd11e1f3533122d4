"""The latent Gaussian model for tables of categories."""

from typing import ClassVar

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.detectors.categorical import CategoricalDetector, LevelTraining
from offkilter.detectors.latent_gaussian.latent_mixture import LatentMixture
from offkilter.detectors.parameters import require_count
from offkilter.explain.blame import over_chunks
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import FrameStyle, as_cells

# More rows than the variational fit takes, so that rare levels can be grouped by their company.
_SAMPLE_ROWS = 200_000
_SAMPLE_CELLS = 10_000_000


class LatentGaussian(CategoricalDetector):
    """Scores a row by -ln p(row), where a few hidden Gaussian factors drive every column's level.

    It finds ordinary levels in an odd combination, as well as rare and unseen ones. Where abnormal
    rows resemble a small group of normal ones, `NaiveBayes` does better. Numbers are binned.

    The model is that of Khan et al. (2012) and Gal, Chen and Ghahramani (2015), with a linear
    kernel. We add a prior variance for each column, lean on the independent model when rows are
    few, and rule out pairs of common levels that never meet.

    Parameters
    ----------
    n_latent : the number of hidden factors, at most.

    Attributes
    ----------
    n_latent_ : the number in use, which the rank of the one-hot table caps.
    bound_ : the evidence lower bound per row, at even steps through the fit.

    Example
    -------
    >>> ok.LatentGaussian(n_latent=1).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    n_latent: int = 8

    _even_counts: ClassVar[bool] = True

    def _check_own_parameters(self) -> None:
        require_count("n_latent", self.n_latent)

    def _fit_model(self, training: LevelTraining) -> LatentMixture:
        tally = training.counts
        codes = training.codes(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(tally.n_levels)))
        n_latent, rng = int(self.n_latent), training.rows.rng()
        return LatentMixture.fit(
            tally, codes, training.continuous, n_latent, rng, training.rows.growth
        )

    def latent[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F:
        """A table of each row's mean position among the hidden factors: `z0`, `z1` and so on.

        Parameters
        ----------
        X : rows with the training table's columns.

        Example
        -------
        >>> ok.LatentGaussian(n_latent=1).fit(good).latent(today).columns
        ['z0']
        """
        fitted, rows = self._fitted(), self._encode(as_cells(X))

        def locate(part: slice) -> Floats:
            return self._model.positions(self._scorer.transformed(rows.block(part)).codes)

        parts = over_chunks(fitted, rows, locate, self.n_jobs)
        positions = np.concatenate([np.empty((0, self.n_latent_)), *parts])
        return FrameStyle.of(X).frame({f"z{at}": each for at, each in enumerate(positions.T)})

    @property
    def n_latent_(self) -> int:
        return len(self._model.anchors)

    @property
    def bound_(self) -> Floats:
        return self._model.bound

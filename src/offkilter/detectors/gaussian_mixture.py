"""A mixture of Gaussians, fitted by scikit-learn's expectation-maximisation."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
lazy from sklearn import mixture

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import require, require_count, require_positive
from offkilter.model.held_out import cross_fit
from offkilter.model.training import SAMPLE_ROWS, TrainingRows
from offkilter.native.products import Metric
from offkilter.native.threads import stop_if_cancelled

_CANDIDATES = range(2, 9)
_ROWS_TO_CHOOSE_ON = 4000


class Mixture(Model, tag="gaussian-mixture"):
    """The score is -ln p(x) less `offset`, the part that varies most between refits."""

    weights: Annotated[Floats, "n"]
    means: Annotated[Floats, "n P"]
    whiteners: Annotated[Floats, "n P P"]  # each gives half a squared Mahalanobis distance
    peaks: Annotated[Floats, "n"]  # each component's score at its mean
    offset: float

    @classmethod
    def of(cls, weights: Floats, means: Floats, covariances: Floats) -> Mixture:
        roots = np.linalg.cholesky(covariances)
        widths = np.sqrt(2 * np.pi) * roots.diagonal(axis1=1, axis2=2)
        peaks = np.log(widths).sum(axis=1) - np.log(weights)
        offset = float(weights @ peaks)
        whiteners = np.linalg.inv(roots) / np.sqrt(2)
        return cls(weights, means, whiteners, peaks - offset, offset)

    def score(self, x: Floats) -> Floats:
        terms = np.array([metric.squared_norms(x) for metric in self._metrics])
        if len(terms) == 1:
            return terms[0]
        terms += self.peaks[:, None]
        least = terms.min(axis=0)
        return least - np.log(np.exp(least - terms).sum(axis=0))

    @cached_property
    def _metrics(self) -> list[Metric]:
        return [Metric.of(*part) for part in zip(self.means, self.whiteners, strict=True)]

    def to_statistic(self, scores: Floats) -> Floats:
        return scores + self.offset

    def from_statistic(self, statistics: Floats) -> Floats:
        return statistics - self.offset


class GaussianMixture(NumericDetector):
    """Models normal rows as a few Gaussian clusters. The score is -ln p(x).

    It suits a process with several modes, where a row between two of them is abnormal. Each
    cluster needs several times as many rows as there are columns.

    Parameters
    ----------
    n_components : the number of clusters, or "auto" to choose up to 8 by the Bayesian
        information criterion.
    reg_covar : the share of each column's variance that is added to every cluster's.
    scale : give the density of the standardised columns. It moves all scores by one constant.

    Attributes
    ----------
    n_components_, weights_ : how many clusters there are, and each one's share of the rows.

    Example
    -------
    >>> ok.GaussianMixture(n_components=2).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    n_components: int | str = "auto"
    reg_covar: float = 1e-3
    scale: bool = True

    def _check_own_parameters(self) -> None:
        if self.n_components != "auto":
            require_count("n_components", self.n_components)
        require_positive("reg_covar", self.reg_covar)

    def _fit_model(self, training: Training) -> Mixture:
        x = training.matrix(SAMPLE_ROWS)
        centre, spread = x.mean(axis=0), x.std(axis=0)
        spread[spread == 0] = 1.0  # it varies only outside the sample
        z, seed = (x - centre) / spread, training.rows.seed
        if self.n_components == "auto":
            n_components = self._best_count(z, training.rows)
        else:
            n_components = int(self.n_components)
            require(
                "n_components", n_components, n_components <= len(z), f"at most the {len(z)} rows"
            )
        weights, means, covariances = self._clusters(z, n_components, seed)
        return Mixture.of(weights, centre + means * spread, covariances * np.outer(spread, spread))

    def _held_out_scores(self, scorer: Any, rows: TrainingRows) -> Floats:
        """Refits keep the number of clusters, or their scores would not be comparable."""
        settled = replace(self, n_components=len(scorer.model.weights))
        return cross_fit(settled._fit_scorer, scorer, rows, halves=True)

    def _best_count(self, z: Floats, rows: TrainingRows) -> int:
        """Adds clusters while the criterion improves and each can have two rows a column."""
        z = z[rows.rng().permutation(len(z))[:_ROWS_TO_CHOOSE_ON]]
        n, d = z.shape

        def criterion(count: int) -> float:
            mixture = Mixture.of(*self._clusters(z, count, rows.seed))
            n_parameters = count * (d + 1) * (d + 2) / 2
            return 2 * mixture.to_statistic(mixture.score(z)).sum() + n_parameters * np.log(n)

        counts = [count for count in _CANDIDATES if 2 * count * (d + 1) <= n]
        best, lowest = 1, criterion(1) if counts else np.inf
        for count in counts:
            if (value := criterion(count)) >= lowest:
                break
            best, lowest = count, value
        return best

    def _clusters(self, z: Floats, count: int, seed: int) -> tuple[Floats, Floats, Floats]:
        """Weights, means and covariances."""
        if count == 1:
            weights, means = np.ones(1), z.mean(axis=0)[None]
            covariances = np.cov(z.T, bias=True) + self.reg_covar * np.eye(z.shape[1])[None]
        else:
            stop_if_cancelled()
            fitted = mixture.GaussianMixture(
                count,
                tol=0.01,
                reg_covar=self.reg_covar,
                max_iter=1000,
                init_params="k-means++",
                random_state=seed % 2**32,
            ).fit(z)
            weights, means, covariances = fitted.weights_, fitted.means_, fitted.covariances_
        # One more row of the pooled variances keeps a cluster of few rows from being flat.
        pooled = np.diag(weights @ covariances.diagonal(axis1=1, axis2=2))
        sizes = len(z) * weights[:, None, None]
        return weights, means, (sizes * covariances + pooled) / (sizes + 1)

    @property
    def weights_(self) -> Floats:
        return self._model.weights

    @property
    def n_components_(self) -> int:
        return len(self.weights_)

"""Other libraries' detectors, each with all cores and with `fit` and `score`.

A peer's library is imported only when it is made, so that an absent one can be skipped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np


@dataclass
class Peer:
    estimator: Any
    method: str

    def fit(self, x: Any) -> Peer:
        self.estimator.fit(x)
        return self

    def anomaly_score(self, x: Any) -> Any:
        return getattr(self.estimator, self.method)(x)


def _made(path: str, method: str, /, **parameters: Any) -> Peer:
    module, _, name = path.rpartition(".")
    return Peer(getattr(import_module(module), name)(**parameters), method)


def _maker(path: str, method: str, /, **defaults: Any) -> Callable[..., Peer]:
    return partial(_made, path, method, **defaults)


def _pyod(path: str, **defaults: Any) -> Callable[..., Peer]:
    return _maker(f"pyod.models.{path}", "decision_function", **defaults)


covariance = _maker("sklearn.covariance.EmpiricalCovariance", "mahalanobis")
min_cov_det = _maker("sklearn.covariance.MinCovDet", "mahalanobis", random_state=0)
svm = _maker("sklearn.svm.OneClassSVM", "decision_function")
mixture = _maker("sklearn.mixture.GaussianMixture", "score_samples", random_state=0)
pca = _maker("sklearn.decomposition.PCA", "score_samples", n_components=0.9)
neighbours = _maker("sklearn.neighbors.NearestNeighbors", "kneighbors", n_jobs=-1)
coniferest = _maker(
    "coniferest.isoforest.IsolationForest",
    "score_samples",
    n_trees=100,
    n_subsamples=256,
    n_jobs=-1,
    random_seed=0,
)
isotree = _maker(
    "isotree.IsolationForest",
    "predict",
    ntrees=100,
    sample_size=256,
    ndim=1,
    missing_action="fail",
    nthreads=-1,
)
pyod_abod = _pyod("abod.ABOD", n_neighbors=10)
pyod_autoencoder = _pyod("auto_encoder.AutoEncoder", verbose=0)
pyod_forest = _pyod("iforest.IForest", random_state=0)
pyod_knn = _pyod("knn.KNN", n_jobs=-1)
pyod_mixture = _pyod("gmm.GMM", random_state=0)
pyod_pca = _pyod("pca.PCA")
pyod_svm = _pyod("ocsvm.OCSVM")


def forest(n_jobs: int = -1) -> Peer:
    from joblib import parallel_config
    from sklearn.ensemble import IsolationForest

    class Threaded(Peer):
        """scikit-learn's forest scores on one thread unless joblib is told otherwise."""

        def anomaly_score(self, x: Any) -> Any:
            with parallel_config("threading", n_jobs=n_jobs):
                return super().anomaly_score(x)

    return Threaded(IsolationForest(random_state=0), "score_samples")


@dataclass
class Prepared:
    """A peer behind the imputer or one-hot encoder that it needs, which is timed with it."""

    peer: Peer
    step: Any = None

    def fit(self, table: Any) -> Prepared:
        from sklearn.compose import make_column_selector, make_column_transformer
        from sklearn.impute import SimpleImputer
        from sklearn.preprocessing import OneHotEncoder

        self.step = SimpleImputer()
        if not isinstance(table, np.ndarray):
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            text = make_column_selector(dtype_exclude="number")
            self.step = make_column_transformer((encoder, text), remainder="passthrough")
        self.peer.fit(np.ascontiguousarray(self.step.fit_transform(table)))
        return self

    def anomaly_score(self, table: Any) -> Any:
        return self.peer.anomaly_score(np.ascontiguousarray(self.step.transform(table)))

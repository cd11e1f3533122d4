"""Which rows of a table are abnormal, at the false-alarm rate you chose, and why."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `offkilter --help` waits for neither scikit-learn nor numba.
_HOMES = {
    "ABOD": "detectors.abod.detector",
    "Auto": "detectors.auto.detector",
    "Autoencoder": "detectors.autoencoder.detector",
    "Detector": "detectors.base",
    "GaussianMixture": "detectors.gaussian_mixture",
    "Hotelling": "detectors.hotelling.detector",
    "IsolationForest": "detectors.isolation_forest.detector",
    "KNN": "detectors.knn",
    "LatentGaussian": "detectors.latent_gaussian.detector",
    "MahalanobisTaguchi": "detectors.hotelling.mahalanobis_taguchi",
    "NaiveBayes": "detectors.naive_bayes",
    "OffkilterError": "errors",
    "OffkilterWarning": "errors",
    "OneClassSVM": "detectors.svm.one_class_svm",
    "PCA": "detectors.pca",
    "SVDD": "detectors.svm.svdd",
    "Wrapped": "detectors.wrapped",
    "compare": "evaluation.comparison",
    "evaluate": "evaluation.comparison",
    "load": "storage.model_file",
    "read_table": "tables.reading",
    "report": "reporting.html_report",
    "scan": "detectors.scanning",
    "write_table": "tables.writing",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("offkilter.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'offkilter' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"offkilter.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__

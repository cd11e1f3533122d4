"""Which rows of a table are abnormal, at the false-alarm rate you chose, and why."""

# Lazily, so that `offkilter --help` waits for neither scikit-learn nor numba.
lazy import offkilter.plot as plot  # noqa: F401  (left out of __all__, for matplotlib is slow)
lazy from offkilter.detectors.abod.detector import ABOD
lazy from offkilter.detectors.auto.detector import Auto
lazy from offkilter.detectors.autoencoder.detector import Autoencoder
lazy from offkilter.detectors.base import Detector
lazy from offkilter.detectors.gaussian_mixture import GaussianMixture
lazy from offkilter.detectors.hotelling.detector import Hotelling
lazy from offkilter.detectors.hotelling.mahalanobis_taguchi import MahalanobisTaguchi
lazy from offkilter.detectors.hotelling.mewma import MEWMA
lazy from offkilter.detectors.isolation_forest.detector import IsolationForest
lazy from offkilter.detectors.knn import KNN
lazy from offkilter.detectors.latent_gaussian.detector import LatentGaussian
lazy from offkilter.detectors.loading import load
lazy from offkilter.detectors.naive_bayes import NaiveBayes
lazy from offkilter.detectors.pca import PCA
lazy from offkilter.detectors.scanning import scan
lazy from offkilter.detectors.svm.one_class_svm import OneClassSVM
lazy from offkilter.detectors.svm.svdd import SVDD
lazy from offkilter.detectors.wrapped import Wrapped
lazy from offkilter.errors import OffkilterError, OffkilterWarning
lazy from offkilter.evaluation.comparison import compare, evaluate
lazy from offkilter.reporting.html_report import report
lazy from offkilter.tables.reading import read_table
lazy from offkilter.tables.writing import write_table

__all__ = [
    "ABOD",
    "KNN",
    "MEWMA",
    "PCA",
    "SVDD",
    "Auto",
    "Autoencoder",
    "Detector",
    "GaussianMixture",
    "Hotelling",
    "IsolationForest",
    "LatentGaussian",
    "MahalanobisTaguchi",
    "NaiveBayes",
    "OffkilterError",
    "OffkilterWarning",
    "OneClassSVM",
    "Wrapped",
    "compare",
    "evaluate",
    "load",
    "read_table",
    "report",
    "scan",
    "write_table",
]

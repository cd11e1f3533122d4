from offkilter import plot as plot
from offkilter.detectors.abod.detector import ABOD as ABOD
from offkilter.detectors.auto.detector import Auto as Auto
from offkilter.detectors.autoencoder.detector import Autoencoder as Autoencoder
from offkilter.detectors.base import Detector as Detector
from offkilter.detectors.gaussian_mixture import GaussianMixture as GaussianMixture
from offkilter.detectors.hotelling.detector import Hotelling as Hotelling
from offkilter.detectors.hotelling.mahalanobis_taguchi import (
    MahalanobisTaguchi as MahalanobisTaguchi,
)
from offkilter.detectors.isolation_forest.detector import IsolationForest as IsolationForest
from offkilter.detectors.knn import KNN as KNN
from offkilter.detectors.latent_gaussian.detector import LatentGaussian as LatentGaussian
from offkilter.detectors.naive_bayes import NaiveBayes as NaiveBayes
from offkilter.detectors.pca import PCA as PCA
from offkilter.detectors.scanning import scan as scan
from offkilter.detectors.svm.one_class_svm import OneClassSVM as OneClassSVM
from offkilter.detectors.svm.svdd import SVDD as SVDD
from offkilter.detectors.wrapped import Wrapped as Wrapped
from offkilter.errors import OffkilterError as OffkilterError
from offkilter.errors import OffkilterWarning as OffkilterWarning
from offkilter.evaluation.comparison import compare as compare
from offkilter.evaluation.comparison import evaluate as evaluate
from offkilter.reporting.html_report import report as report
from offkilter.storage.model_file import load as load
from offkilter.tables.reading import read_table as read_table
from offkilter.tables.writing import write_table as write_table

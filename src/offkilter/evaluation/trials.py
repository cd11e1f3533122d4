"""Running one detector on one draw."""

from time import perf_counter
from typing import Any

import numpy as np

from offkilter.arrays import Mask
from offkilter.detectors.base import Detector
from offkilter.evaluation.results import Trial


def try_on_new_rows(detector: Detector, train: Any, test: Any, is_abnormal: Mask) -> Trial:
    start = perf_counter()
    scores = detector.fit(train).anomaly_score(test)
    return Trial.of(scores, scores > detector.threshold_, is_abnormal, perf_counter() - start)


def try_on_own_rows(detector: Detector, table: Any, is_abnormal: Mask) -> Trial:
    start = perf_counter()
    scores = detector.fit(table).training_scores_
    seconds = perf_counter() - start
    return Trial.of(scores, np.asarray(detector.findings().flagged), is_abnormal, seconds)

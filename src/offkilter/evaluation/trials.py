"""Running one detector on one draw."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from offkilter.arrays import Mask
from offkilter.detectors.base import Detector
from offkilter.evaluation.results import Trial


def try_on_new_rows(
    learn: Callable[[], Detector], test: Any, is_abnormal: Mask, is_log: bool
) -> Trial:
    start = perf_counter()
    scores = (model := learn()).anomaly_score(test)
    trial = Trial.of(scores, scores > model.threshold_, is_abnormal, perf_counter() - start)
    episodes = _episode_measures(model, test, is_abnormal) if is_log else ()
    return trial._replace(measures=trial.measures + episodes)


def try_on_own_rows(detector: Detector, table: Any, is_abnormal: Mask) -> Trial:
    start = perf_counter()
    scores = detector.fit(table).training_scores_
    seconds = perf_counter() - start
    return Trial.of(scores, np.asarray(detector.findings().flagged), is_abnormal, seconds)


def _episode_measures(detector: Detector, test: Any, is_abnormal: Mask) -> tuple[float, ...]:
    """The share of faults that a flagged episode meets, the mean rows until the first flag in
    those, and the flagged episodes that meet none. `test` is in time order."""
    spans = detector.episodes(test).filter("flagged").select("first_row", "last_row").rows()
    in_episode = np.zeros(len(is_abnormal), bool)
    for first, last in spans:
        in_episode[first : last + 1] = True
    alarms = in_episode & (detector.predict(test) == -1)
    faults = np.flatnonzero(np.diff(is_abnormal, prepend=False, append=False)).reshape(-1, 2)
    delays = [alarms[start:stop].argmax() for start, stop in faults if alarms[start:stop].any()]
    n_false = sum(not is_abnormal[first : last + 1].any() for first, last in spans)
    return len(delays) / len(faults), float(np.mean(delays)) if delays else np.nan, n_false

"""How well scores rank the abnormal rows. The order of tied rows never matters."""

import numpy as np
from scipy import stats

from offkilter.stats.dependence import autocorrelation_time

# Curves are sampled here so that they can be averaged. The grid is finer where limits are set.
ROC_GRID = np.concatenate([np.arange(100) / 1000, np.arange(10, 101) / 100])


def chance_spread(scores: np.ndarray, is_abnormal: np.ndarray) -> float:
    """The standard deviation of the ROC AUC if the labels had nothing to do with the scores.
    Neighbouring rows of one label whose ranks are alike count as fewer."""
    ranks = stats.rankdata(scores)
    n, k = len(ranks), int(is_abnormal.sum())
    within = ranks - np.where(is_abnormal, ranks[is_abnormal].mean(), ranks[~is_abnormal].mean())
    run_length = min(k, n - k) / max(np.count_nonzero(np.diff(is_abnormal)) / 2, 1)
    alike = min(autocorrelation_time(within[:, None]).item(), run_length)
    return float(np.sqrt(max(alike, 1) * ranks.var() / ((n - 1) * k * (n - k))))


class Ranking:
    """Scores, larger for more abnormal, against the truth. Both kinds of row must be present."""

    def __init__(self, scores: np.ndarray, is_abnormal: np.ndarray) -> None:
        _, tiers = np.unique(-scores, return_inverse=True)
        # How many rows of each kind score at least each distinct score, after a leading 0.
        self._hits = np.cumsum(np.bincount(tiers + 1, is_abnormal))
        self._alarms = np.cumsum(np.bincount(tiers + 1, ~is_abnormal))

    def roc_auc(self) -> float:
        return float(np.trapezoid(self._hits, self._alarms) / (self._hits[-1] * self._alarms[-1]))

    def average_precision(self) -> float:
        precision = self._hits[1:] / (self._hits + self._alarms)[1:]
        return float(np.diff(self._hits) @ precision / self._hits[-1])

    def top_k_precision(self) -> float:
        """The share of abnormal rows among the k highest, where k rows are abnormal."""
        k = self._hits[-1]
        return float(np.interp(k, self._hits + self._alarms, self._hits) / k)

    def roc(self) -> np.ndarray:
        """The best true-positive rate at each false-positive rate of `ROC_GRID`."""
        false, true = self._alarms / self._alarms[-1], self._hits / self._hits[-1]
        left = np.searchsorted(false, ROC_GRID, side="right") - 1
        right = np.minimum(left + 1, len(false) - 1)
        width = np.where(right > left, false[right] - false[left], 1.0)
        return true[left] + (true[right] - true[left]) * (ROC_GRID - false[left]) / width

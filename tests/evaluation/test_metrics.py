import itertools

import numpy as np
import pytest
from scipy import signal
from sklearn.metrics import average_precision_score, roc_auc_score

from offkilter.evaluation.metrics import ROC_GRID, Ranking, chance_spread


@pytest.mark.parametrize("n_distinct", [1, 3, 10_000])
def test_areas_match_scikit_learn(n_distinct):
    rng = np.random.default_rng(n_distinct)
    truth = rng.random(300) < 0.2
    scores = np.floor((rng.random(300) + truth * rng.random(300)) / 2 * n_distinct)
    ranking = Ranking(scores, truth)
    assert ranking.roc_auc() == pytest.approx(roc_auc_score(truth, scores))
    assert ranking.average_precision() == pytest.approx(average_precision_score(truth, scores))
    assert np.trapezoid(ranking.roc(), ROC_GRID) == pytest.approx(ranking.roc_auc(), abs=0.005)


def test_top_k_is_the_mean_over_all_orders_of_tied_rows():
    scores = np.array([5.0, 2, 2, 2, 2, 1])
    truth = np.array([True, True, False, False, False, True])
    shares = [
        truth[np.lexsort((order, -scores))[:3]].mean() for order in itertools.permutations(range(6))
    ]
    assert Ranking(scores, truth).top_k_precision() == pytest.approx(np.mean(shares))


def test_the_curves_of_a_perfect_and_of_a_constant_score():
    truth = np.arange(10) < 3
    assert (Ranking(truth * 1.0, truth).roc() == 1).all()
    assert Ranking(np.zeros(10), truth).roc() == pytest.approx(ROC_GRID)


@pytest.mark.parametrize("memory", [0, 0.9])
def test_the_spread_by_chance_is_that_of_useless_scores(memory):
    is_abnormal = np.arange(1200) % 400 < 60
    draws = signal.lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(200, 1200)))
    actual = np.std([Ranking(scores, is_abnormal).roc_auc() for scores in draws])
    stated = np.mean([chance_spread(scores, is_abnormal) for scores in draws])
    assert 0.85 * actual < stated < 1.3 * actual

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.metrics.pairwise import pairwise_kernels

from offkilter.detectors.svm.kernel_functions import Expansion, Kernel
from offkilter.native import threads

SETTINGS = [
    ("linear", 1.0, 1, 0.0),
    ("poly", 0.3, 2, 0.0),
    ("poly", 0.3, 5, 1.5),
    ("rbf", 0.4, 1, 0.0),
    ("sigmoid", 0.2, 1, -0.5),
]


@pytest.mark.parametrize(("name", "gamma", "degree", "coef0"), SETTINGS)
@pytest.mark.parametrize(
    ("n_queries", "n_rows", "n_columns"), [(1, 1, 1), (7, 9, 3), (101, 531, 17)]
)
def test_values_equal_scikit_learns(name, gamma, degree, coef0, n_queries, n_rows, n_columns):
    rng = np.random.default_rng(0)
    x, rows = rng.normal(size=(n_queries, n_columns)), rng.normal(size=(n_rows, n_columns))
    origin, weights = rng.normal(size=n_columns), rng.normal(size=n_rows)
    kernel = Kernel(name, gamma, degree, coef0, origin)
    options = {"gamma": gamma, "degree": degree, "coef0": coef0, "filter_params": True}
    expected = pairwise_kernels(x - origin, rows - origin, name, **options)
    expansion, slack = Expansion(kernel, rows, weights), 1e-12 * np.abs(expected).max()
    assert_allclose(expansion.terms(x), expected, rtol=0, atol=slack)
    assert_allclose(expansion(x), expected @ weights, rtol=0, atol=slack * n_rows)
    assert_allclose(kernel.diagonal(x), kernel.matrix(x).diagonal(), rtol=1e-11)


def test_the_log_of_an_rbf_sum_is_accurate_at_any_distance():
    rng = np.random.default_rng(1)
    rows, weights = rng.normal(size=(40, 3)), rng.uniform(size=40)
    x = np.geomspace(1e-3, 1e12, 400)[:, None] * rng.normal(size=(400, 3))
    expected = logsumexp(-0.5 * cdist(x, rows, "sqeuclidean"), b=weights, axis=1)
    logs = Expansion(Kernel("rbf", 0.5, 1, 0.0, np.zeros(3)), rows, weights).log(x)
    assert_allclose(logs, expected, rtol=1e-12, atol=1e-12)


def test_a_sum_depends_on_neither_the_batch_nor_the_threads():
    x = np.random.default_rng(2).normal(size=(3000, 5))
    expansion = Expansion(Kernel("rbf", 0.2, 1, 0.0, np.zeros(5)), x[:1000], np.ones(1000))
    with threads.using(2):
        together = expansion(x)
    assert_array_equal(together, expansion(x))
    assert_array_equal(together[-50:], [expansion(row[None])[0] for row in x[-50:]])

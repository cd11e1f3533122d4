import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shared_data import shared
from sklearn.metrics import roc_auc_score

import offkilter as ok

X = np.random.default_rng(0).normal(size=(200, 3))
BOTH = pytest.mark.parametrize("n_neighbors", [10, None])


def two_clusters():
    rng = np.random.RandomState(42)
    cluster = 0.3 * rng.randn(100, 2)
    return np.vstack([cluster + 2, cluster - 2, rng.uniform(-4, 4, (20, 2))])


@pytest.mark.parametrize(
    ("n_neighbors", "factors", "lowest"),
    [
        (
            9,
            [45533.20743, 2523.875183, 0.4827882052, 3914.992290, 0.3016509549],
            [213, 209, 204, 214, 212],
        ),
        (
            None,
            [5903.421355, 227.1205848, 0.3017881852, 341.4068824, 0.04744594326],
            [216, 213, 210, 208, 217],
        ),
    ],
)
def test_two_clusters_with_scattered_rows(n_neighbors, factors, lowest):
    x = two_clusters()
    model = ok.ABOD(n_neighbors=n_neighbors, scale=False, contamination=0.09)
    flagged = np.flatnonzero(model.fit_predict(x) == -1)
    assert_array_equal(flagged, [37, 137, 200, 202, 203, 204, 205, 206, *range(208, 220)])
    assert_allclose(np.exp(-model.training_scores_[[0, 1, 200, 201, 219]]), factors, rtol=1e-9)
    assert_array_equal(np.argsort(-model.training_scores_)[:5], lowest)


def test_elkis_figures_for_the_linear_kernel():
    table = pl.read_csv(shared("published/elki_3d_3clusters.csv"))
    scores = ok.ABOD(n_neighbors=5, scale=False).fit(table.drop("anomaly")).training_scores_
    assert roc_auc_score(table["anomaly"], scores) == pytest.approx(0.993814148, abs=1e-4)
    assert np.exp(-scores[944]) == pytest.approx(0.498653289, abs=1e-4)


@BOTH
@pytest.mark.parametrize("copies", [5, 40])
def test_repeated_rows_are_safe(n_neighbors, copies):
    model = ok.ABOD(n_neighbors=n_neighbors).fit(np.vstack([X, *[X[:1]] * copies]))
    assert np.isfinite(model.training_scores_).all()
    rows = np.array([X[0], X[0] + 1e-3, [100, 100, 100], [0, 1e9, 0], [1e300, 0, 0]])
    assert np.isfinite(model.anomaly_score(rows)).all()
    assert_array_equal(model.predict(rows), [1, 1, -1, -1, -1])


def test_fast_abod_counts_a_repeated_neighbour_once():
    x = np.vstack([np.zeros(3), X])
    once, often = (ok.ABOD(scale=False).fit(rows) for rows in (x, np.vstack([x, x[:20], -x[:1]])))
    assert_allclose(often.anomaly_score(X / 2), once.anomaly_score(X / 2))


def test_as_many_neighbours_as_rows_is_exact():
    fast, exact = (ok.ABOD(n_neighbors=k).fit(X[:50]) for k in (10**9, None))
    assert_allclose(fast.anomaly_score(X), exact.anomaly_score(X), atol=1e-9)


@BOTH
def test_the_model_keeps_its_own_copy_of_the_rows(n_neighbors):
    x = X.copy()
    model = ok.ABOD(n_neighbors=n_neighbors, scale=False).fit(x)
    x += 1
    expected = ok.ABOD(n_neighbors=n_neighbors, scale=False).fit(X).anomaly_score(2 * X)
    assert_array_equal(model.anomaly_score(2 * X), expected)


@BOTH
def test_four_distinct_rows_are_the_least(n_neighbors):
    model = ok.ABOD(n_neighbors=n_neighbors)
    assert np.isfinite(model.fit(X[:4]).training_scores_).all()
    with pytest.raises(ok.OffkilterError, match="at least 4 distinct rows, and these 30 hold 3"):
        model.fit(np.tile(X[:3], (10, 1)))


@pytest.mark.parametrize("n_neighbors", [2, 5.5, "all"])
def test_too_few_neighbours_are_refused(n_neighbors):
    with pytest.raises(ok.OffkilterError, match="n_neighbors must be"):
        ok.ABOD(n_neighbors=n_neighbors).fit(X)


def test_exact_abod_holds_the_rate():
    rng = np.random.default_rng(1)
    models = [ok.ABOD(n_neighbors=None).fit(rng.normal(size=(400, 5))) for _ in range(20)]
    flags = [model.predict(rng.normal(size=(1000, 5))) == -1 for model in models]
    assert 0.005 < np.mean(flags) < 0.015

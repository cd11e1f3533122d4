import numpy as np
import pytest
from scipy.spatial.distance import cdist

import offkilter as ok


@pytest.mark.parametrize(
    ("method", "summary"), [("largest", np.max), ("mean", np.mean), ("median", np.median)]
)
@pytest.mark.parametrize("scale", [True, False])
def test_the_score_is_the_distance_to_the_nearest_rows(method, summary, scale):
    train, new = np.random.default_rng(0).normal(size=(2, 150, 4)) * [1, 10, 100, 0.1]
    model = ok.KNN(n_neighbors=7, method=method, scale=scale).fit(train)
    unit = train.std(axis=0) if scale else 1
    to_new, to_own = (np.sort(cdist(x / unit, train / unit)) for x in (new, train))
    np.testing.assert_allclose(model.anomaly_score(new), summary(to_new[:, :7], axis=1))
    np.testing.assert_allclose(model.training_scores_, summary(to_own[:, 1:8], axis=1))


def test_the_limit_holds_on_a_table_larger_than_the_held_out_sample():
    train, new = np.random.default_rng(1).uniform(size=(2, 100_000, 6))
    assert 0.002 < np.mean(ok.KNN().fit(train).predict(new[:10_000]) == -1) < 0.015


@pytest.mark.parametrize("n_neighbors", [60, 119, 500])
def test_more_neighbours_than_a_fold_can_supply(n_neighbors):
    train = np.random.default_rng(2).normal(size=(120, 3))
    model = ok.KNN(n_neighbors=n_neighbors).fit(train)
    assert model.predict([[0, 0, 0], [12, 12, 12]]).tolist() == [1, -1]


@pytest.mark.parametrize("parameter", [{"n_neighbors": 0}, {"n_neighbors": 2.5}, {"method": "max"}])
def test_a_bad_parameter_is_named(parameter):
    with pytest.raises(ok.OffkilterError, match=next(iter(parameter))):
        ok.KNN(**parameter).fit(np.random.default_rng(3).normal(size=(30, 2)))

import tracemalloc

import numpy as np
import pytest
from sklearn import ensemble

import offkilter as ok


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("max_samples", [16, 256, 0.5, 1.0])
def test_scores_are_scikit_learns_but_for_chance(max_samples):
    x = np.exp(normal(600, 3))
    options = {"n_estimators": 400, "max_samples": max_samples}
    theirs = -ensemble.IsolationForest(random_state=0, **options).fit(x).score_samples(x)
    ours = ok.IsolationForest(**options).fit(x).anomaly_score(x)
    assert abs(np.mean(ours - theirs)) < 0.006
    assert abs(ours - theirs).max() < 0.04


@pytest.mark.parametrize("n_columns", [1, 3, 20, 200, 700])
def test_a_row_scores_exactly_the_same_alone_and_in_a_batch(n_columns):
    model = ok.IsolationForest().fit(normal(300, n_columns))
    new = 1.5 * normal(600, n_columns, seed=1)
    alone = [model.anomaly_score(row[None])[0] for row in new[::20]]
    np.testing.assert_array_equal(alone, model.anomaly_score(new)[::20])


def test_an_offset_beyond_float32_changes_nothing():
    x = normal(500, 4)
    plain = ok.IsolationForest().fit(x).anomaly_score(x)
    assert ok.IsolationForest().fit(x + 1e9).anomaly_score(x + 1e9) == pytest.approx(
        plain, abs=2e-3
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_the_score_keeps_rising_outside_the_training_range(sign):
    x = normal(300, 10)
    model = ok.IsolationForest().fit(x)
    rows = np.zeros((5, 10))
    rows[:, 3] = sign * np.array([4, 5, 20, 1e3, 1e9])
    scores = model.anomaly_score(rows)
    assert (np.diff(scores) > 0).all()
    assert scores[-1] < 1
    assert (model.predict(rows[2:]) == -1).all()
    # Beyond the range, the path length is divided by one plus the overshoot.
    overshoot = (abs(rows[:, 3]) - (sign * x[:, 3]).max()) / np.ptp(x[:, 3])
    lengths = -np.log2(scores) * (1 + overshoot)
    assert lengths == pytest.approx(lengths[0], rel=1e-6)


def test_a_limit_by_hand_is_on_the_papers_scale():
    x = normal(500, 3)
    model = ok.IsolationForest(limit=0.55).fit(x)
    new = normal(5000, 3, seed=1)
    assert model.alpha_ == pytest.approx(np.mean(model.anomaly_score(new) > 0.55), rel=0.35)
    assert ok.IsolationForest(limit=2).fit(x).alpha_ < 1e-9


def test_a_large_table_is_not_copied():
    x = normal(400_000, 20)
    ok.IsolationForest().fit(x[:2000]).anomaly_score(x[:2000])
    tracemalloc.start()
    try:
        ok.IsolationForest(n_jobs=1).fit(x).anomaly_score(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 3


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_estimators", 0), ("max_samples", 1), ("max_samples", 1.5), ("max_samples", "all")],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ok.OffkilterError, match=name):
        ok.IsolationForest(**{name: value}).fit(normal(50, 2))

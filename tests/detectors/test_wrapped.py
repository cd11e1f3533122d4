import numpy as np
import polars as pl
import pytest
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.svm import OneClassSVM

import offkilter as ok

RNG = np.random.default_rng(0)
TABLE = pl.DataFrame(RNG.normal(size=(1400, 3)) * [1, 100, 0.01], schema=["a", "b", "c"])
TABLE = TABLE.with_columns(line=pl.Series(RNG.choice(["A", "B"], 1400)))


@pytest.mark.parametrize(
    "estimator",
    [
        IsolationForest(n_estimators=30),
        OneClassSVM(),
        LocalOutlierFactor(),
        KernelDensity(),
        KNN(),
        IForest(n_estimators=30),
        HBOS(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_wrapped_detector_gets_our_columns_limits_and_reasons(estimator):
    model = ok.Wrapped(estimator, alpha=0.05).fit(TABLE[:400])
    assert 0.02 <= model.check(TABLE[400:])["flagged"].mean() <= 0.08
    far = model.check(pl.DataFrame({"line": "A", "a": 9.0, "b": -900.0, "c": 0.09}))
    assert far["flagged"][0] and "expected" in far["reason"][0]
    assert type(model.estimator_) is type(estimator) and model.estimator_ is not estimator
    again = ok.Wrapped(estimator, alpha=0.05).fit(TABLE[:400])
    assert again.threshold_ == model.threshold_


def test_scores_are_the_wrapped_detectors_own():
    x = TABLE.drop("line").to_numpy()
    for estimator, sign, method in (
        (KNN(), 1, "decision_function"),
        (OneClassSVM(), -1, "score_samples"),
    ):
        ours = ok.Wrapped(estimator, scale=False).fit(x[:300]).anomaly_score(x[300:])
        np.testing.assert_allclose(ours, sign * getattr(estimator.fit(x[:300]), method)(x[300:]))


@pytest.mark.parametrize("estimator", [KMeans(), "forest", IsolationForest])
def test_what_cannot_score_is_refused(estimator):
    with pytest.raises(ok.OffkilterError, match="cannot score new rows"):
        ok.Wrapped(estimator).fit(TABLE)

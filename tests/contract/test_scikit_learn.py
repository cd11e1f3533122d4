import pickle

import numpy as np
import pytest
from every_detector import every_detector
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


@every_detector()
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(make):
    # Two checks demand that some training rows be flagged, which 1% of 300 need not give.
    results = check_estimator(make(alpha=0.2), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    assert sum(r["status"] == "passed" for r in results) > 35


@every_detector()
def test_pipeline_clone_and_pickle(make):
    X = np.random.default_rng(0).normal(size=(100, 3))
    pipeline = make_pipeline(StandardScaler(), make()).fit(X)
    scores = pipeline.score_samples(X + 0.5)
    np.testing.assert_array_equal(clone(pipeline).fit(X).score_samples(X + 0.5), scores)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(pipeline)).score_samples(X + 0.5), scores
    )

import numpy as np
import pytest
from shared_data import shared
from sklearn.decomposition import PCA

import offkilter as ok

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(400, 3)) @ RNG.normal(size=(3, 8)) + 0.2 * RNG.normal(size=(400, 8))
TRAIN, NEW = TABLE[:300], TABLE[300:]


@pytest.mark.parametrize("n_components", [1, 3, 0.95])
def test_t2_and_q_match_scikit_learn(n_components):
    train, new = ((x - TRAIN.mean(axis=0)) / TRAIN.std(axis=0) for x in (TRAIN, NEW))
    theirs, model = PCA(n_components).fit(train), ok.PCA(n_components=n_components).fit(TRAIN)
    along = theirs.transform(new)
    t2 = (along**2 / (theirs.explained_variance_ * 299 / 300)).sum(axis=1)
    q = (new - theirs.inverse_transform(along)) ** 2
    found = model.statistics(NEW)
    np.testing.assert_allclose(found["t2"], t2)
    np.testing.assert_allclose(found["q"], q.sum(axis=1))
    np.testing.assert_allclose(model.contributions(NEW, "q"), q, atol=1e-12)
    np.testing.assert_allclose(model.contributions(NEW, "t2").sum_horizontal(), t2)
    rest = PCA().fit(train).explained_variance_[theirs.n_components_ :] * 299 / 300
    index = t2 + q.sum(axis=1) * rest.sum() / (rest**2).sum()
    np.testing.assert_allclose(model.anomaly_score(NEW), index)


def test_published_miss_rates_on_the_plant():
    """Russell, Chiang and Braatz (2000), Table 4: fault 4 is missed by T2 and caught by Q."""
    train, test, fault = (
        ok.read_table(shared(f"tep/{name}.csv"))
        for name in ("normal_train", "normal_test", "fault_04")
    )
    model = ok.PCA(n_components=11).fit(train)
    limits = np.sort(model.statistics(test).to_numpy(), axis=0)[-10]
    missed = (model.statistics(fault[160:]).to_numpy() <= limits).mean(axis=0)
    assert missed == pytest.approx([0.956, 0.038], abs=0.02)

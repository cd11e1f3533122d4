import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from sklearn import mixture

import offkilter as ok
from offkilter.detectors.gaussian_mixture import Mixture

MODES = np.array([[0.0, 0], [12, 0], [0, 12]])


def modes(n, seed=0):
    rng = np.random.default_rng(seed)
    return MODES[rng.integers(3, size=n)] + rng.normal(size=(n, 2))


@pytest.mark.parametrize(("count", "width"), [(1, 1), (1, 5), (3, 2), (4, 20), (2, 60)])
def test_the_statistic_is_minus_the_log_density(count, width):
    rng = np.random.default_rng(0)
    weights, means = rng.dirichlet(np.ones(count)), rng.normal(size=(count, width))
    roots = rng.normal(size=(count, width, 2 * width))
    covariances = roots @ roots.transpose(0, 2, 1)
    x = rng.normal(size=(100, width)) * np.geomspace(1, 1e9, 100)[:, None]
    logs = [
        stats.multivariate_normal(*part).logpdf(x) for part in zip(means, covariances, strict=True)
    ]
    model = Mixture.of(weights, means, covariances)
    expected = -special.logsumexp(logs, axis=0, b=weights[:, None])
    assert model.to_statistic(model.score(x)) == pytest.approx(expected, rel=1e-9)


def test_unscaled_scores_are_near_scikit_learns():
    x = modes(3000) * [1, 1000]
    ours = ok.GaussianMixture(n_components=3, reg_covar=1e-9, scale=False).fit(x)
    theirs = mixture.GaussianMixture(3, n_init=3, means_init=MODES * [1, 1000], random_state=0)
    assert ours.anomaly_score(x) == pytest.approx(-theirs.fit(x).score_samples(x), abs=0.02)


def test_modes_are_counted_and_the_gap_between_them_is_abnormal():
    model = ok.GaussianMixture().fit(modes(600))
    assert model.n_components_ == 3
    assert model.weights_ == pytest.approx(1 / 3, abs=0.06)
    assert list(model.predict([*MODES, MODES.mean(axis=0)])) == [1, 1, 1, -1]


@pytest.mark.parametrize("seed", range(8))
def test_every_seed_finds_the_modes(seed):
    model = ok.GaussianMixture(n_components=3, random_state=seed).fit(modes(600, seed))
    assert model.predict([[6, 0], [0, 6], [6, 6]]).max() == -1
    assert np.mean(model.predict(modes(2000, seed=99)) == -1) < 0.03


def test_one_normal_cluster_gets_one_component():
    x = np.random.default_rng(0).normal(size=(1000, 4))
    assert ok.GaussianMixture().fit(x).n_components_ == 1


@pytest.mark.parametrize("n_components", ["auto", 5])
@pytest.mark.parametrize("table", ["duplicates", "three distinct rows", "few rows", "levels"])
def test_degenerate_tables_still_flag_a_far_row(table, n_components):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    frame = {
        "duplicates": pl.DataFrame(np.vstack([x[:30], np.tile(x[0], (70, 1))])),
        "three distinct rows": pl.DataFrame(x[rng.integers(3, size=100)]),
        "few rows": pl.DataFrame(rng.normal(size=(12, 20))),
        "levels": pl.DataFrame(x).with_columns(line=pl.Series(rng.choice(list("abcd"), 200))),
    }[table]
    model = ok.GaussianMixture(n_components=n_components).fit(frame)
    assert np.isfinite(model.anomaly_score(frame)).all()
    assert np.mean(model.predict(frame) == -1) <= 0.03
    assert model.predict(frame[:1].with_columns(column_0=1e3)) == -1


@pytest.mark.parametrize(
    ("name", "value"), [("n_components", 0), ("n_components", 51), ("reg_covar", 0)]
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ok.OffkilterError, match=name):
        ok.GaussianMixture(**{name: value}).fit(modes(50))

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from shared_data import shared
from worked_examples import SETOSA, TOKYO, VERSICOLOR

import offkilter as ok


def flagged(model, X):
    return np.flatnonzero(model.predict(X) == -1).tolist()


def slow_distances(train, new):
    d = new - train.mean(axis=0)
    return np.einsum("ij,jk,ik->i", d, np.linalg.inv(np.atleast_2d(np.cov(train.T, bias=True))), d)


def correlated(rng, n, p):
    return rng.normal(size=(n, p)) @ (np.eye(p) + 0.5 * np.tri(p)) + 10


def test_iris_sepal_length():
    f, chi2 = (
        ok.Hotelling(limit=distribution).fit(SETOSA[:, :1]) for distribution in ("f", "chi2")
    )
    assert f.location_[0] == approx(5.006, rel=1e-9)
    assert np.sqrt(f.covariance_[0, 0]) == approx(0.3489469873777391, rel=1e-9)
    assert f.threshold_ * 49 / 51 == approx(7.182142580971655, rel=1e-9)
    assert chi2.threshold_ == approx(6.6348966010212145, rel=1e-9)
    rows = [0, 1, 2, 4, 6, 8, 12, 13, 15, 18, *range(21, 29), 33, 35, 36, 37, 41, 47]
    assert flagged(f, VERSICOLOR[:, :1]) == flagged(chi2, VERSICOLOR[:, :1]) == rows


def test_iris_sepal_pair():
    train, new = SETOSA[:, :2], VERSICOLOR[:, :2]
    f, chi2 = ok.Hotelling().fit(train), ok.Hotelling(limit="chi2").fit(train)
    assert f.limit_ == "f"
    np.testing.assert_allclose(f.location_, [5.006, 3.428])
    np.testing.assert_allclose(f.covariance_, [[0.121764, 0.097232], [0.097232, 0.140816]])
    assert f.threshold_ * 48 / (51 * 2) == approx(5.07666380708612, rel=1e-9)
    assert f.threshold_ == approx(10.7879106, abs=1e-7)
    assert chi2.threshold_ == approx(9.21034037197618, rel=1e-9)
    assert flagged(chi2, new) == list(range(50))
    assert flagged(f, new) == [row for row in range(50) if row != 34]
    assert f.anomaly_score(new)[[0, 34]] == approx([85.1023011, 10.0045769], abs=1e-7)
    assert f.p_value(new)[34] == approx(0.0135827, abs=1e-7)


def test_iris_fitted_rows():
    model = ok.Hotelling().fit(SETOSA[:, :2])
    assert model.training_threshold_ == approx(8.7199782, abs=1e-7)
    assert model.check()["flagged"].arg_true().to_list() == [41]
    assert model.training_scores_[41] == approx(10.3988590, abs=1e-7)
    assert model.training_scores_.mean() == approx(2)


def test_iris_with_a_redundant_column():
    def with_sum(x):
        return np.c_[x[:, :2], x[:, 0] + x[:, 1]]

    model = ok.Hotelling(limit="f").fit(with_sum(SETOSA))
    assert model.rank_ == 2 and model.threshold_ == approx(10.7879106, abs=1e-7)
    expected = slow_distances(SETOSA[:, :2], VERSICOLOR[:, :2])
    np.testing.assert_allclose(model.anomaly_score(with_sum(VERSICOLOR)), expected)


def test_tokyo_by_the_distribution_of_new_rows():
    high, pair = (ok.Hotelling(alpha=0.14, limit="f").fit(t) for t in (TOKYO["high"], TOKYO))
    assert pair.location_ == approx([1.627778, 10.472222], abs=1e-6)
    assert np.sqrt(pair.covariance_.diagonal()) == approx([1.992989, 2.770641], abs=1e-6)
    assert high.anomaly_score(TOKYO)[7] * 17 / 19 == approx(2.331211, abs=1e-6)
    assert high.threshold_ * 17 / 19 == approx(2.396771, abs=1e-6)
    assert pair.anomaly_score(TOKYO)[7] * 16 / 38 == approx(2.248451, abs=1e-6)
    assert pair.threshold_ * 16 / 38 == approx(2.228783, abs=1e-6)
    assert flagged(pair, TOKYO) == [7] and 7 not in flagged(high, TOKYO)
    assert pair.check(TOKYO)["reason"][7] == "high is 6.0; expected 10.4 +/- 1.9 given low"


def test_tokyo_by_the_distribution_of_fitted_rows():
    tables = TOKYO["low"], TOKYO["high"], TOKYO
    low, high, pair = (ok.Hotelling(alpha=0.14, limit="f").fit(table) for table in tables)
    p = [model.training_p_values_[7] for model in (low, high, pair)]
    assert p == approx([0.989379, 0.108143, 0.059136], abs=1e-6)
    assert pair.check()["flagged"].arg_true().to_list() == [7, 14]
    others = ok.Hotelling(limit="f").fit(pl.concat([TOKYO[:7], TOKYO[8:]]))
    assert others.anomaly_score(TOKYO[7])[0] == approx(8.243729, abs=1e-6)
    assert others.p_value(TOKYO[7])[0] == approx(p[2])


def test_tokyo_terms():
    model = ok.Hotelling(limit="f").fit(TOKYO)
    terms = model.decompose(TOKYO[7])
    assert terms["column"].to_list() == ["low", "high"]
    assert model.anomaly_score(TOKYO)[7] == approx(5.340071, abs=1e-6)
    assert model.p_value(TOKYO)[7] == approx(0.137865, abs=1e-6)
    for name, values in {
        "alone": [0.000194, 2.605471],
        "conditional": [2.734600, 5.339877],
        "alone_p_value": [0.989635, 0.145194],
        "conditional_p_value": [0.173923, 0.049939],
    }.items():
        assert terms[name].to_list() == approx(values, abs=1e-6)
    assert terms.select("expected", "expected_sd").row(1) == approx((10.444426, 1.923313), abs=1e-6)
    fitted = model.decompose().filter(row=7)
    assert fitted["alone_p_value"].to_list() == approx([0.989379, 0.108143], abs=1e-6)


@pytest.mark.parametrize("fitted", [True, False])
def test_conditional_p_values_are_uniform(fitted):
    rng, p = np.random.default_rng(0), []
    for _ in range(300):
        table = correlated(rng, 24, 3)
        terms = ok.Hotelling(limit="f").fit(table[:12]).decompose(None if fitted else table[12:])
        p.extend(terms["conditional_p_value"])
    assert np.mean(np.array(p) < 0.05) == approx(0.05, abs=0.01)


def test_boiler_limits():
    boiler = ok.read_table(shared("published/boiler.csv"))
    model = ok.Hotelling(alpha=0.001, limit="f").fit(boiler)
    means = [525.00, 513.56, 538.92, 521.68, 503.80, 512.44, 478.72, 477.24]
    assert model.location_ == approx(means)
    assert np.linalg.det(model.covariance_ * 25 / 24) == approx(8313.241, abs=1e-3)
    # Control-chart books divide the covariance by n - 1.
    assert model.training_threshold_ * 24 / 25 == approx(17.41705, abs=1e-5)
    assert model.threshold_ * 24 / 25 == approx(70.02943, abs=1e-5)
    model = ok.Hotelling(alpha=1 - 0.9973**8, limit="f").fit(boiler)
    assert model.training_threshold_ * 24 / 25 == approx(14.26225, abs=1e-5)


@pytest.mark.parametrize("p", [1, 2, 7, 20, 70])
def test_distances_match_the_textbook_formula(p):
    table = correlated(np.random.default_rng(p), 25_200, p)
    model = ok.Hotelling().fit(table[:25_000])
    expected = slow_distances(table[:25_000], table[25_000:])
    np.testing.assert_allclose(model.anomaly_score(table[25_000:]), expected, rtol=1e-8)


def test_a_nearly_exact_relation_keeps_its_precision():
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(400, 3))
    tight = np.c_[plain[:, :2], plain[:, 0] + plain[:, 1] + 2e-7 * plain[:, 2]]
    model = ok.Hotelling().fit(tight[:300])
    assert model.rank_ == 3
    expected = slow_distances(plain[:300], plain[300:])
    np.testing.assert_allclose(model.anomaly_score(tight[300:]), expected, rtol=1e-5)


def test_a_row_with_blanks_has_the_p_value_of_its_other_columns():
    table = correlated(np.random.default_rng(0), 90, 4)
    gappy = table[60:] * [1, np.nan, 1.1, np.nan]
    p = ok.Hotelling(limit="f").fit(table[:60]).p_value(gappy)
    a = slow_distances(table[:60, ::2], gappy[:, ::2])
    np.testing.assert_allclose(p, stats.f.sf(a * 58 / (61 * 2), 2, 58), rtol=1e-7)


def test_blanks_in_training_do_not_loosen_a_correlation():
    rng = np.random.default_rng(0)
    table = rng.multivariate_normal([0, 0], [[1, 0.98], [0.98, 1]], 2000)
    gappy = np.where(rng.random(table.shape) < 0.2, np.nan, table)
    covariance = ok.Hotelling().fit(gappy).covariance_
    assert covariance[0, 1] / np.sqrt(covariance.diagonal().prod()) == approx(0.98, abs=0.003)


def test_auto_keeps_the_exact_distribution_only_where_it_fits():
    rng = np.random.default_rng(0)
    normal = [ok.Hotelling().fit(rng.normal(size=(300, 4))).limit_ for _ in range(30)]
    skewed = [ok.Hotelling().fit(rng.exponential(size=(300, 4))).limit_ for _ in range(30)]
    assert normal.count("f") >= 24 and skewed.count("f") == 0


def test_exact_limits_are_refused_when_columns_outnumber_rows():
    with pytest.raises(ok.OffkilterError, match="more rows than columns"):
        ok.Hotelling(limit="f").fit(np.random.default_rng(0).normal(size=(10, 30)))


def test_the_plant_keeps_its_rate_though_its_rows_are_autocorrelated():
    train, test = (ok.read_table(shared(f"tep/normal_{part}.csv")) for part in ("train", "test"))
    assert ok.Hotelling(limit="f").fit(train).check(test)["flagged"].mean() > 0.05
    assert ok.Hotelling().fit(train).check(test)["flagged"].mean() <= 0.02

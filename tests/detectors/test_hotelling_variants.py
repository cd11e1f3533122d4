"""Subgroup charts, robust fits and fits in batches."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from pytest import approx
from shared_data import shared
from sklearn.covariance import MinCovDet

import offkilter as ok


def subgroups(rng, sizes, between=0.0):
    group = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=(len(group), 2)) + between * rng.normal(size=(len(sizes), 2))[group]
    return pl.DataFrame({"lot": group, "a": x[:, 0], "b": x[:, 0] + x[:, 1]})


def test_ryan_limits():
    ryan = ok.read_table(shared("published/ryan.csv"))
    model = ok.Hotelling(subgroup="subgroup", alpha=1 - 0.9973**2).fit(ryan)
    assert model.location_ == approx([60.3750, 18.4875])
    pooled = [[222.0333, 103.11667], [103.11667, 56.57917]]
    np.testing.assert_allclose(model.covariance_, pooled, atol=1e-4)
    assert np.linalg.det(model.covariance_) == approx(1929.414, abs=1e-3)
    assert model.training_threshold_ == approx(11.03976, abs=1e-5)
    assert model.threshold_ == approx(12.20184, abs=1e-5)
    assert set(ryan.filter(model.check()["flagged"])["subgroup"]) == {10, 20}


def test_subgroup_scores_match_the_formula():
    rng = np.random.default_rng(0)
    train, new = subgroups(rng, [4] * 20), subgroups(rng, [4] * 6)
    x, y = (table.drop("lot").to_numpy().reshape(-1, 4, 2) for table in (train, new))
    inverse = np.linalg.inv(np.mean([np.cov(group.T) for group in x], axis=0))
    model = ok.Hotelling(subgroup="lot").fit(train)
    for groups, scores in (x, model.training_scores_), (y, model.anomaly_score(new)):
        d = groups.mean(axis=1) - x.mean(axis=(0, 1))
        np.testing.assert_allclose(scores, np.repeat(4 * np.sum(d @ inverse * d, axis=1), 4))


@pytest.mark.parametrize("between", [0, 1])
def test_subgroups_of_any_size_keep_the_rate_in_both_phases(between):
    rng, rates = np.random.default_rng(1), []
    for _ in range(80):
        sizes = rng.integers(2, 7, 240)
        model = ok.Hotelling(subgroup="lot", alpha=0.05).fit(subgroups(rng, sizes[:40], between))
        new = model.predict(subgroups(rng, sizes[40:], between)) == -1
        rates.append([np.mean(model.training_p_values_ < 0.05), new.mean()])
    assert np.mean(rates, axis=0) == approx([0.05, 0.05], abs=0.015)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lot": pl.int_range(40)}, "too few"),
        ({"lot": pl.col("lot").replace(3, None)}, "blank in data row 13"),
        ({"a": pl.col("lot").sin()}, "'a' never varies within"),
    ],
)
def test_tables_that_make_no_chart(change, message):
    table = subgroups(np.random.default_rng(0), [4] * 10).with_columns(**change)
    with pytest.raises(ok.OffkilterError, match=message):
        ok.Hotelling(subgroup="lot").fit(table)


@pytest.mark.parametrize(("n", "p", "share"), [(100, 3, 0.2), (1000, 5, 0.35), (3000, 20, 0.2)])
def test_a_robust_fit_sees_through_a_cluster_of_bad_rows(n, p, share):
    rng = np.random.default_rng(0)
    table, bad = rng.normal(size=(n, p)), rng.random(n) < share
    table[bad] = 0.5 * table[bad] + 5
    model = ok.Hotelling(robust=True).fit(table)
    flagged = model.check()["flagged"].to_numpy()
    assert flagged[bad].all() and flagged[~bad].mean() <= 0.04
    assert ok.Hotelling(limit="f").fit(table).check()["flagged"].filter(bad).mean() < 0.1
    assert np.mean(model.predict(rng.normal(size=(3000, p))) == -1) <= 0.04


def test_robust_estimates_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1500, 4)) @ np.tri(4)
    table[:150] += 12
    ours, theirs = ok.Hotelling(robust=True).fit(table), MinCovDet(random_state=0).fit(table)
    np.testing.assert_allclose(ours.location_, theirs.location_, atol=0.05)
    np.testing.assert_allclose(ours.covariance_, np.cov(table[150:].T), rtol=0.08)


def test_robust_fits_keep_the_rate_on_clean_small_tables():
    tables = np.random.default_rng(0).normal(size=(30, 1100, 4))
    rates = [ok.Hotelling(robust=True).fit(t[:100]).predict(t[100:]) == -1 for t in tables]
    assert 0.004 <= np.mean(rates) <= 0.02


def test_a_robust_fit_finds_a_relation_that_only_bad_rows_break():
    table = np.random.default_rng(0).normal(size=(300, 3))
    table[20:, 2] = table[20:, 0] + table[20:, 1]
    result = ok.Hotelling(robust=True).fit(table).check()
    assert result["flagged"][:20].all() and "exact relation" in result["reason"][0]


def test_a_robust_fit_says_when_most_rows_are_identical():
    table = np.random.default_rng(0).normal(size=(100, 3))
    table[:70] = table[0]
    with pytest.raises(ok.OffkilterError, match="Most rows are identical"):
        ok.Hotelling(robust=True).fit(table)


@pytest.mark.parametrize("cuts", [[0, 1, 50, 51, 600], [0, 300, 600], [0, 9000, 30_000]])
def test_batches_equal_one_fit(cuts):
    rng, n = np.random.default_rng(0), cuts[-1]
    x = rng.normal(size=(n, 3)) @ np.tri(3) + [0, 1e6, 0]
    x[rng.random(x.shape) < 0.02] = np.nan
    x[0], x[: n // 2, 2] = [0.5, 1e6, 1], 1.0
    table = pl.DataFrame(x).with_columns(
        line=pl.Series(np.where(np.arange(n) % 7 * (np.arange(n) > n / 2) == 1, "B", "A"))
    )
    whole, batched = ok.Hotelling(limit="f").fit(table), ok.Hotelling(limit="f")
    for start, stop in pairwise(cuts):
        batched.partial_fit(table[start:stop])
    assert batched.n_rows_ == whole.n_rows_ and batched.threshold_ == approx(whole.threshold_)
    np.testing.assert_allclose(batched.location_, whole.location_)
    np.testing.assert_allclose(batched.covariance_, whole.covariance_, rtol=1e-6, atol=1e-12)


def test_partial_fit_continues_a_fit_and_fit_starts_afresh():
    table = np.random.default_rng(0).exponential(size=(500, 3))
    model = ok.Hotelling().fit(table[:200]).partial_fit(table[200:])
    whole = ok.Hotelling().fit(table)
    assert model.limit_ == "empirical" and model.threshold_ == approx(whole.threshold_)
    assert model.fit(table[:50]).partial_fit(table[50:60]).n_rows_ == 60

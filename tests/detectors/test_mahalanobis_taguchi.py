import numpy as np
import polars as pl
import pytest
from pytest import approx
from shared_data import shared
from worked_examples import IRIS, SETOSA, TOKYO, VERSICOLOR

import offkilter as ok
from offkilter.detectors.hotelling.signal_to_noise import (
    select_by_orthogonal_array,
    two_level_design,
)

UNIT, GROUP = SETOSA[:, :2], VERSICOLOR[:, :2]


def test_the_three_kinds_of_limit():
    exact = ok.MahalanobisTaguchi(limit="f").fit(UNIT)
    assert exact.training_scores_.mean() == approx(1)
    assert exact.threshold_ == approx(10.7879106 / 2, abs=1e-7)
    for limit in (4, "customary"):
        model = ok.MahalanobisTaguchi(limit=limit).fit(UNIT)
        assert (model.predict(GROUP) == -1).all() and model.check()["flagged"].sum() == 1
    largest = ok.MahalanobisTaguchi(limit="max").fit(UNIT)
    assert largest.threshold_ == approx(10.3988590 / 2) and not largest.check()["flagged"].any()
    assert ok.MahalanobisTaguchi(contamination=0.1).fit(UNIT).check()["flagged"].sum() == 5


def test_iris_sn_ratios():
    model = ok.MahalanobisTaguchi().fit(UNIT)
    group = model.sn_ratio(GROUP)
    assert group["sn"].to_list() == approx([-21.33632561965884, -6.348282887063784], rel=1e-9)
    assert group["median"].to_list() == approx([8.17, 4.47], abs=0.005)
    assert model.sn_ratio(GROUP, [["x0", "x1"]]).row(0)[:2] == approx(("x0 + x1", 11.860480))
    rows = model.row_sn_ratio(GROUP).to_numpy()
    assert rows[0] == approx([15.139314, -4.327823], abs=1e-6)
    assert np.bincount((rows < 0) @ [2, 1], minlength=4).tolist() == [37, 8, 5, 0]
    assert 10 ** (rows[0, 0] / 10) == approx(32.65, abs=0.005)  # a block of the inverse gives 72.79


def test_tokyo_sn_ratios():
    model = ok.MahalanobisTaguchi().fit(TOKYO)
    assert model.anomaly_score(TOKYO)[7] == approx(2.670036, abs=1e-6)
    ratios = model.row_sn_ratio(TOKYO, ["low", "high", ["low", "high"]]).row(7)
    assert ratios == approx((-37.1161, 4.1589, 4.2652), abs=1e-4)


def test_a_row_at_the_mean_gives_minus_infinity():
    model = ok.MahalanobisTaguchi().fit(UNIT)
    group = np.array([[model.location_[0], 9], [7, 9], [np.nan, 9]])
    assert model.row_sn_ratio(group)["x0"][0] == model.sn_ratio(group)["sn"][0] == -np.inf
    assert np.isfinite(model.select_features(group).gains).all()


def iris_array(columns):
    """With the array's columns given to these variables, from left to right."""

    def distances(subset):
        at = [int(name[1]) for name in subset]
        return ok.MahalanobisTaguchi().fit(SETOSA[:, at]).anomaly_score(VERSICOLOR[:, at])

    return select_by_orthogonal_array(columns, distances)


def test_iris_variables_take_their_places_strongest_first():
    found = ok.MahalanobisTaguchi().fit(SETOSA).select_features(VERSICOLOR)
    expected = iris_array(["x2", "x3", "x1", "x0"])
    assert found.gains[[2, 3, 1, 0]] == approx(expected.gains)
    assert found.selected == ["x0", "x2", "x3"] and found.confirmed


def test_iris_selection():
    found = iris_array(["x0", "x1", "x2", "x3"])
    runs = [18.8922, 17.7083, 16.9134, 21.2611, 19.5643, -6.3483, -21.3363, 23.7712]
    assert found.run_sn == approx(runs, abs=1e-4)
    assert found.gains == approx([-5.5897, 2.3018, 19.1379, 14.7810], abs=1e-4)
    assert found.selected == ["x1", "x2", "x3"] and found.confirmed
    confirmation = ok.MahalanobisTaguchi().fit(SETOSA[:, 1:]).anomaly_score(VERSICOLOR[:, 1:])
    assert found.selected_sn == approx(-10 * np.log10(np.mean(1 / confirmation)))


@pytest.mark.parametrize("n_variables", range(1, 18))
def test_designs_have_no_empty_run_and_are_orthogonal(n_variables):
    design = two_level_design(n_variables)
    assert design.any(axis=1).all() and design[0].all()
    if n_variables > 2:
        signs = 2 * design - 1
        np.testing.assert_array_equal(signs.T @ signs, len(design) * np.eye(n_variables))


def test_distances_published_with_mtsys():
    expected = pl.read_csv(shared("published/iris_mt_expected.csv"))
    scores = ok.MahalanobisTaguchi().fit(IRIS[60:100]).anomaly_score(IRIS[expected["iris_row"] - 1])
    np.testing.assert_allclose(np.sqrt(scores * 39 / 40), expected[:, -1], atol=5.1e-4)


def awkward_groups(seed, n_columns):
    """With two columns that tie on their own, and a row that lacks a value."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(n_columns) + 0.4 * rng.normal(size=(n_columns, n_columns))
    unit, group = (rng.normal(size=(n, n_columns)) @ mixing for n in (80, 12))
    group += rng.choice([0, 4], n_columns)
    unit[:, 1], group[:, 1] = rng.permutation(unit[:, 0]), group[:, 0]
    group[0, -1] = np.nan
    return unit, group


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("n_columns", [3, 4, 7, 9])
def test_selection_does_not_depend_on_the_order_of_columns(n_columns, named):
    unit, group = awkward_groups(n_columns, n_columns)

    def selection(order):
        names = [f"c{at}" for at in order]
        tables = [pl.DataFrame(x[:, order], names) if named else x[:, order] for x in (unit, group)]
        return ok.MahalanobisTaguchi().fit(tables[0]).select_features(tables[1])

    first, rng = selection(np.arange(n_columns)), np.random.default_rng(0)
    for order in [np.arange(n_columns)[::-1], *(rng.permutation(n_columns) for _ in range(3))]:
        found = selection(order)
        assert found.gains == approx(first.gains[order], abs=1e-8)
        is_kept = np.isin(first.columns, first.selected)[order]
        assert found.selected == np.array(found.columns)[is_kept].tolist()
        assert (found.selected_sn, found.all_sn) == approx((first.selected_sn, first.all_sn))


def test_a_selection_is_that_of_its_own_design():
    unit, group = awkward_groups(0, 6)
    model = ok.MahalanobisTaguchi().fit(unit)
    found = model.select_features(group)
    runs = [np.flatnonzero(used).tolist() for used in found.design]
    assert found.columns == [f"x{at}" for at in range(6)]
    assert found.run_sn == approx(model.sn_ratio(group, runs)["sn"].to_numpy())
    gains = [found.run_sn[used].mean() - found.run_sn[~used].mean() for used in found.design.T]
    assert found.gains == approx(gains) and found.all_sn == found.run_sn[0]

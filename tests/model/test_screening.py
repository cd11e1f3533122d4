"""Far training rows: faults leave the fit and are named, and a rare mode passes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import offkilter as ok
from offkilter.detectors.scanning import fit_scan
from offkilter.screening.far_values import find_core, suspect_columns

pytestmark = pytest.mark.filterwarnings("ignore::offkilter.OffkilterWarning")
WRONG = np.arange(7, 500, 40)


def rows(n, seed=0):
    return np.random.default_rng(seed).normal([50, 20, 300], [1, 2, 5], (n, 3))


def damaged(kind):
    x, at = rows(500), np.arange(200, 220) if kind == "stretch" else WRONG
    match kind:
        case "other units":
            x[at, 0] *= 1000
        case "repeated value":
            x[at, 0] = -1
        case "far from all":
            x[at, at % 3] += 15 * np.array([1, 2, 5])[at % 3]
        case "stretch":
            x[at, 0] += 6.5
    return x, at


@pytest.mark.parametrize("make", [ok.Auto, ok.Hotelling, ok.KNN])
@pytest.mark.parametrize("kind", ["other units", "repeated value", "far from all", "stretch"])
def test_wrong_rows_are_named_and_do_not_blind_the_model(make, kind):
    x, at = damaged(kind)
    with pytest.warns(ok.OffkilterWarning, match=f"{len(at)} training rows look wrong"):
        model = make().fit(x)
    assert model.set_apart_["row"].to_list() == at.tolist()
    assert all(kind in reason for reason in model.set_apart_["reason"])
    assert np.mean(model.predict(rows(300, 1) + np.array([7, 0, 0])) == -1) > 0.95
    assert np.mean(model.predict(rows(2000, 2)) == -1) < 0.03
    assert model.check()["flagged"][at].all()


def test_rows_are_named_by_their_place_in_the_table_and_in_its_frame_type(tmp_path):
    x, at = damaged("other units")
    model = ok.Hotelling().fit(pd.DataFrame(np.vstack([np.full((3, 3), np.nan), x])))
    assert isinstance(model.set_apart_, pd.DataFrame)
    assert model.set_apart_["row"].tolist() == (at + 3).tolist()
    model.save(tmp_path / "m.okm")
    assert ok.load(tmp_path / "m.okm").set_apart_["row"].to_list() == (at + 3).tolist()


def test_a_table_in_parts_is_screened_like_the_whole():
    dd = pytest.importorskip("dask.dataframe")
    x = rows(130_000)
    x[[5, 70_001, 129_990], 1], x[[2, 60_000]] = 9999, np.nan
    x[90_000:92_000, 0] += 7
    table = pd.DataFrame(x, columns=list("abc"))
    whole, parts = ok.Hotelling().fit(table), ok.Hotelling().fit(dd.from_pandas(table, 5))
    expected = [5, 70_001, *range(90_000, 92_000), 129_990]
    assert whole.set_apart_["row"].tolist() == parts.set_apart_["row"].to_list() == expected
    np.testing.assert_allclose(parts.covariance_, whole.covariance_, atol=1e-9)


@pytest.mark.parametrize("make", [ok.Auto, ok.Hotelling])
def test_a_rare_mode_passes_and_the_gap_beside_it_does_not(make):
    x, step = rows(1000), np.array([23.0, 0, 0])
    x[3::25] += step
    model = make().fit(x)
    assert not len(model.set_apart_)
    assert np.mean(model.predict(rows(500, 1) + step) == -1) < 0.04
    assert (model.predict(rows(100, 2) + step / 2) == -1).all()
    beside = [[66.0, 20, 300]]
    assert model.check(beside)["reason"][0].startswith("x0 is 66.0; expected 7")
    assert model.expected(beside)["x0"][0] == pytest.approx(73, abs=1)


def test_a_far_group_with_its_own_level_is_no_fault():
    x, at = damaged("other units")
    product = np.where(np.isin(np.arange(500), at), "bulk", "single")
    assert not len(ok.Auto().fit(pl.DataFrame(x).with_columns(product=product)).set_apart_)


@pytest.mark.parametrize("tail", ["standard_normal", "lognormal", "exponential"])
def test_a_tail_without_a_gap_stays(tail):
    tables = (getattr(np.random.default_rng(seed), tail)(size=(400, 4)) for seed in range(30))
    assert sum(len(ok.Hotelling().fit(x).set_apart_) for x in tables) <= 3


def test_the_quick_look_misses_no_gap():
    rng, n_gaps = np.random.default_rng(0), 0
    for _ in range(300):
        x = rng.normal(size=(rng.integers(8, 1500), 1))
        x[rng.integers(len(x))] = 10 ** rng.uniform(0, 2)
        if np.isfinite(find_core(x[:, 0], 1).fences).any():
            n_gaps += 1
            assert len(suspect_columns(x, (x.min(axis=0), x.max(axis=0)), len(x)))
    assert n_gaps > 50


def test_two_long_tailed_rows_do_not_hide_a_far_cell_in_a_small_table():
    x = np.random.default_rng(0).lognormal(size=(150, 4))
    x[10, 0], x[90, 1] = 2.5 * x[:, :2].max(axis=0)
    new = np.ones((1, 4))
    new[0, 2] = x[:, 2].max() + 3.1 * x[:, 2].std()
    assert ok.Auto().fit(x).predict(new)[0] == -1


def test_scan_names_a_large_separate_group_and_leaves_it_unflagged():
    x = rows(1000)
    assert not fit_scan(x).findings().judged.details
    x[::5, 1] += 30
    found = fit_scan(x).findings()
    assert found.flagged[::5].mean() < 0.05
    assert "20% of the rows form a separate group, in which x1 is about" in found.judged.details[0]


def test_scan_finds_no_discovery_among_rare_counts():
    tables = (np.random.default_rng(seed).poisson(0.1, (300, 5)) for seed in range(20))
    assert sum(ok.scan(x, fdr=0.05)["flagged"].any() for x in tables) <= 2


def test_two_rare_counts_in_a_row_are_judged_beside_the_rows_with_one():
    rng = np.random.default_rng(1)
    tables = rng.poisson(0.02, (10, 300, 5))
    assert sum(ok.scan(table, fdr=0.05)["flagged"].any() for table in tables) <= 2

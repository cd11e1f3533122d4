"""Tables as plants really keep them."""

import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_detector import every_detector

import offkilter as ok

RNG = np.random.default_rng(0)


@every_detector()
def test_overlapping_exports_keep_the_rate(make):
    tables = np.random.default_rng(1).normal(size=(4, 1150, 4))
    rates = [make().fit(np.tile(t[:150], (4, 1))).predict(t[150:]) == -1 for t in tables]
    assert np.mean(rates) <= 0.025


def test_several_slips_neither_blind_auto_nor_spoil_its_reasons():
    table = RNG.normal(10, 1, (200, 3))
    table[[5, 90, 150], 0] = 9999
    with pytest.warns(ok.OffkilterWarning, match="data rows 6, 91 and 151"):
        model = ok.Auto().fit(table)
    result = model.check([[100, 10, 10], [10, 18, 10]])
    assert result["flagged"].all() and result["reason"][0].endswith("+/- 1.00")


def test_rare_flags_do_not_hide_a_fault_in_a_measurement():
    table = np.c_[RNG.normal(size=(1000, 3)), RNG.random((1000, 5)) < 0.01]
    assert ok.Auto().fit(table).predict([[6, 0, 0, 0, 0, 0, 0, 0]])[0] == -1


def test_a_detection_limit_is_neither_a_category_nor_an_alarm():
    lead = [f"{value:.3f}" if value > 0.01 else "<0.01" for value in RNG.uniform(0, 0.03, 300)]
    with pytest.warns(ok.OffkilterWarning, match="'<0.01' is so usual"):
        model = ok.Auto().fit(pl.DataFrame({"lead": lead, "x": RNG.normal(size=300)}))
    result = model.check(pl.DataFrame({"lead": ["<0.01", "950", "error"], "x": 0.0}))
    assert result["flagged"].to_list() == [False, True, True]


def test_doubts_are_voiced():
    table = pl.DataFrame({"a": RNG.normal(size=60), "b": RNG.normal(size=60)})
    with pytest.warns(ok.OffkilterWarning, match="No row has a value for 'b'"):
        ok.KNN().fit(table).check(table.with_columns(b=None))
    with pytest.warns(ok.OffkilterWarning, match="only 8 training rows"):
        ok.KNN().fit(table[:8])
    with pytest.warns(ok.OffkilterWarning, match="'b' is used as a number, but it only rises"):
        ok.KNN().fit(table.sort("b"))


@every_detector()
def test_an_occasional_lab_value_does_not_draw_the_false_alarms(make):
    rates = []
    for rng in np.random.default_rng(2).spawn(3):
        table = rng.normal(size=(3000, 1)) + 0.3 * rng.normal(size=(3000, 3))
        sparse = table.copy()
        sparse[rng.random(3000) < 0.9, 2] = np.nan
        model = make().fit(sparse[:1500])
        rates.append([(model.predict(new[1500:]) == -1).mean() for new in (table, sparse)])
    complete, like_training = np.mean(rates, axis=0)
    assert complete <= 0.03 and 0.003 <= like_training <= 0.02


@pytest.mark.parametrize("method", [ok.Auto, ok.Hotelling, ok.KNN])
@pytest.mark.parametrize("seed", range(4))
def test_an_exact_relation_survives_many_blanks(method, seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(1500, 4)) * [1, 10, 1, 1]
    table[:, 3] = table[:, 0] + table[:, 1]
    table[rng.random(table.shape) < 0.2] = np.nan
    assert method().fit(table).predict([[1, 1, 0, 2.5], [1, 1, 0, 2]]).tolist() == [-1, 1]


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0]])
def test_default_labels_are_followed_when_columns_are_reordered(order):
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(100, 3)) * [1, 10, 100])
    model = ok.Hotelling().fit(table[order])
    scores = model.anomaly_score(table[order].to_numpy())
    for other in [0, 1, 2], [2, 0, 1]:
        np.testing.assert_allclose(model.anomaly_score(table[other]), scores)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore")
def test_a_mixed_frame_can_be_fitted_and_checked_after_a_fork():
    rng, n = np.random.default_rng(4), 3000
    table = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "line": rng.choice(["A", "B", " B", None], n),
            "grade": pd.Categorical(rng.choice([1.0, 2.5, np.nan], n)),
            "typed": [*rng.normal(size=n - 2).astype(str), "broken", " 1.5"],
            "wait": pd.to_timedelta(rng.random(n), "min"),
            "day": rng.choice(["2024-01-01", "2024-01-02"], n),
            "ok": rng.random(n) < 0.5,
        }
    )
    expected = _flags(table)
    pl.Series([1, None]).fill_null(0)  # starts the threads that the child will lack
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(_flags, [table]).get(60).equals(expected)


def _flags(table):
    return ok.Auto().fit(table[500:]).check(table)


@pytest.mark.parametrize("method", [ok.Auto, ok.Hotelling, ok.KNN])
@pytest.mark.parametrize(("n_tested", "n_lab_columns"), [(12, 4), (20, 20), (25, 20)])
def test_a_few_lab_rows_neither_invent_relations_nor_hide_faults(method, n_tested, n_lab_columns):
    rng = np.random.default_rng(5)
    table, new = rng.normal(size=(2, 500, 4 + n_lab_columns))
    table[rng.permutation(500)[n_tested:], 4:] = np.nan
    model = method().fit(table)
    assert (model.predict(new) == -1).mean() <= 0.1
    assert model.predict([[10, 0, 0, 0, *[np.nan] * n_lab_columns]])[0] == -1


def test_hotelling_sees_a_gross_cell_though_no_training_row_is_complete():
    rng = np.random.default_rng(6)
    table = rng.normal(size=(400, 100))
    table[rng.random(table.shape) < 0.05] = np.nan
    model, new = ok.Hotelling().fit(table[:200]), table[200:]
    assert (model.predict(new) == -1).mean() <= 0.04
    new[:, 0] = 20
    assert (model.predict(new) == -1).all()


@pytest.mark.parametrize("seed", range(5))
def test_scan_takes_sparse_counts_and_lab_values_for_normal(seed):
    rng = np.random.default_rng(seed)
    lab = 2 * rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 8))
    lab[rng.random(2000) > 0.05, 4:] = np.nan
    for table in lab, rng.poisson(0.02, (2000, 6)), rng.poisson(0.1, (1000, 6)):
        assert ok.scan(table)["flagged"].mean() <= 0.02


def test_a_wild_part_is_blamed_before_its_total():
    table = pd.DataFrame(np.random.default_rng(7).normal(10, 1, (500, 3)), columns=list("abc"))
    model = ok.Auto().fit(table.assign(total=table.sum(axis=1)))
    reason = model.check({"a": [20.0], "b": [10.0], "c": [10.0], "total": [30.0]})["reason"][0]
    assert reason == "a is 20.0; its exact relation with b, c and total gives 10"


def test_codes_match_their_spelling_as_floats():
    table = pl.DataFrame({"x": RNG.normal(size=100), "code": [1.0, 2.0] * 50})
    model = ok.Hotelling(categorical=["code"]).fit(table)
    assert model.check(table.cast({"code": pl.String})).equals(model.check(table))

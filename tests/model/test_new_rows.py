"""Healthy rows that differ from the training rows in their lots, time, blanks or decimals."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, signal

import offkilter as ok
from offkilter.preprocessing.decimals import _best_moves
from offkilter.stats.dependence import autocorrelation_time


def flagged(model, table):
    return np.mean(model.predict(table) == -1)


def lots(rng, count, first=0):
    lot = rng.permutation(np.repeat(np.arange(count), 5))
    x = rng.normal(size=(count, 5))[lot] + rng.normal(0, 0.3, (len(lot), 5))
    return pl.DataFrame(x).with_columns(lot=pl.Series([f"L{first + k:04}" for k in lot]))


def wandering(rng, n, memory):
    steps = rng.normal(0, np.sqrt(1 - memory**2), (n + 1000, 4))
    return signal.lfilter([1], [1, -memory], steps, axis=0)[1000:]


def test_shuffled_lots_are_held_out_whole():
    rng = np.random.default_rng(0)
    good, new = lots(rng, 100), lots(rng, 600, 1000)
    model = ok.Auto().fit(good)
    rates = [flagged(ok.Auto().fit(lots(rng, 100)), new) for _ in range(5)]
    assert np.mean(rates) < 0.025 < flagged(ok.Auto().fit(good.drop("lot")), new)
    assert ok.Auto().fit(good.sort("lot")).threshold_ == pytest.approx(model.threshold_, rel=0.01)


def test_an_ignored_class_is_no_lot():
    rng = np.random.default_rng(0)
    grade = rng.integers(3, size=600)
    table = pl.DataFrame(rng.normal(size=(600, 3)) + 3 * grade[:, None])
    with_grade = ok.Auto(ignore="grade").fit(table.with_columns(grade=grade))
    assert with_grade.threshold_ == ok.Auto().fit(table).threshold_


def test_a_wandering_process_gets_a_wider_limit_and_is_told_so():
    rates = []
    for rng in map(np.random.default_rng, range(15)):
        good, new = np.split(wandering(rng, 2600, 0.99), [600])
        model = ok.Auto().fit(good)
        rates.append([flagged(model, new), flagged(model, new + np.array([8, 0, 0, 0]))])
        assert "widened" in model.limit_note_
    false_alarms, caught = np.mean(rates, axis=0)
    assert false_alarms < 0.05 and caught > 0.9


def test_a_time_column_restores_the_order():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(wandering(rng, 600, 0.99)).with_columns(
        time=np.datetime64("2026-01-01T00:00:00.000") + np.arange(600) * np.timedelta64(1, "h")
    )
    in_order, shuffled = (ok.KNN().fit(each) for each in (table, table[rng.permutation(600)]))
    assert shuffled.threshold_ == pytest.approx(in_order.threshold_, rel=0.01)


def test_a_table_sorted_by_a_measurement_is_not_taken_to_wander():
    x = np.random.default_rng(0).normal(size=(600, 3)) @ [[1, 1, 0], [0, 0.5, 0], [0, 0, 1]]
    assert "widened" not in ok.Auto().fit(x[x[:, 0].argsort()]).limit_note_


@pytest.mark.parametrize(("memory", "expected"), [(0, 1), (0.5, 3), (0.9, 19)])
def test_autocorrelation_time_is_that_of_theory(memory, expected):
    x = wandering(np.random.default_rng(0), 50_000, memory)
    assert autocorrelation_time(x - x.mean(axis=0)) == pytest.approx(expected, rel=0.2)


def related(rng, n, width, noise):
    return (
        50
        + rng.normal(size=(n, 2)) @ np.sin(np.arange(2 * width) ** 2).reshape(2, -1)
        + (rng.normal(0, noise, (n, width)))
    )


def test_rows_with_fewer_blanks_than_the_training_rows_are_no_flood():
    rates = []
    for rng in map(np.random.default_rng, range(5)):
        good = np.where(rng.random((500, 12)) < 0.5, np.nan, related(rng, 500, 12, 0.5))
        rates.append(flagged(ok.Auto().fit(good), related(rng, 1000, 12, 0.5)))
    assert np.mean(rates) < 0.025


@pytest.mark.parametrize("make", [ok.Auto, ok.Hotelling])
def test_fewer_decimals_are_no_evidence_but_hide_no_fault(make):
    x = related(np.random.default_rng(0), 2000, 5, 0.003)
    x = np.c_[x, x[:, :2].sum(axis=1)]
    model, new = make().fit(x[:1000]), x[1000:].round(1)
    assert flagged(model, new) < 0.025
    new[:, 3] += 3
    assert flagged(model, new.round(1)) > 0.95


def test_a_changed_set_point_is_not_taken_for_rounding():
    x = np.c_[np.random.default_rng(0).normal(size=200), np.full((200, 2), [12.5, 1 / 3])]
    assert ok.Auto().fit(x).predict([[0, 13, 1 / 3], [0, 12.5, 0.33]]).tolist() == [-1, 1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, -1])
def test_a_constant_that_varies_in_its_last_bits_is_a_constant(dtype, offset):
    parts = np.random.default_rng(0).random((600, 3)).astype(dtype)
    total = (parts / parts.sum(axis=1, keepdims=True)).sum(axis=1)
    x = np.c_[parts[:, :2], total + offset * (dtype is np.float64)].astype(float)
    model = ok.Auto().fit(x[:300])
    assert model.columns_["x2"] == "constant"
    assert not any("x2" in reason for reason in model.check(x[300:])["reason"])
    assert model.predict(x[:1] + np.array([0, 0, 0.001]))[0] == -1


@pytest.mark.parametrize("shape", [(16, 3), (25, 5), (25, 10)])
@pytest.mark.parametrize("robust", [False, True])
def test_small_tables_have_p_values(shape, robust):
    for rng in map(np.random.default_rng, range(15)):
        model = ok.Hotelling(robust=robust).fit(rng.normal(size=shape))
        p = np.append(model.p_value(3 * rng.normal(size=shape)), model.training_p_values_)
        assert ((p > 0) & (p <= 1)).all()


def test_a_constant_beside_blanks_hides_no_exact_relation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    x = np.c_[x, x[:, 0] + x[:, 1], np.full(400, 7.0)]
    x[rng.random(x.shape) < 0.1] = np.nan
    reason = ok.Auto().fit(x).check([[0.123, 0.234, 0, 0.361, 7]])["reason"][0]
    assert "exact relation" in reason


def test_a_new_code_counts_but_other_decimals_of_a_known_one_do_not():
    rng = np.random.default_rng(0)
    codes = np.array([100.25, 101.25, 140.25, 190.25, 200.25, 260.25])
    model = ok.Auto().fit(np.c_[rng.normal(size=(1000, 8)), rng.choice(codes, 1000)])
    known, rounded, new = model.anomaly_score(np.c_[np.zeros((3, 8)), [190.25, 190.3, 192.25]])
    assert rounded == pytest.approx(known, abs=0.05) and new > known + 0.5


def test_the_best_moves_within_rounding_are_scipys():
    for rng in map(np.random.default_rng, range(30)):
        root = rng.normal(size=(6, 6)) * 10 ** rng.uniform(-1, 2, (6, 1))
        z, limits = rng.normal(size=6), rng.uniform(0.1, 1, 6)
        moves = _best_moves((root.T @ root @ z)[None], root.T @ root, limits[None])[0]
        best = optimize.lsq_linear(root, -root @ z, (-limits, limits), "bvls", tol=1e-14).x
        np.testing.assert_allclose(moves, best, atol=1e-5)

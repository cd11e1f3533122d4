"""Rare events are as alarming as they were rare among held-out rows."""

import pickle
import tracemalloc

import numpy as np
import polars as pl
import pytest

import offkilter as ok
from offkilter.model.support import _held_out_moves


def test_in_a_sparse_table_a_constant_may_move_but_not_far():
    rng, rates = np.random.default_rng(0), []
    for _ in range(20):
        table = np.c_[rng.normal(size=(560, 2)), rng.random((560, 40)) < 0.01]
        model = ok.KNN().fit(table[:60])
        rates.append(np.mean(model.predict(table[60:]) == -1))
        far = table[:1].copy()
        far[0, list(model.columns_.values()).index("constant")] = 1e4
        assert model.predict(far)[0] == -1
    assert np.mean(rates) <= 0.025


def test_float32_neither_moves_a_constant_nor_breaks_a_relation():
    x = np.random.default_rng(0).normal(size=(300, 2))
    table = np.c_[x, x.sum(axis=1), np.full(300, 0.1)]
    for train, new in (table, table.astype(np.float32)), (table.astype(np.float32), table):
        assert np.mean(ok.Hotelling().fit(train).predict(new) == -1) <= 0.03


def test_a_relation_is_found_among_blanks_and_pins_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    table = np.c_[x, x[:, 0] - 2 * x[:, 1]]
    table[rng.random(table.shape) < 0.03] = np.nan
    new = np.array([[1, 0, np.nan, 0.5], [1, np.nan, 0, 0.5], [1, 0, 0, 1]])
    assert ok.KNN().fit(table).predict(new).tolist() == [-1, 1, 1]


def test_a_number_fixed_by_a_level_is_watched():
    rng = np.random.default_rng(0)
    line = rng.choice(["A", "B"], 200)
    good = pl.DataFrame(
        {"x": rng.normal(size=200), "line": line, "set": 100.0 + 50 * (line == "B")}
    )
    result = ok.Hotelling().fit(good).check(pl.DataFrame({"x": 0.0, "line": "A", "set": 150.0}))
    assert result["reason"][0] == "set is 150.0; its exact relation with line gives 100"


def test_one_slip_in_a_small_table_does_not_put_the_limit_out_of_reach():
    table = np.random.default_rng(0).normal(size=(60, 3))
    table[16, 0] = 9999
    with pytest.warns(ok.OffkilterWarning, match="data row 17"):
        model = ok.Hotelling().fit(table)
    assert model.predict(np.array([[0, 8.0, 0]]))[0] == -1


def test_the_fitted_rows_cannot_be_checked_once_they_were_edited():
    table = np.random.default_rng(0).normal(size=(300_000, 4))
    model = ok.Hotelling().fit(table)
    assert len(pickle.dumps(model)) < table.nbytes / 10
    table[1234, 2] += 1
    with pytest.raises(ok.OffkilterError, match="changed in place"):
        model.check()


@pytest.mark.parametrize("name", ["Hotelling", "IsolationForest"])
def test_a_large_table_is_never_copied_whole(name):
    table = np.random.default_rng(0).normal(size=(500_000, 20))
    detector = getattr(ok, name)(n_jobs=2).fit(table[:25_000])
    detector.anomaly_score(table[:25_000])
    tracemalloc.start()
    detector.fit(table).anomaly_score(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 2


def test_held_out_moves_match_a_search_of_every_column():
    rng = np.random.default_rng(0)
    x, folds = (rng.random((60, 200)) < 0.03) * rng.normal(size=(60, 200)), np.arange(60) // 3 % 5
    x[rng.random(x.shape) < 0.1] = np.nan
    expected = np.zeros(x.shape)
    for row, column in np.argwhere(~np.isnan(x)):
        others = np.unique(x[(folds != folds[row]) & ~np.isnan(x[:, column]), column])
        expected[row, column] = abs(x[row, column] - others[0]) if len(others) == 1 else 0
    moves = _held_out_moves(x, folds)
    assert expected.any()
    np.testing.assert_array_equal(moves[:, moves.any(axis=0)], expected[:, expected.any(axis=0)])

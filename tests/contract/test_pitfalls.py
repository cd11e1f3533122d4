"""Faults that other tools have, each of which every detector must avoid by default."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_detector import every_detector

import offkilter as ok

X = np.random.default_rng(0).normal(size=(200, 3))


def checked(model, *rows):
    return model.check(np.array(rows, float)).to_dicts()


def correlated(rng, n):
    return rng.normal(size=(n, 1)) + 0.3 * rng.normal(size=(n, 6))


@every_detector()
def test_repeated_rows(make):
    model = make().fit(np.vstack([X, np.tile(X[0], (5, 1))]))
    far, repeated = checked(model, [100, 100, 100], X[0])
    assert np.isfinite([model.threshold_, far["score"], *model.training_scores_]).all()
    assert far["flagged"] and not repeated["flagged"]


@every_detector()
def test_a_score_does_not_depend_on_its_batch(make):
    model = make().fit(X)
    alone = model.anomaly_score([[6.0, 6, 6]])
    assert alone > model.threshold_
    batch = np.vstack([np.full((200, 3), 6.0), X[:7] + 0.1, [[np.nan, 0, np.inf]]])
    np.testing.assert_allclose(model.anomaly_score(batch)[:200], alone[0], rtol=1e-9)


@every_detector()
def test_few_rows_and_many_columns(make):
    rng = np.random.default_rng(2)
    tables = rng.normal(size=(30, 550, 10))
    assert np.mean([make().fit(T[:50]).predict(T[50:]) == -1 for T in tables]) <= 0.025


@every_detector()
@pytest.mark.parametrize("value", [1e9, -1e9, 1e140])
def test_one_wild_cell(make, value):
    rng = np.random.default_rng(3)
    model, row = make().fit(rng.normal(size=(300, 10))), rng.normal(size=10)
    row[7] = value
    (result,) = checked(model, row)
    assert result["flagged"] and np.isfinite(result["score"])
    assert result["reason"].startswith("x7 ")
    assert np.argmax(model.explain(row[None]).row(0)) == 7


@every_detector()
def test_a_moved_constant(make):
    model = make().fit(np.c_[X, np.ones(200)])
    same, moved = checked(model, [0, 0, 0, 1], [0, 0, 0, 1000])
    assert model.columns_["x3"] == "constant"
    assert not same["flagged"]
    assert moved["flagged"] and moved["reason"] == "x3 is 1000; it was always 1"
    assert np.argmax(model.explain(np.array([[0, 0, 0, 1000.0]])).row(0)) == 3


@every_detector()
def test_a_broken_exact_relation(make):
    model = make().fit(np.c_[X, X[:, 0] + X[:, 1]])
    far, near, kept = checked(model, [10, 10, 0, -10], [0.2, 0.1, 0, 0.4], [0.2, 0.1, 0, 0.3])
    assert far["flagged"] and near["flagged"] and not kept["flagged"]
    assert "x3 is -10.0; its exact relation with x0 and x1 gives 20" in far["reason"]


@every_detector()
def test_units_and_offsets_change_nothing(make):
    new = 1.3 * np.random.default_rng(4).normal(size=(500, 3))
    units, offsets = np.array([1e-6, 1, 1e6]), np.array([0, 1e6, -1e9])
    plain = make().fit(X).p_value(new)
    changed = make().fit(X * units + offsets).p_value(new * units + offsets)
    assert np.mean((plain < 0.01) != (changed < 0.01)) <= 0.004
    np.testing.assert_allclose(changed, plain, atol=0.02)


@every_detector(Wrapped="the wrapped LOF divides by zero among more copies than neighbours")
def test_mostly_identical_rows(make):
    model = make().fit(np.vstack([np.tile(X[0], (70, 1)), X[1:31]]))
    same, far = checked(model, X[0], [100, 100, 100])
    assert far["flagged"] and not same["flagged"]


@every_detector()
@pytest.mark.parametrize("in_training", [True, False])
def test_blank_cells_keep_the_rate(make, in_training):
    rng, rates = np.random.default_rng(5), []
    for _ in range(4):
        table = correlated(rng, 2400)
        table[:, 5] = rng.integers(0, 2, 2400)  # its mean is a value that never occurs
        blank = rng.random(table.shape) < 0.02
        blank[:400] &= in_training
        table[blank] = np.nan
        flagged = make().fit(table[:400]).predict(table[400:]) == -1
        rates.append([flagged.mean(), flagged[blank[400:].any(axis=1)].mean()])
    overall, with_blanks = np.mean(rates, axis=0)
    assert overall <= 0.02 and with_blanks <= 0.025


@every_detector()
def test_observed_cells_beside_a_blank_are_scored(make):
    (result,) = checked(make().fit(X), [np.nan, 40, 0])
    assert result["flagged"] and result["reason"].startswith("x1 ")


@every_detector()
def test_a_blank_row(make):
    model = make().fit(np.vstack([X, [np.nan] * 3]))
    for result in (*checked(model, [np.nan] * 3), model.check().row(-1, named=True)):
        assert result["flagged"] and np.isfinite(result["score"])
        assert result["reason"] == "the row has no values"


@every_detector()
def test_an_unseen_level(make):
    good = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "line": np.where(X[:, 2] > 0, "A", "B")})
    model = make().fit(good)
    known, unseen = model.check(pl.DataFrame({"a": [0, 0], "b": [0, 0], "line": ["A", "C"]})).rows()
    assert model.columns_["line"] == "category"
    assert not known[2]
    assert unseen[2:] == (True, "line 'C' was never seen")


@every_detector()
def test_new_lots_are_no_alarm_but_a_new_line_is(make):
    rng = np.random.default_rng(6)
    table = pl.DataFrame(
        {
            "a": rng.normal(size=800),
            "b": rng.normal(size=800),
            "coil": [f"coil {row // 5}" for row in range(800)],
            "line": rng.choice(["A", "B"], 800),
        }
    )
    model, new = make().fit(table[:400]), table[400:]
    assert model.check(new)["flagged"].mean() <= 0.04
    assert model.check(new.with_columns(line=pl.lit("C")))["flagged"].mean() >= 0.95


@every_detector()
def test_running_numbers_and_times_are_set_aside(make):
    table = pd.DataFrame(np.random.default_rng(7).normal(size=(600, 3)), columns=list("abc"))
    plain = make().fit(table[:200]).anomaly_score(table[200:])
    table["n"] = np.arange(600)
    table["when"] = pd.date_range("2024-01-01", periods=600, freq="h")
    table["tag"] = [f"S{row:04}" for row in range(600)]
    model = make(time=None).fit(table[:200])
    assert [model.columns_[name] for name in ("n", "when", "tag")] == [
        "identifier",
        "time",
        "identifier",
    ]
    np.testing.assert_allclose(model.anomaly_score(table[200:]), plain)


@every_detector()
def test_columns_are_matched_by_name(make):
    table = pd.DataFrame(X * [1, 10, 100], columns=["a", "b", "c"])
    model = make().fit(table)
    shuffled = table[["c", "a", "b"]].assign(extra="x")
    np.testing.assert_array_equal(model.anomaly_score(shuffled), model.anomaly_score(table))
    with pytest.raises(ok.OffkilterError, match="lacks the column 'b'"):
        model.check(table[["a", "c"]])


@every_detector()
def test_the_same_seed_gives_the_same_scores(make):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    table = np.random.default_rng(8).normal(size=(20_000, 3))
    one, two = (make(n_jobs=n_jobs).fit(X).anomaly_score(table) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


@every_detector()
def test_a_table_sorted_by_a_small_group(make):
    """Held out whole, the last group would look abnormal and push the limit out of reach."""
    rng = np.random.default_rng(9)

    def rows(n):
        in_group = np.arange(n) >= 0.96 * n
        return np.c_[rng.normal(size=(n, 3)) + np.outer(in_group, [30, 0, 0]), in_group]

    model = make(alpha=0.02).fit(rows(500))
    assert 0.004 <= np.mean(model.predict(rows(2000)) == -1) <= 0.05

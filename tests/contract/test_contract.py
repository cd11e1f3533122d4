"""What the documentation promises of every detector's attributes and methods."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_detector import every_detector

import offkilter as ok

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(150, 3)), 1.5 * RNG.normal(size=(400, 3))


@every_detector()
@pytest.mark.parametrize("options", [{}, {"alpha": 0.1}, {"contamination": 0.1}])
def test_scores_flags_and_p_values_agree(make, options):
    model = make(**options).fit(X)
    result, scores = model.check(NEW), model.anomaly_score(NEW)
    flagged, p = result["flagged"].to_numpy(), model.p_value(NEW)
    assert result.columns == ["score", "p_value", "flagged", "reason"]
    assert 0 < flagged.sum() < len(NEW)
    for same in (
        scores > model.threshold_,
        p < model.alpha_,
        model.predict(NEW) == -1,
        model.decision_function(NEW) < 0,
        result["reason"] != "",
    ):
        np.testing.assert_array_equal(same, flagged)
    np.testing.assert_array_equal(result["score"], scores)
    np.testing.assert_array_equal(model.score_samples(NEW), -scores)
    assert (np.diff(p[np.argsort(scores)]) <= 0).all() and p.min() > 0 and p.max() <= 1


@every_detector()
def test_contamination_cuts_the_training_rows(make):
    model = make(contamination=0.1)
    flagged = model.fit_predict(X) == -1
    tied = np.isclose(model.training_scores_, model.threshold_, rtol=1e-9).sum()
    assert 15 - max(tied - 1, 0) <= flagged.sum() <= 15
    np.testing.assert_array_equal(model.check()["flagged"], flagged)
    np.testing.assert_allclose(model.training_scores_, model.anomaly_score(X))


@every_detector()
def test_a_limit_set_by_hand(make):
    limit = make(alpha=0.05).fit(X).threshold_
    model = make(limit=limit).fit(X)
    assert model.threshold_ == limit
    assert model.alpha_ == pytest.approx(0.05, rel=0.15)
    with pytest.raises(ok.OffkilterError, match="limit and contamination"):
        make(limit=limit, contamination=0.1).fit(X)


@every_detector()
def test_checking_the_fitted_rows(make):
    table = X.copy()
    table[40, 1] = 60
    model = make().fit(table)
    result = model.check()
    assert result["flagged"][40] and result["reason"][40].startswith("x1 ")
    assert result["flagged"].sum() <= 5
    np.testing.assert_array_equal(result["p_value"], model.training_p_values_)


@every_detector()
def test_every_kind_of_table_gives_the_same_scores(make):
    names, new = ["a", "b", "c"], NEW.astype(np.float32)
    model = make().fit(pd.DataFrame(X, columns=names))
    scores = make().fit(X).anomaly_score(new.astype(float))
    indexed = pd.DataFrame(new, columns=names, index=[f"r{row}" for row in range(len(new))])
    for table, kind in (
        (indexed, pd.DataFrame),
        (pl.DataFrame(new, schema=names), pl.DataFrame),
        (pa.table(dict(zip(names, new.T, strict=True))), pa.Table),
        (np.asfortranarray(new), pl.DataFrame),
        (new.tolist(), pl.DataFrame),
    ):
        result = model.check(table)
        assert isinstance(result, kind)
        np.testing.assert_allclose(result["score"], scores, rtol=1e-9)
    assert model.check(indexed).index.equals(indexed.index)
    blame = model.explain(indexed[:20])
    assert blame.index.equals(indexed.index[:20]) and list(blame.columns) == names
    assert len(model.check(indexed[:0])) == len(model.explain(indexed[:0])) == 0


@every_detector()
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.empty((0, 3)), "no rows"),
        (np.ones((1, 3)), "only one row"),
        (np.ones((30, 2)), "no usable column"),
        (pl.DataFrame({"id": range(30), "none": [None] * 30}), "no usable column"),
    ],
)
def test_tables_that_cannot_be_learnt_from(make, table, message):
    with pytest.raises(ok.OffkilterError, match=message):
        make().fit(table)


@every_detector()
def test_infinity_and_text_in_a_number_column(make):
    good = pd.DataFrame(X, columns=["a", "b", "c"]).astype({"b": object})
    good.loc[9, "b"] = "n.d."
    with pytest.warns(ok.OffkilterWarning, match="'b' holds numbers, but data row 10 has 'n.d.'"):
        model = make().fit(good)
    assert model.columns_["b"] == "number"
    assert model.check()["reason"][9].startswith("b is 'n.d.'")
    result = model.check(pd.DataFrame({"a": [np.inf, 0, 0], "b": [0, "err", "0.1"], "c": 0}))
    assert list(result["flagged"]) == [True, True, False] and np.isfinite(result["score"]).all()
    assert result["reason"][0].startswith("a is inf") and "b is 'err'" in result["reason"][1]


@every_detector()
def test_more_columns_than_rows(make):
    rng = np.random.default_rng(1)
    table = rng.normal(size=(1030, 3)) @ rng.normal(size=(3, 60)) + rng.normal(size=(1030, 60))
    model = make(alpha=0.05).fit(table[:30])
    assert np.mean(model.predict(table[30:]) == -1) <= 0.2
    assert (model.predict(table[30:50] + 30) == -1).all()


@every_detector()
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_one_model_serves_many_threads_and_a_fork(make):
    model = make().fit(X)
    table = np.tile(NEW, (45, 1))
    scores = model.anomaly_score(table)
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(model.anomaly_score, [table] * 4):
            np.testing.assert_array_equal(again, scores)
    if hasattr(os, "fork"):
        if (child := os.fork()) == 0:
            try:
                os._exit(0 if np.array_equal(model.anomaly_score(table), scores) else 1)
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0


def test_a_word_does_not_pass_for_a_truth_value():
    with pytest.raises(ok.OffkilterError, match="scale must be one of False, True, not 'no'"):
        ok.PCA(scale="no").fit(X)

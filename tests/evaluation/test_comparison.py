import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import offkilter as ok

TRUTH = np.arange(330) >= 300
NOISE = np.random.default_rng(0).normal(size=(330, 3))
X = NOISE + 2 * TRUTH[:, None]


def table(values=X, **columns):
    return pl.DataFrame(values, list("abc")).with_columns(
        state=np.where(TRUTH, "NG", "OK"), **columns
    )


def test_each_draw_matches_a_fit_by_hand():
    sizes = {"train_size": 100, "max_normal": 150, "max_abnormal": 20}
    result = ok.evaluate(ok.PCA(), table(), "state", n_draws=3, random_state=7, alpha=0.1, **sizes)
    for draw, found in enumerate(result.draws.iter_rows(named=True)):
        rng = np.random.default_rng(7 + draw)
        normal, abnormal = rng.permutation(300), 300 + rng.permutation(30)
        model, test = ok.PCA(alpha=0.1).fit(X[normal[:100]]), np.r_[normal[100:250], abnormal[:20]]
        assert found["roc_auc"] == pytest.approx(
            roc_auc_score(TRUTH[test], model.anomaly_score(X[test]))
        )
        assert found["false_alarm_rate"] == np.mean(model.predict(X[test[:150]]) == -1)
        assert found["detection_rate"] == np.mean(model.predict(X[test[150:]]) == -1)
    summary, aucs = result.summary.row(0, named=True), result.draws["roc_auc"].to_numpy()
    assert (summary["roc_auc"], summary["roc_auc_sd"]) == pytest.approx(
        (aucs.mean(), aucs.std(ddof=1))
    )
    area = np.trapezoid(result.roc["true_positive_rate"], result.roc["false_positive_rate"])
    assert area == pytest.approx(aucs.mean(), abs=0.005)
    assert (result.abnormal, result.n_normal, result.n_abnormal) == (("NG",), 300, 30)


def test_a_fit_on_the_whole_table_judges_its_own_rows():
    found = ok.evaluate(ok.PCA(alpha=0.1), X, TRUTH, fit_on="all", n_draws=1).draws
    own = ok.PCA(alpha=0.1).fit(X).check()
    assert found["roc_auc"][0] == pytest.approx(roc_auc_score(TRUTH, own["score"]))
    assert found["false_alarm_rate"][0] == own["flagged"].to_numpy()[~TRUTH].mean()


@pytest.mark.parametrize("fit_on", ["normal", "all"])
@pytest.mark.parametrize(
    "arguments",
    [
        lambda: (table(NOISE), "state"),
        lambda: (table(NOISE), " STATE"),
        lambda: (table(NOISE), table()["state"]),
        lambda: (np.c_[NOISE, TRUTH], -1),
        lambda: (np.c_[TRUTH, NOISE], TRUTH),
        lambda: (np.c_[NOISE, np.arange(330)], TRUTH.tolist()),
        lambda: (pd.DataFrame(NOISE, index=np.arange(330)[::-1]).assign(y=TRUTH), "y"),
        lambda: (pd.DataFrame(NOISE).assign(y=TRUTH * 1), pd.Series(TRUTH)),
    ],
    ids=["name", "loose name", "series", "position", "copy", "row number", "pandas", "pandas copy"],
)
def test_the_label_never_reaches_the_detector(arguments, fit_on):
    result = ok.evaluate(ok.PCA(), *arguments(), fit_on=fit_on, n_draws=1)
    clean = ok.evaluate(ok.PCA(), NOISE, TRUTH, fit_on=fit_on, n_draws=1)
    assert result.draws["roc_auc"][0] == pytest.approx(clean.draws["roc_auc"][0])
    assert len(result.set_aside) == 1


def test_a_column_that_gives_the_label_away_is_pointed_out():
    leaky = table(fault=np.where(TRUTH, np.arange(330) % 3 + 1, 0))
    with pytest.warns(ok.OffkilterWarning, match="'fault' has one value in every normal row"):
        ok.evaluate(ok.PCA(), leaky, "state", n_draws=1)
    assert "fault" in ok.evaluate(ok.PCA(), leaky, "state", n_draws=1, ignore="fault").set_aside


def test_each_detectors_own_column_options_hold():
    methods = {"plain": ok.PCA(), "counting": ok.PCA(numeric="row")}
    result = ok.compare(table(NOISE, row=np.arange(330)), "state", methods, n_draws=1)
    assert result.summary["method"].to_list() == ["counting", "plain"]
    assert result.summary["roc_auc"].diff()[1] < -0.1


def test_one_failure_leaves_the_other_results():
    broken = ok.NaiveBayes(model="nonsense")
    result = ok.compare(table(), "state", [ok.PCA(), broken, LocalOutlierFactor()], n_draws=2)
    assert set(result.summary["method"]) == {"PCA", "LocalOutlierFactor"}
    assert result.summary["roc_auc"].min() > 0.9
    assert "NaiveBayes failed: model must be" in repr(result)
    nothing = ok.compare(table(), "state", [broken])
    assert nothing.summary.is_empty() and nothing.roc.is_empty()
    with pytest.raises(ok.OffkilterError, match="model must be"):
        ok.evaluate(broken, table(), "state")


def test_methods_of_one_class_are_told_apart_and_left_unfitted():
    methods = [ok.NaiveBayes(), ok.NaiveBayes(model="multinomial"), ok.NaiveBayes()]
    result = ok.compare(table(), "state", methods, n_draws=1, alpha=0.2)
    assert list(result.trials) == [
        "NaiveBayes()",
        "NaiveBayes(model='multinomial')",
        "NaiveBayes() #3",
    ]
    assert methods[0].alpha == 0.01 and not hasattr(methods[0], "threshold_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "stat"}, "Is it 'state'"),
        ({"label": [0, 1]}, "2 labels for 330 rows"),
        ({"train_size": 300}, "leave at least 1"),
        ({"train_size": 1.5}, "share between 0 and 1"),
        ({"fit_on": "some"}, "fit_on must be"),
        ({"n_draws": 0}, "n_draws must be"),
        ({"draws": 3}, "draws is neither"),
        ({"ignore": "z"}, "ignore names the column 'z'"),
        ({"methods": [ok.PCA]}, "not a detector"),
        ({"methods": []}, "no methods"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ok.OffkilterError, match=message):
        ok.compare(table(), **({"label": "state", "methods": [ok.PCA()]} | options))

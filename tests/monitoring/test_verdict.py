from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import offkilter as ok
from offkilter.cli.app import app

GOOD = np.random.default_rng(0).normal([10, 200, 0], [0.1, 5, 1], (1000, 3))


def rows(n, seed=1):
    return np.random.default_rng(seed).normal([10, 200, 0], [0.1, 5, 1], (n, 3))


def test_a_run_in_a_long_table_is_abnormal_though_its_count_is_not():
    new = rows(50_000)
    model = ok.Auto().fit(GOOD)
    assert model.findings(new).verdict == "normal"
    new[7000:7200, 2] += 8
    found = model.findings(new)
    assert found.verdict == "abnormal" and "rows 7,001 to 7,200" in found.judged.meaning


def test_one_row_is_abnormal_exactly_if_it_is_flagged():
    model = ok.Auto().fit(GOOD)
    for size in np.linspace(0, 6, 13):
        found = model.findings([[10, 200, size]])
        assert (found.verdict == "abnormal") == found.flagged[0]


def test_a_blind_model_gives_no_all_clear():
    assert ok.Hotelling(limit=1000).fit(GOOD).findings(rows(100)).verdict == "inconclusive"


def test_a_single_blind_column_is_named_beside_a_normal_verdict():
    judged = ok.KNN(scale=False).fit(GOOD).findings(rows(20)).judged
    assert judged.state == "normal" and "in x0 could be missed" in judged.details[0]


@pytest.mark.parametrize("make", [ok.Auto, ok.Hotelling, ok.KNN, ok.IsolationForest, ok.SVDD])
def test_sensitivity_is_the_change_that_nine_new_rows_in_ten_show(make, tmp_path):
    model = make().fit(GOOD)
    table = model.sensitivity()
    assert table["change"].to_numpy() == pytest.approx(table["change_in_sd"] * GOOD.std(axis=0))
    for j, change in enumerate(table["change"]):
        step = np.outer(np.resize([1, -1], 1000), np.arange(3) == j) * change
        caught, by_less = (np.mean(model.predict(rows(1000) + k * step) == -1) for k in (1, 0.7))
        assert 0.82 < caught < 0.98 and by_less < 0.8
    model.save(tmp_path / "m.okm")
    assert ok.load(tmp_path / "m.okm").sensitivity().equals(table)


def test_a_model_without_the_sample_asks_for_a_refit_and_still_judges_rows():
    model = ok.Auto().fit(GOOD)
    model.fitted_ = replace(model.fitted_, baseline=None)
    for call in (model.sensitivity, lambda: model.drift(GOOD)):
        with pytest.raises(ok.OffkilterError, match="Fit it again"):
            call()
    assert model.findings(rows(10) + 9).verdict == "abnormal"


@pytest.mark.parametrize(
    ("frozen", "limit", "code", "word"),
    [(False, 50, 0, "Nothing looks"), (True, 50, 1, "Abnormal"), (False, 1000, 3, "Inconclusive")],
)
def test_terminal_report_and_exit_code_agree(tmp_path, frozen, limit, code, word):
    new, page = rows(100), tmp_path / "page.html"
    new[: 50 * frozen, 1] = 200.5
    pl.DataFrame(new, list("abc")).write_csv(tmp_path / "new.csv")
    ok.Hotelling(limit=limit).fit(pl.DataFrame(GOOD, list("abc"))).save(tmp_path / "m.okm")
    files = [str(tmp_path / name) for name in ("m.okm", "new.csv")]
    result = CliRunner().invoke(app, ["check", *files, "--fail-on-anomaly", "--report", str(page)])
    assert result.exit_code == code
    assert word in result.stdout and word in page.read_text("utf-8")

import numpy as np
import pandas as pd
import pytest

import offkilter as ok
from offkilter.detectors.scanning import fit_scan

LAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, size=shape),
    "two modes": lambda rng, shape: rng.normal(size=shape) + 9 * (rng.random((shape[0], 1)) < 0.3),
}


def flags(table, **options):
    return ok.scan(table, **options)["flagged"].to_numpy()


@pytest.mark.parametrize("distribution", LAWS)
@pytest.mark.parametrize("shape", [(100, 5), (1000, 2), (600, 12)])
def test_a_clean_table_has_few_flags(distribution, shape):
    tables = [LAWS[distribution](np.random.default_rng(seed), shape) for seed in range(3)]
    assert np.mean([flags(table).mean() for table in tables]) <= 0.02


@pytest.mark.parametrize("distribution", ["normal", "skewed", "heavy-tailed"])
@pytest.mark.parametrize("shifted", [1, 8])
@pytest.mark.parametrize("share", [0.01, 0.05, 0.1])
def test_a_tight_far_group_does_not_hide_itself(distribution, shifted, share):
    rng = np.random.default_rng(0)
    x = LAWS[distribution](rng, (800, 8))
    group = rng.permutation(800) < share * 800
    far = x.mean(axis=0) + 12 * x.std(axis=0) * (np.arange(8) < shifted)
    x[group] = far + rng.normal(0, 0.1, (group.sum(), 8))
    flagged = flags(x)
    assert flagged[group].mean() >= 0.9
    assert flagged[~group].mean() <= 0.025


def test_a_group_that_only_breaks_a_correlation_is_found():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1000, 1)) + rng.normal(0, 0.1, (1000, 4))
    x[:50] = rng.normal([1, -1, 0, 0], 0.02, (50, 4))
    assert flags(x)[:50].all()


@pytest.mark.parametrize("detector", [ok.Auto, ok.Hotelling, ok.KNN, ok.IsolationForest])
def test_any_method_resists_masking_and_is_left_unfitted(detector):
    x = np.random.default_rng(2).normal(size=(600, 4))
    x[:30] = 8 + 0.1 * x[:30]
    given = detector(alpha=0.05)
    flagged = flags(x, detector=given)
    assert flagged[:30].all()
    assert 0.02 < flagged[30:].mean() < 0.08
    assert not hasattr(given, "fitted_")


def test_a_table_larger_than_the_sample_is_screened_whole():
    x = np.random.default_rng(3).normal(size=(30_000, 3))
    x[::20] = 9 + 0.1 * x[::20]
    flagged = flags(x, detector=ok.KNN())
    assert flagged[::20].all()
    assert flagged.mean() < 0.07


def test_the_result_is_that_of_check_with_reasons_in_the_callers_terms():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "c"], index=range(500, 1000))
    table["b"] = table["a"] + 0.1 * table["b"]
    table["line"] = rng.choice(["north", "south"], 500)
    table.loc[rng.random(500) < 0.03, "c"] = np.nan
    table.loc[510, "c"] = 40
    table.loc[520, ["a", "b"]] = 1, -1
    table.loc[530, "line"] = "nroth"
    table.loc[540] = np.nan
    result = ok.scan(table)
    assert list(result.columns) == ["score", "p_value", "flagged", "reason"]
    assert result.index.equals(table.index)
    assert result.loc[510, "reason"].startswith("c is 40")
    assert "given" in result.loc[520, "reason"]
    assert "nroth" in result.loc[530, "reason"]
    assert "no values" in result.loc[540, "reason"]


def test_tiny_and_wordy_tables_can_be_scanned():
    rng = np.random.default_rng(5)
    assert len(ok.scan(rng.normal(size=(3, 2)))) == 3
    assert flags(pd.DataFrame(rng.choice(["x", "y", "z"], (300, 4)))).mean() <= 0.02


def test_something_that_is_no_detector_is_refused():
    with pytest.raises(ok.OffkilterError, match="detector must be"):
        ok.scan(np.eye(3), detector="hotelling")


def test_the_detector_behind_a_scan_can_be_saved(tmp_path):
    x = np.random.default_rng(6).normal(size=(200, 3))
    model = fit_scan(x)
    model.save(tmp_path / "scan.okm")
    np.testing.assert_array_equal(
        ok.load(tmp_path / "scan.okm").anomaly_score(x), model.anomaly_score(x)
    )

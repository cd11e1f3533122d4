import numpy as np
import pytest

import offkilter as ok

RNG = np.random.default_rng(0)


def slow_statistics(good, new, weight):
    inverse, z, out = np.linalg.inv(weight / (2 - weight) * np.cov(good.T, ddof=0)), 0, []
    for row in new:
        z = weight * (row - good.mean(axis=0)) + (1 - weight) * z
        out.append(z @ inverse @ z)
    return out


@pytest.mark.parametrize("weight", [0.05, 0.1, 0.5, 1])
def test_the_statistic_is_the_textbooks(weight):
    good, new = RNG.normal(size=(2, 200, 3)) @ RNG.normal(size=(3, 3)) + 5
    model = ok.MEWMA(smoothing=weight).fit(good)
    np.testing.assert_allclose(model.anomaly_score(new), slow_statistics(good, new, weight))
    np.testing.assert_allclose(model.training_scores_, slow_statistics(good, good, weight))


@pytest.mark.parametrize(
    ("width", "limit", "shift", "published"),
    [(2, 8.64, 0, 199), (2, 8.64, 0.5, 28.3), (4, 12.73, 1, 12.2), (10, 22.67, 2, 6.6)],
)
def test_mean_run_lengths_are_lowrys(width, limit, shift, published):
    rng = np.random.default_rng(1)
    good = rng.normal(size=(500, width))
    good -= good.mean(axis=0)
    good = good @ np.linalg.inv(np.linalg.cholesky(np.cov(good.T, ddof=0))).T
    model, step = ok.MEWMA(limit=limit).fit(good), shift * (np.arange(width) == 0)
    runs = (rng.normal(size=(int(12 * published), width)) + step for _ in range(2000))
    lengths = [1 + model.predict(run).argmin() for run in runs]
    assert np.mean(lengths) == pytest.approx(published, rel=0.05)


@pytest.mark.parametrize("tail", ["standard_normal", "exponential"])
def test_about_alpha_of_normal_rows_are_flagged(tail):
    rates = []
    for rng in map(np.random.default_rng, range(20)):
        good, new = np.split(getattr(rng, tail)(size=(4000, 3)), [1000])
        rates.append(np.mean(ok.MEWMA().fit(good).predict(new) == -1))
    assert 0.005 < np.mean(rates) < 0.022


def test_a_reason_quotes_the_average_and_a_bad_weight_is_refused(tmp_path):
    good = RNG.normal(10, 1, (500, 2))
    ok.MEWMA().fit(good).save(tmp_path / "m.okm")
    reason = ok.load(tmp_path / "m.okm").check(np.full((60, 2), [12.0, 10]))["reason"][-1]
    assert reason.startswith("x0 has lately averaged 12.0")
    with pytest.raises(ok.OffkilterError, match="smoothing"):
        ok.MEWMA(smoothing=0).fit(good)

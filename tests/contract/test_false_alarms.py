"""The share of new normal rows flagged, averaged over many fits, with default settings."""

import numpy as np
import pytest
from every_detector import every_detector

N_COLUMNS = 5
SHAPES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(sigma=0.75, size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, size=shape),
}


def mean_rates(make, shape, n_rows, n_fits, alphas):
    """One fit serves every alpha, because a row is flagged exactly where p < alpha."""
    rng, rates = np.random.default_rng(1), []
    for _ in range(n_fits):
        mixing = np.eye(N_COLUMNS) + 0.3 * rng.normal(size=(N_COLUMNS, N_COLUMNS))
        X = SHAPES[shape](rng, (n_rows + 1000, N_COLUMNS)) @ mixing
        p = make().fit(X[:n_rows]).p_value(X[n_rows:])
        rates.append([np.mean(p < alpha) for alpha in alphas])
    return np.mean(rates, axis=0)


@every_detector()
@pytest.mark.parametrize("shape", SHAPES)
def test_fifty_rows(make, shape):
    (rate,) = mean_rates(make, shape, 50, 60, [0.01])
    assert 0.002 <= rate <= 0.02


@every_detector()
@pytest.mark.parametrize("shape", SHAPES)
def test_four_hundred_rows(make, shape):
    tenth, percent, per_mille = mean_rates(make, shape, 400, 25, [0.1, 0.01, 0.001])
    assert 0.07 <= tenth <= 0.12
    assert 0.005 <= percent <= 0.015
    assert per_mille <= 0.002

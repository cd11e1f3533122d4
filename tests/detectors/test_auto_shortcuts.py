import numpy as np
import pytest

from offkilter.detectors.auto import conditional
from offkilter.stats.values import count_values


def test_values_are_counted_up_to_twelve():
    rng = np.random.default_rng(0)
    x = np.sort(rng.integers([1, 2, 11, 12, 500], size=(300, 5)), axis=0).astype(float)
    x = np.column_stack([x, rng.normal(size=300)])
    x[rng.random(x.shape) < 0.1] = np.nan
    assert count_values(x).tolist() == [1, 2, 11, 12, 12, 12]


@pytest.mark.parametrize("n", [2, 3, 100, 201, 5000])
def test_the_upper_quantile_is_numpys(n):
    lines = np.random.default_rng(n).normal(size=(4, n))
    np.testing.assert_allclose(
        conditional._upper_quantile(lines), np.quantile(lines, 0.995, axis=1)
    )

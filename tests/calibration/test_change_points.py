import numpy as np
import pytest

from offkilter.calibration.change_points import WINDOW, find_change_points


def slow_jumps(column, usual):
    for i in range(WINDOW, len(column) - WINDOW + 1):
        step = column[i] - column[i - 1]
        pairs = np.sign(step) * np.array([column[i - WINDOW : i][::-1], column[i : i + WINDOW]])
        before, after = pairs[:, ~np.isnan(pairs).any(axis=0)]
        apart = abs(step) > 2 * usual and after.min() - before.max() > 1.5 * usual
        if apart and (after - before).sum() > 4 * WINDOW * usual:
            yield i


@pytest.mark.parametrize("width", [1, 3, 20, 150])
def test_the_quick_look_misses_no_jump(width):
    rng = np.random.default_rng(width)
    steps = (rng.random((400, width)) < 0.02) * rng.normal(scale=8, size=(400, width))
    x = steps.cumsum(axis=0) + rng.normal(size=steps.shape)
    x[rng.random(x.shape) < 0.05] = np.nan
    usual = rng.uniform(0.5, 1.5, width)
    counts, at = find_change_points(x, usual, 6)
    assert counts.any()
    for j in range(width):
        assert at[j, : counts[j]].tolist() == list(slow_jumps(x[:, j], usual[j]))[:6]

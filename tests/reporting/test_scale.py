import numpy as np
import pytest

from offkilter.reporting.scale import Scale, tick_text


@pytest.mark.parametrize("seed", range(60))
def test_any_values_fit_in_order_under_readable_ticks(seed):
    rng = np.random.default_rng(seed)
    span = 10 ** rng.uniform(-12, 12)
    low = span * rng.choice([0, -0.5, -30, 1e6])
    reach = 10 ** rng.uniform(-1, rng.choice([2, 10, 280]), 2)
    values = low + span * np.array([-reach[0], 0, 0.5, 1, 1 + reach[1]])
    scale = Scale.around(low, low + span, values)

    shares = scale.share(values)
    assert shares[0] > 0 and shares[-1] < 1 and (np.diff(shares) > 0).all()
    assert shares[3] - shares[1] > 0.25
    assert shares[2] == pytest.approx((shares[1] + shares[3]) / 2)
    assert scale.inverse(scale.forward(values)) == pytest.approx(values, rel=1e-6, abs=1e-6 * span)
    ticks = scale.ticks()
    assert 3 <= len(ticks) <= 12
    assert np.diff(scale.share(ticks)).min() > 0.05
    assert len(set(map(tick_text, ticks))) == len(ticks)


def test_an_axis_with_no_far_value_is_linear():
    assert not Scale.around(0, 10, np.array([1.0, 25.0])).compressed


def test_an_axis_of_one_value_has_a_length():
    assert 0 < Scale.around(3, 3, np.array([3.0, np.nan])).share(3) < 1


@pytest.mark.parametrize(
    ("value", "text"),
    [(-0.0, "0"), (0.1 + 0.2, "0.3"), (-2500, "−2,500"), (2e9, "2e9"), (1e-7, "1e−7")],
)
def test_tick_text(value, text):
    assert tick_text(value) == text

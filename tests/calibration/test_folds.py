import numpy as np
import pytest

from offkilter.calibration.folds import deal_folds
from offkilter.tables.rows import Block

RNG = np.random.default_rng(0)


def folds(numbers, codes=None):
    codes = np.empty((len(numbers), 0), np.int32) if codes is None else codes
    return deal_folds(Block(numbers, codes))


@pytest.mark.parametrize(
    "numbers",
    [
        RNG.normal(size=(400, 30)),
        RNG.normal(size=(400, 30)).cumsum(axis=0),
        RNG.standard_t(2, (400, 5)),
    ],
    ids=["independent", "drifting", "spiky"],
)
def test_twenty_blocks_are_dealt_into_five_folds(numbers):
    np.testing.assert_array_equal(folds(numbers), np.arange(400) // 20 % 5)


def test_each_sorted_group_reaches_every_fold():
    group = np.repeat([0, 1, 2], [300, 12, 88])
    noise = RNG.normal(size=(400, 2))
    by_level, by_value = (
        folds(noise, group[:, None].astype(np.int32)),
        folds(noise + 9 * group[:, None]),
    )
    for dealt in by_level, by_value:
        assert set(dealt[group == 1]) == set(range(5))


@pytest.mark.parametrize("n", range(2, 12))
def test_tiny_tables_use_what_folds_they_can(n):
    assert set(folds(RNG.normal(size=(n, 2)))) == set(range(min(n, 5)))

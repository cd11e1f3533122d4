"""Edited files are used or refused with our own error. `fuzzing.py` runs any number of seeds."""

import pytest
from fuzzing import outcomes


@pytest.mark.parametrize("kind", ["models", "tables"])
def test_no_edit_crashes_hangs_or_fills_memory(kind):
    tally = outcomes(kind, first_seed=0, count=300)
    assert set(tally) == {"used", "refused"}
    assert min(tally.values()) > 30

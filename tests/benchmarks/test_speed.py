from importlib import import_module

import numpy as np
import pytest

from benchmarks import speed
from benchmarks.cases import Case, all_cases
from benchmarks.measuring import measure


def absent():
    return import_module("a_peer_nobody_has")


@pytest.fixture
def stated_times(monkeypatch):
    """A contender's result stands for its time."""
    monkeypatch.setattr(speed, "measure", lambda work, budget: (work, None))


@pytest.mark.usefixtures("stated_times")
@pytest.mark.parametrize(("target", "outcome"), [(4, "4x, met"), (5, "5x, **missed**")])
def test_the_ratio_is_to_the_fastest_installed_peer(target, outcome):
    case = Case("job", lambda: 0.5, {"a": lambda: 9.0, "b": absent, "c": lambda: 2.0}, target)
    assert speed.table_row(case, quick=True, memory=False) == (
        "| job | 500.0 ms | a 9.00 s; b skipped (a_peer_nobody_has is not installed); c 2.00 s "
        f"| 4.0x | {outcome} |"
    )


@pytest.mark.usefixtures("stated_times")
def test_a_target_without_a_peer_is_not_met():
    case = Case("job", lambda: 0.5, {"b": absent}, target=2)
    assert speed.table_row(case, quick=True, memory=False).endswith("| 2x, not measured |")


def test_our_own_missing_module_is_an_error():
    with pytest.raises(ModuleNotFoundError):
        speed.table_row(Case("job", absent, {}), quick=True, memory=False)


def test_work_is_warmed_up_before_it_is_timed():
    calls = []
    measure(lambda: calls.append(1), budget=0)
    assert len(calls) == 2


def test_memory_is_the_rise_at_its_peak():
    rise = measure(lambda: np.ones(200 << 17).sum(), budget=0).mebibytes
    if rise is None:
        pytest.skip("memory is measured only on Linux")
    assert 190 < rise < 220


@pytest.mark.parametrize("quick", [True, False])
def test_cases_are_found_and_named_apart(quick):
    names = [case.name for case in all_cases(quick)]
    assert len(set(names)) == len(names) > 0

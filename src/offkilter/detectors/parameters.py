"""Checks on a detector's parameters, with errors that say what would do."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from offkilter.errors import OffkilterError


def require(name: str, value: Any, holds: bool, expectation: str) -> None:
    if not holds:
        raise OffkilterError(f"{name} must be {expectation}, not {value!r}.")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def require_share(name: str, value: Any) -> None:
    holds = is_number(value) and 0 < value < 1
    require(name, value, holds, "a share between 0 and 1 (0.01 for 1%)")


def require_positive(name: str, value: Any) -> None:
    require(name, value, is_number(value) and value > 0, "a positive number")


def require_count(name: str, value: Any, least: int = 1) -> None:
    holds = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    require(name, value, holds, f"a whole number of at least {least}")


def require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    require(name, value, value in choices, f"one of {', '.join(map(repr, choices))}")


def seed_from(random_state: Any) -> int:
    """One seed for a whole fit. None draws a fresh one, leaving NumPy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    require_count("random_state", random_state, least=0)
    return int(random_state)

"""Public data sets that are not ours to ship. Tests that need them skip where they are absent."""

import pytest

from benchmarks import DATA


def shared(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is absent; set OFFKILTER_DATA to its folder")
    return path

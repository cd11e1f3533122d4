"""Public data sets that are not ours to ship. Tests that need them skip where they are absent."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("OFFKILTER_DATA", Path(__file__).parents[2] / "shared" / "data"))


def shared(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is absent; set OFFKILTER_DATA to its folder")
    return path

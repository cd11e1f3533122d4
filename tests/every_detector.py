"""Finds the exported detectors, so that exporting one is enough to have it tested."""

from functools import partial

import pytest
from sklearn.neighbors import LocalOutlierFactor

import offkilter as ok

# MEWMA judges no row by itself, so the contract of single rows is not for it.
NAMES = [
    name
    for name in ok.__all__
    if name[0].isupper() and name not in ("Detector", "MEWMA") and not name.startswith("Offkilter")
]


def maker(name):
    """The detector's constructor, with whatever it requires already given."""
    kind = getattr(ok, name)
    assert issubclass(kind, ok.Detector)
    if name == "Wrapped":
        return partial(kind, LocalOutlierFactor(n_neighbors=10))
    return kind


def every_detector(**exempt):
    """Run a test with `make` for each detector. An exemption's value is its reason."""
    cases = [
        pytest.param(name, marks=[pytest.mark.skip(reason=exempt[name])] if name in exempt else [])
        for name in NAMES
    ]
    return pytest.mark.parametrize("make", cases, indirect=True)

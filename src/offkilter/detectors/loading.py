"""Opening a saved detector."""

from os import PathLike

import offkilter
from offkilter.detectors.base import Detector
from offkilter.storage import model_file


def load(path: str | PathLike[str]) -> Detector:
    """Open a model that `save` wrote, in this version or any earlier one. It runs no code.

    Parameters
    ----------
    path : the model file.

    Example
    -------
    >>> ok.Hotelling().fit(good).save("line3.okm")
    >>> ok.load("line3.okm").check(today)["flagged"].to_list()
    [False, True]
    """
    return model_file.read(path, _restored)


def _restored(saved: model_file.Saved) -> Detector:
    kind = getattr(offkilter, saved.name)
    if not issubclass(kind, Detector):
        raise TypeError(f"{saved.name!r} is not a detector")
    model = kind(**saved.parameters)
    model._restore_state(saved.state)
    has_groups = model.fitted_.schema.with_role("group") is not None
    if has_groups != (saved.parameters.get("subgroup") is not None):
        raise ValueError("'subgroup' does not fit the columns")
    return model

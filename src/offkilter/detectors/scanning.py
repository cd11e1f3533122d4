"""Checking one table against itself, when no rows are known to be good."""

from typing import Any

import polars as pl
from sklearn.base import clone

from offkilter.detectors.auto.detector import Auto
from offkilter.detectors.base import Detector
from offkilter.detectors.parameters import require
from offkilter.model.sources import InMemory
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import FrameStyle, as_cells


def fit_scan(X: Any, detector: Detector | None = None, **parameters: Any) -> Detector:
    """The fitted detector behind `scan`. Its `check()` and `findings()` cover every row of `X`.

    Parameters
    ----------
    X, detector, **parameters : as in `scan`.

    Example
    -------
    >>> from offkilter.detectors.scanning import fit_scan
    >>> fit_scan(pl.concat([good, today])).findings().worst(1)
    [201]
    """
    detector = Auto() if detector is None else detector
    require("detector", detector, isinstance(detector, Detector), "a detector, such as Hotelling()")
    if isinstance(detector, Auto):
        parameters = {"wary": True, **parameters}
    source = InMemory(as_cells(X), FrameStyle.of(X))
    return clone(detector).set_params(**parameters)._fit(source, scanning=True)


def scan[F: Frame = pl.DataFrame](
    X: TableLike[F],
    alpha: float | None = None,
    *,
    detector: Detector | None = None,
    fdr: float | None = None,
    cells: bool = False,
    **parameters: Any,
) -> F:
    """Find the abnormal rows of one table. The result is that of `Detector.check`.

    Rows that a gap parts from the rest, up to about a tenth of the table, are left out of the
    fit, so that they cannot hide each other. Of the other rows, about `alpha` are flagged.

    Parameters
    ----------
    X : the table, in which most rows are normal.
    alpha : the share of normal rows that get flagged: 0.01, unless `detector` has its own.
    detector : a method to use in place of `Auto`. It is copied, not fitted.
    fdr : flag rows so that about this share of the flagged ones, at most, are false alarms.
    cells : give a line for each suspect cell instead, as `Detector.cells` does.
    **parameters : any others of the detector, such as `ignore` or `n_jobs`.

    Example
    -------
    >>> ok.scan(pl.concat([good, today]))["flagged"][-2:].to_list()
    [False, True]
    """
    if alpha is not None:
        parameters["alpha"] = alpha
    model = fit_scan(X, detector, **parameters)
    return model.cells(fdr=fdr) if cells else model.check(fdr=fdr)

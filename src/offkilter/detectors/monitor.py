"""Checking a log a piece at a time."""

import hashlib
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from offkilter.detectors.one_record import record_cells, record_result
from offkilter.errors import OffkilterError, warn
from offkilter.explain.findings import Findings
from offkilter.logs.rows import Past
from offkilter.tables.formats.atomic import atomic_write
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import FrameStyle
from offkilter.tables.rows import Rows

_MANY_LATE = 20


class Monitor:
    """Made by `Detector.monitor`. Pieces that come in time order get the scores of the whole log.

    A row from before the latest one, or one that is sent again, is judged without a past and is
    not remembered. The memory that it takes does not grow. Use it from one thread at a time.

    Parameters
    ----------
    model : the fitted detector.
    state : a file from `save`, to go on from.

    Example
    -------
    >>> ok.Auto(time="rows").fit(good).monitor().check(today)["flagged"].to_list()
    [False, True]
    """

    def __init__(self, model: Any, state: str | PathLike[str] | None = None) -> None:
        self._model, log = model._portable(), model.fitted_.log
        self._model.n_jobs = model.n_jobs
        self._past: Past | None = None if log is None else log.start()
        if state is not None:
            self._load(state)

    def check[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F:
        """As `Detector.check`, for the log's next rows.

        Parameters
        ----------
        X : one or more rows.

        Example
        -------
        >>> ok.Auto(time="rows").fit(good).monitor().check(today[1])["flagged"].item()
        True
        """
        return FrameStyle.of(X).frame(self._step(X)[0].columns())

    def check_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """As `Detector.check_record`, for the log's next row.

        Parameters
        ----------
        record : values by column name.

        Example
        -------
        >>> monitor = ok.Auto(time="rows").fit(good).monitor()
        >>> monitor.check_record({"mass": 10.0, "width": 30.0})["flagged"]
        True
        """
        cells = record_cells(record, self._model.fitted_)
        return record_result(self._step(cells)[0], self._model.fitted_, cells)

    def findings(self, X: Any, *, fdr: float | None = None, cut: float | None = None) -> Findings:
        """As `Detector.findings`, for the log's next rows.

        Parameters
        ----------
        X, fdr, cut : as in `Detector.findings`.

        Example
        -------
        >>> ok.Auto(time="rows").fit(good).monitor().findings(today)
        <Findings: 1 of 2 rows flagged>
        """
        return self._model._with_evidence(*self._step(X, fdr, cut))

    def _step(
        self, X: Any, fdr: float | None = None, cut: float | None = None
    ) -> tuple[Findings, Rows]:
        """A piece that is refused leaves the past as it was."""
        past = self._past and self._past.copy()
        findings, rows = self._model._row_findings(X, fdr, cut, past=past)
        trace = findings._trace
        if self._past is not None and trace is not None:
            _warn_if_late(np.count_nonzero(trace.rows.stamps.instants < self._past.instant[0]))
        self._past = past
        return findings, rows

    def save(self, path: str | PathLike[str]) -> None:
        """Write the recent past, for `Detector.monitor`. The file is replaced whole or not at all.

        Parameters
        ----------
        path : the file to write.

        Example
        -------
        >>> model = ok.Auto(time="rows").fit(good)
        >>> model.monitor().save("line3.state")
        >>> model.monitor("line3.state").check(today).height
        2
        """
        arrays: dict[str, Any] = self._past.arrays() if self._past else {}
        with atomic_write(path) as file:
            np.savez(file, model=self._fingerprint(), **arrays)

    def _load(self, path: str | PathLike[str]) -> None:
        start = self._past.arrays() if self._past else {}
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
                is_own = np.array_equal(saved["model"], self._fingerprint())
                arrays = {name: saved[name].astype(float) for name in start} if is_own else {}
            if any(arrays[name].shape != start[name].shape for name in arrays):
                raise ValueError("its arrays have the wrong shapes")
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise OffkilterError(
                f"{path} cannot be read as a monitor's state ({error}). Name a file that a "
                "monitor saved, or a new one."
            ) from None
        if not is_own:
            raise OffkilterError(
                f"{path} holds the state of another model. Delete it, or name a new file, to "
                "start afresh."
            )
        for name, values in arrays.items():
            start[name][...] = values

    def _fingerprint(self) -> np.ndarray:
        gaussian = self._model.fitted_.gaussian
        content = (
            gaussian.mean.tobytes() + gaussian.scale.tobytes() + type(self._model).__name__.encode()
        )
        return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)

    def _next(self) -> Monitor:
        """A copy that can go on by itself."""
        other = object.__new__(Monitor)
        other._model, other._past = self._model, self._past and self._past.copy()
        return other


def _warn_if_late(n_rows: int | np.integer) -> None:
    if n_rows >= _MANY_LATE:
        warn(
            f"{n_rows:,} rows are older than rows that came before them, so they were judged "
            "without a past. Sort the log by time, oldest first."
        )

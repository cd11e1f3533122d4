"""Rows as a format's reader hands them over, before layout is removed and text is typed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from offkilter.tables.formats.header import Header
from offkilter.tables.formats.layout import Layout

STORED_TYPES = pl.Enum(["text", "boolean", "duration", "other"])


@dataclass(frozen=True)
class RawRows:
    frame: pl.DataFrame
    names: tuple[str, ...]  # "" where the header gives none
    layout: Layout
    first_row: int = 1
    header: Header | None = None  # None in a format that holds nothing but records
    written: Callable[[], pl.DataFrame] | None = None  # where `frame` is not as the file has it
    stored: pl.DataFrame | None = None  # each cell's type, where `frame` has only its text
    faults: Mapping[int, str] = frozendict()  # by row number, why it cannot be a record
    index: tuple[str, ...] = ()  # columns that only number the rows

    def kept(
        self, frame: pl.DataFrame, keep: np.ndarray, headings: pl.Series | None, layout: Layout
    ) -> RawRows:
        """Some rows of `frame`, which is these rows after any that were held back."""
        written, n_kept = self.written, int(keep.sum())

        def part(cells: pl.DataFrame, headings: pl.Series | None = headings) -> pl.DataFrame:
            cells = cells if headings is None else cells.with_columns(headings)
            return cells.head(n_kept) if keep[:n_kept].all() else cells.filter(keep)

        return replace(
            self,
            frame=part(frame),
            layout=layout,
            written=written and (lambda: part(written())),
            stored=None if self.stored is None else part(self.stored, None),
        )

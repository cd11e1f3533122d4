"""Rows as a format's reader hands them over, before layout is removed and text is typed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats.header import Header
from offkilter.tables.formats.layout import Layout

STORED_TYPES = pl.Enum(["text", "boolean", "duration", "other"])


class Fault(NamedTuple):
    """Why a line cannot be a record. A file is refused for it, and a pipe goes on."""

    what: str  # follows "row 7" or "the line"
    advice: str

    @classmethod
    def of(cls, what: str, line: str, advice: str) -> Fault:
        return cls(f"{what}: {line.strip()[:80]!r}", advice)

    def error(self, row: int) -> OffkilterError:
        return OffkilterError(f"row {row} {self.what}. {self.advice}.")


@dataclass(frozen=True)
class RawRows:
    frame: pl.DataFrame
    names: tuple[str, ...]  # "" where the header gives none
    layout: Layout
    first_row: int = 1
    header: Header | None = None  # None in a format that holds nothing but records
    written: Callable[[], pl.DataFrame] | None = None  # where `frame` is not as the file has it
    stored: pl.DataFrame | None = None  # each cell's type, where `frame` has only its text
    faults: Mapping[int, Fault] = frozendict()  # by position in `frame`
    is_live: bool = False  # from a pipe, which no line may end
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

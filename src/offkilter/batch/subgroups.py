"""Batches cut between subgroups, since a chart scores each subgroup's mean."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.frames import as_text
from offkilter.tables.reading import Table
from offkilter.tables.schema import select


def whole_subgroups(batches: Iterable[Table], column: str | int) -> Iterator[Table]:
    """The last subgroup of each batch waits for the next, in which it may go on."""
    waiting: Table | None = None
    finished, n_rows = _Finished(column), 0
    for batch in batches:
        table = batch if waiting is None else _joined(waiting, batch)
        labels = _labels(table, column, n_rows)
        end = len(labels) - labels.rle().struct.field("len")[-1]
        waiting = table.slice(end, len(labels) - end)
        if end:
            finished.add(labels[:end], n_rows)
            n_rows += end
            yield table.slice(0, end)
    if waiting is not None:
        finished.add(_labels(waiting, column, n_rows), n_rows)
        yield waiting


def _joined(earlier: Table, later: Table) -> Table:
    frame = pl.concat([earlier.frame, later.frame], how="vertical_relaxed")
    written = pl.concat([earlier.as_written, later.as_written], how="vertical_relaxed")
    return Table(frame, later.name, later.layout, lambda: written)


def _labels(table: Table, column: str | int, rows_before: int) -> pl.Series:
    (at,) = select(column, table.frame.columns, "subgroup")
    labels = as_text(table.frame[:, at]).str.strip_chars().fill_null("")
    if len(blank := (labels == "").arg_true()):
        raise OffkilterError(
            f"Column {column!r} is blank in data row {rows_before + blank[0] + 1:,}. "
            "Give every row its subgroup."
        )
    return labels


class _Finished:
    """The subgroups that have been scored, as sorted hashes of 8 bytes."""

    def __init__(self, column: str | int) -> None:
        self._column, self._hashes = column, np.empty(0, np.uint64)

    def add(self, labels: pl.Series, rows_before: int) -> None:
        hashes, firsts = np.unique(labels.hash().to_numpy(), return_index=True)
        places = np.searchsorted(self._hashes, hashes)
        again = np.searchsorted(self._hashes, hashes, side="right") > places
        if again.any():
            row = int(firsts[again].min())
            raise OffkilterError(
                f"Subgroup {labels[row][:40]!r} returns in data row {rows_before + row + 1:,}, "
                "after it was scored. A table that is read in batches must keep each subgroup's "
                f"rows together: sort it by {self._column!r}."
            )
        self._hashes = np.insert(self._hashes, places, hashes)

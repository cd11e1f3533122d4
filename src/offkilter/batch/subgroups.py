"""Batches cut between subgroups, since a chart scores each subgroup's mean."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats.tidying import joined
from offkilter.tables.frames import as_cells
from offkilter.tables.reading import Table
from offkilter.tables.schema import Schema
from offkilter.tables.subgroups import find_subgroups, subgroup_position


def whole_subgroups(batches: Iterable[Table], schema: Schema) -> Iterator[Table]:
    """The last subgroup of each batch waits for the next, in which it may go on."""
    waiting: Table | None = None
    scored, n_rows = np.empty(0, np.uint64), 0  # the sorted hashes of subgroups' labels
    for batch in batches:
        table = batch if waiting is None else _joined(waiting, batch)
        cells = as_cells(table.frame)
        of_row, labels = find_subgroups(schema, cells, n_rows)
        hashes = pl.Series(labels).hash().to_numpy()
        again = np.searchsorted(scored, hashes, side="right") > np.searchsorted(scored, hashes)
        end = 1 + int(np.flatnonzero(of_row != of_row[-1]).max(initial=-1))
        again = again[of_row]
        again[end:] |= of_row[-1] in of_row[:end]
        if again.any():
            row, name = int(again.argmax()), table.frame.columns[subgroup_position(schema, cells)]
            raise OffkilterError(
                f"Subgroup {labels[of_row[row]][:40]!r} returns in data row {n_rows + row + 1:,}, "
                "after it was scored. A table that is read in batches must keep each subgroup's "
                f"rows together: sort it by {name!r}."
            )
        waiting = table.slice(end, len(of_row) - end)
        if end:
            finished = np.unique(hashes[of_row[:end]])
            scored = np.insert(scored, np.searchsorted(scored, finished), finished)
            n_rows += end
            yield table.slice(0, end)
    if waiting is not None:
        yield waiting


def _joined(earlier: Table, later: Table) -> Table:
    table = joined([earlier, later], later.name)
    written = table.as_written  # now, or each batch would keep hold of all those before it
    return replace(table, layout=later.layout, _written=lambda: written)

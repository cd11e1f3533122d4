"""Taking in a training table: refusing what cannot be learnt from, and keeping hold of the rest."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.errors import OffkilterError, warn
from offkilter.model.fitted import FittedModel, empty_rows
from offkilter.native import columns, threads
from offkilter.native.matrices import all_finite
from offkilter.tables.frames import Cells, FrameStyle
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema
from offkilter.tables.subgroups import find_subgroups
from offkilter.wording import listed

# A larger table stays in the caller's memory, and its own scores wait until they are asked for.
_COPIED_CELLS = 1 << 20
_SURVEY_CELLS = 1 << 19
_ROWS_TO_MISS_A_COLUMN = 10
_FEWEST_ROWS_FOR_A_LIMIT = 20
_MOST_CAUSES = 5


def require_rows(cells: Cells) -> None:
    if cells.n_columns == 0:
        raise OffkilterError(
            f"The table has no columns: 0 feature(s) (shape=({cells.n_rows}, 0)) while a minimum "
            "of 1 is required. Check that it was read properly."
        )
    if cells.n_rows < 2:
        found = "only one row (1 sample)" if cells.n_rows else "no rows"
        raise OffkilterError(
            f"The table has {found}. Fit on at least 2 normal rows, and 20 or more if you can."
        )


def require_values(n_rows: int) -> None:
    if n_rows < 2:
        raise OffkilterError("Fewer than 2 rows of the table have values. Fit on more rows.")


def require_variation(schema: Schema) -> None:
    if not schema.varying.any():
        why = "; ".join(f"{column.name!r}: {column.note}" for column in schema.columns[:6])
        raise OffkilterError(
            f"The table has no usable column ({why}). Add a column that varies, or name one with "
            "numeric= or categorical= (--numeric, --categorical) if it was set aside wrongly."
        )


@dataclass(frozen=True)
class FittedTable:
    """The training table, kept so that its own rows can be checked later."""

    rows: Rows
    style: FrameStyle
    usable: Ints | None  # the rows that have values, if not all
    stray_cells: dict[tuple[int, int], object]  # by row and watched column
    ranges: tuple[Floats, Floats]
    groups: Ints | None  # each row's subgroup
    fingerprint: float | None  # None if `rows` is our own copy
    cells: Cells  # for a reason to quote

    @classmethod
    def of(cls, cells: Cells, rows: Rows, schema: Schema, style: FrameStyle) -> FittedTable:
        empty, stray_at, ranges, fingerprint, complete = _contents(rows, schema)
        rows = replace(rows, complete=complete)
        written = schema.written(cells)
        strays = {(row, j): written(row, schema.order[j]) for row, j in stray_at.tolist()}
        if strays:
            warn_of_strays(strays, schema)
        usable = np.flatnonzero(~empty) if empty.any() else None
        groups = None if schema.with_role("group") is None else find_subgroups(schema, cells)[0]
        if len(rows) * rows.n_columns > _COPIED_CELLS:
            return cls(rows, style, usable, strays, ranges, groups, fingerprint, cells)
        rows, known = rows.copy(), {}
        if rows.fields is None and not (strays or schema.alters_numbers):  # no need to copy twice
            known = dict(zip(schema.order, np.asarray(rows.numbers).T, strict=False))
        return cls(rows, style, usable, strays, ranges, groups, None, cells.copy(known))

    @property
    def usable_rows(self) -> Rows:
        return self.rows if self.usable is None else self.rows.only(self.usable)

    @property
    def is_borrowed(self) -> bool:
        return self.fingerprint is not None

    def unchanged_rows(self, schema: Schema) -> Rows:
        if self.is_borrowed and _contents(self.rows, schema).checksum != self.fingerprint:
            raise OffkilterError(
                "The training table was changed in place after fit, so its rows can no longer "
                "be checked. Fit again, or fit on a copy."
            )
        return self.rows


def warn_of_strays(
    strays: dict[tuple[int, int], object], schema: Schema, counts: Ints | None = None
) -> None:
    """With each watched column's `counts`, `strays` need hold only its first."""
    first: dict[int, tuple[int, object]] = {}
    counts = np.bincount([column for _, column in strays]) if counts is None else counts
    for (row, column), value in strays.items():
        first.setdefault(column, (row, value))
    for column, (row, value) in list(first.items())[:10]:
        more = f", and so do {counts[column] - 1:,} more" if counts[column] > 1 else ""
        warn(
            f"Column {schema.watched[column].name!r} holds numbers, but data row {row + 1:,} has "
            f"{str(value)[:40]!r}{more}. Such cells were left out of the fit. Correct them, or "
            "pass categorical= (--categorical) if the column holds categories."
        )


def warn_of_doubtful_columns(schema: Schema) -> None:
    for column in [each for each in schema.watched if each.kind == "number" and each.note][:10]:
        warn(
            f"Column {column.name!r} is used as a number, but {column.note}. If that is wrong, "
            "pass ignore= or categorical= (--ignore, --categorical)."
        )


def warn_of_blank_columns(rows: Rows, schema: Schema) -> None:
    """A dead sensor raises no alarm by itself, since each row is judged on the cells it has."""
    if len(rows) < _ROWS_TO_MISS_A_COLUMN:
        return
    blank = np.array([not column.is_retired for column in schema.watched])
    for part in (slice(_ROWS_TO_MISS_A_COLUMN), *threads.slices(len(rows), 8192)):
        blank &= rows.block(part).blanks().all(axis=0)
        if not blank.any():
            return
    names = [repr(schema.watched[at].name) for at in np.flatnonzero(blank)]
    warn(f"No row has a value for {listed(names, 6)}, so rows were judged on the other columns.")


def warn_of_doubtful_limit(n_rows: int, rule: str) -> None:
    if rule == "empirical" and n_rows < _FEWEST_ROWS_FOR_A_LIMIT:
        warn(f"With only {n_rows} training rows, the limit is a guess. Use 20 or more.")


def warn_of_far_rows(fitted: FittedModel) -> None:
    if count := sum(len(each.rows) for each in fitted.set_apart):
        causes = [each.describe() for each in fitted.set_apart[:_MOST_CAUSES]]
        causes += ["and more"] * (len(fitted.set_apart) > _MOST_CAUSES)
        how_many = f"{count:,} training rows look" if count > 1 else "1 training row looks"
        warn(f"{how_many} wrong and did not count in the fit: {'; '.join(causes)}.")


class _Contents(NamedTuple):
    empty: Mask
    strays: Ints  # the row and column of each unreadable number
    ranges: tuple[Floats, Floats]
    checksum: float
    complete: bool


def _contents(rows: Rows, schema: Schema) -> _Contents:
    empty, strays = np.zeros(len(rows), bool), [np.empty((0, 2), np.intp)]

    rows = replace(rows, complete=False)

    def survey(part: slice) -> tuple[Floats, Floats, float, bool]:
        block = rows.unscreened(part)
        low, high, checksum = columns.ranges(block.numbers)
        complete = bool(np.isfinite(checksum)) and all_finite(low) and all_finite(high)
        if not complete:
            block, unreadable = rows.screened(part)
            low, high, _ = columns.ranges(block.numbers)
            checksum = columns.ranges(np.nan_to_num(block.numbers, nan=1.0))[2]
            if unreadable is not None and unreadable.any():
                strays.append(np.argwhere(unreadable) + np.array([part.start, 0]))
        if not (complete and schema.varying[: schema.n_numbers].any()):
            empty[part] = empty_rows(block, schema)
        return low, high, checksum, complete

    parts = threads.slices(len(rows), max(1, _SURVEY_CELLS // rows.n_columns))
    low, high, checksums, complete = zip(*threads.spread(survey, parts), strict=True)
    ranges = reduce(np.minimum, low), reduce(np.maximum, high)
    strays.sort(key=lambda cells: cells[:1, 0].sum())
    return _Contents(empty, np.concatenate(strays), ranges, sum(checksums), all(complete))

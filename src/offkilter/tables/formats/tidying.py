"""From cells to a table: rows that are no records and unwanted columns go, and text is typed."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate

import polars as pl

from offkilter.errors import OffkilterError, warn
from offkilter.tables.formats import limits
from offkilter.tables.formats.blank_codes import find_blank_codes, without_codes
from offkilter.tables.formats.carrying import carried
from offkilter.tables.formats.cell_types import type_cells
from offkilter.tables.formats.layout import Facts, Layout, name_key
from offkilter.tables.formats.naming import unique_names
from offkilter.tables.formats.options import ReadOptions, option
from offkilter.tables.formats.raw_rows import RawRows
from offkilter.tables.formats.sifting import is_empty, sift


@dataclass(frozen=True, eq=False)
class Table:
    r"""A file's rows with the record of how they were read, as `open_table` returns them.

    Parameters
    ----------
    frame : the rows, typed.
    name : the file's name, for messages.
    layout : every guess, the rows that were skipped, and the columns' units.
    faults : from a pipe, the position of each line that could not be read, with the reason. Its
        row in `frame` is blank.
    origins : from a folder or a pattern, each row's `source_file` and its `source_row` there,
        which counts rows of data from 1.

    Example
    -------
    >>> import io
    >>> from offkilter.tables.reading import open_table
    >>> table = open_table(io.BytesIO(b"Line 3\n\nlot,mass\nA,1.50 kg\nB,2.25 kg\n"))
    >>> table.frame.row(0), table.as_written.row(0)
    (('A', 1.5), ('A', '1.50 kg'))
    >>> table.layout.header_row, table.layout.units["mass"]
    (3, 'kg')
    """

    frame: pl.DataFrame
    name: str
    layout: Layout
    _written: Callable[[], pl.DataFrame] = field(repr=False)
    faults: Mapping[int, str] = frozendict()
    origins: pl.DataFrame | None = field(default=None, repr=False)

    @cached_property
    def as_written(self) -> pl.DataFrame:
        """The rows and columns of `frame`, with each cell as the file has it.

        A stored index, which `frame` leaves out, comes last.
        """
        return self._written()

    def for_format(self, format: str) -> pl.DataFrame:
        """The cells to write so that none changes, in a format as `format_of` names it."""
        return carried(self.frame, self.as_written, self.layout, format)

    def slice(self, start: int, length: int) -> Table:
        frame = self.frame.slice(start, length)
        faults = {at - start: why for at, why in self.faults.items() if 0 <= at - start < length}
        origins = None if self.origins is None else self.origins.slice(start, length)
        return replace(
            self,
            frame=frame,
            _written=lambda: self.as_written.slice(start, length),
            faults=faults,
            origins=origins,
        )


def joined(tables: Sequence[Table], name: str) -> Table:
    """One below another, with the layout of the first."""
    stack = partial(pl.concat, how="vertical_relaxed")
    starts = accumulate((table.frame.height for table in tables), initial=0)
    faults = {
        start + at: why
        for table, start in zip(tables, starts, strict=False)
        for at, why in table.faults.items()
    }
    origins = [table.origins for table in tables if table.origins is not None]
    return Table(
        stack([table.frame for table in tables]),
        name,
        tables[0].layout,
        lambda: stack([table.as_written for table in tables]),
        faults,
        stack(origins) if origins else None,
    )


def merge_facts(earlier: Facts, layout: Layout) -> Facts:
    """What earlier rows showed, completed by what these rows show."""
    facts = layout.facts()
    for key in ("kinds", "units", "blank_codes"):
        facts[key] |= earlier.get(key, {})
    return facts


def tidy(runs: Iterable[RawRows], name: str, options: ReadOptions, like: Facts) -> Iterator[Table]:
    """A table for each run of rows that holds data."""
    empty_columns: tuple[int, ...] = ()
    is_first = True
    for raw in sift(runs, name, options):
        if raw.frame.is_empty():
            continue
        if is_first:
            empty_columns = _empty_columns(raw)
        elif filled := set(empty_columns) - set(_empty_columns(raw)):
            warn(f"{name}: column {min(filled)} has no name and began empty, so it is left out.")
        names = dict(zip(raw.frame.columns, unique_names(raw.names), strict=True))
        names = {key: names[key] for at, key in enumerate(names, 1) if at not in empty_columns}
        index = {key: key for key in raw.index if name_key(key) not in like.get("kinds", {})}
        chosen = _chosen({key: names[key] for key in names if key not in index}, options)
        frame = _named(raw.frame, chosen)
        if not raw.is_live:
            _check_lengths(frame)
        faults = {at: f"the line {fault.what}" for at, fault in raw.faults.items()}
        if faults:
            frame = pl.DataFrame([_blank_at(cells, list(faults)) for cells in frame])
            warn(f"{name}: a line that cannot be read is kept as a blank row.")
        layout = replace(
            raw.layout,
            empty_columns=empty_columns,
            left_out=tuple(names[key] for key in names if key not in chosen),
            stored={chosen[key]: each for key in chosen if (each := _stored_type(raw, key))},
        )
        typed, layout = type_cells(frame, layout, options, like)
        layout = replace(
            layout,
            units={**_header_units(raw, chosen), **layout.units},
            blank_codes={} if options.missing else _blank_codes(typed, name, like),
        )
        like, is_first = merge_facts(like, layout), False
        written = partial(_as_written, raw.written or raw.frame.clone, chosen | index)
        yield Table(without_codes(typed, layout.blank_codes), name, layout, written, faults)


def _blank_at(cells: pl.Series, rows: list[int]) -> pl.Series:
    return cells.clone().scatter(rows, None) if cells.dtype == pl.String else cells


def _stored_type(raw: RawRows, key: str) -> str | None:
    """The type that all of a column's cells have in a typed file, if text would not show it."""
    if raw.stored is None:
        return "text" if raw.header is None and raw.frame[key].dtype == pl.String else None
    types = raw.stored[key].drop_nulls().unique().to_list()
    return types[0] if len(types) == 1 and types != ["other"] else None


def _header_units(raw: RawRows, names: dict[str, str]) -> dict[str, str]:
    units = raw.header.units if raw.header else {}
    return {names[str(column)]: units[column] for column in units if str(column) in names}


def _blank_codes(frame: pl.DataFrame, name: str, like: Facts) -> dict[str, float]:
    """A code that the earlier rows did not have stays a number, and so gets flagged."""
    if "kinds" not in like:
        return find_blank_codes(frame, name)
    known = like.get("blank_codes", {})
    return {own: known[name_key(own)] for own in frame.columns if known and name_key(own) in known}


def _as_written(written: Callable[[], pl.DataFrame], names: dict[str, str]) -> pl.DataFrame:
    return _named(written(), names)


def _named(frame: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    return pl.DataFrame([frame[key].alias(name) for key, name in names.items()])


def _empty_columns(cells: RawRows) -> tuple[int, ...]:
    columns = enumerate(zip(cells.frame, cells.names, strict=True), 1)
    return tuple(
        at for at, (column, name) in columns if not name and is_empty(column.to_frame()).all()
    )


def _chosen(names: dict[str, str], options: ReadOptions) -> dict[str, str]:
    """The columns that `columns` and `ignore` leave. One that is ignored need not be there."""
    present = list(names.values())

    def matching(wanted: str) -> list[str]:
        return (
            [wanted]
            if wanted in present
            else [name for name in present if name_key(name) == name_key(wanted)]
        )

    for wanted in options.columns:
        if not matching(wanted):
            close = difflib.get_close_matches(wanted, present, n=5, cutoff=0)
            raise OffkilterError(
                f"it has no column {wanted!r}, named in {option('columns', wanted)}. "
                f"The closest are {', '.join(map(repr, close))}."
            )
    kept = {name for wanted in options.columns for name in matching(wanted)} or set(present)
    kept -= {name for unwanted in options.ignore for name in matching(unwanted)}
    if not kept:
        raise OffkilterError(
            f"no column is left by {option('ignore', options.ignore[0])}. Ignore fewer."
        )
    return {key: name for key, name in names.items() if name in kept}


def _check_lengths(frame: pl.DataFrame) -> None:
    for size in frame.select(pl.col(pl.String).str.len_bytes().max()):
        is_long = (size.item() or 0) > limits.MAX_CELL_LENGTH
        if is_long and (frame[size.name].str.len_chars() > limits.MAX_CELL_LENGTH).any():
            raise limits.long_cell(f"column {size.name!r}")

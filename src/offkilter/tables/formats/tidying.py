"""From cells to a table: empty rows, footers and unwanted columns go, and text is typed."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import polars as pl

from offkilter.errors import OffkilterError, warn
from offkilter.tables.formats import footer, limits
from offkilter.tables.formats.cell_types import PADDING, type_cells
from offkilter.tables.formats.header import unique_names
from offkilter.tables.formats.layout import Facts, Layout, RawRows, SkippedRow, name_key
from offkilter.tables.formats.options import ReadOptions, option

_STAND_INS = (-99, -200, -999, -9999, -99_999, -32_768)


@dataclass(frozen=True, eq=False)
class Table:
    r"""A file's rows with the record of how they were read, as `open_table` returns them.

    Parameters
    ----------
    frame : the rows, typed.
    name : the file's name, for messages.
    layout : every guess, the rows that were skipped, and the columns' units.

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

    @cached_property
    def as_written(self) -> pl.DataFrame:
        """The rows and columns of `frame`, with each cell as the file has it."""
        return self._written()

    def slice(self, start: int, length: int) -> Table:
        frame = self.frame.slice(start, length)
        return Table(frame, self.name, self.layout, lambda: self.as_written.slice(start, length))


def merge_facts(earlier: Facts, layout: Layout) -> Facts:
    """What earlier rows showed, completed by what these rows show."""
    facts = layout.facts()
    for key in ("kinds", "units"):
        facts[key] |= earlier.get(key, {})
    return facts


def tidy(runs: Iterable[RawRows], name: str, options: ReadOptions, like: Facts) -> Iterator[Table]:
    """A table for each run of cells that holds data."""
    empty_columns: tuple[int, ...] = ()
    is_first = True
    for cells, footer_rows in _without_footer(runs, name, options):
        cells, rows = _without_layout_rows(cells)
        if cells.frame.is_empty():
            continue
        if is_first:
            empty_columns = _empty_columns(cells)
            _warn_of_specifications(cells.layout, name)
        elif filled := set(empty_columns) - set(_empty_columns(cells)):
            warn(f"{name}: column {min(filled)} has no name and began empty, so it is left out.")
        names = dict(zip(cells.frame.columns, unique_names(cells.names), strict=True))
        names = {key: names[key] for at, key in enumerate(names, 1) if at not in empty_columns}
        chosen = _chosen(names, options)
        layout = replace(
            cells.layout,
            skipped_rows=cells.layout.skipped_rows + footer_rows,
            empty_columns=empty_columns,
            left_out=tuple(names[key] for key in names if key not in chosen),
        )
        frame = _named(cells.frame, chosen)
        _check_lengths(frame)
        typed, layout = type_cells(frame, layout, options, like)
        if is_first and not options.missing:
            _warn_of_stand_ins(typed, name)
        like, is_first = merge_facts(like, layout), False
        yield Table(
            typed,
            name,
            layout,
            partial(_as_written, cells.written, rows, chosen) if cells.written else frame.clone,
        )


def _as_written(
    written: Callable[[], pl.DataFrame], rows: pl.Series, names: dict[str, str]
) -> pl.DataFrame:
    return _named(written().head(len(rows)).filter(rows), names)


def _named(frame: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    return pl.DataFrame([frame[key].alias(name) for key, name in names.items()])


def _without_footer(
    runs: Iterable[RawRows], name: str, options: ReadOptions
) -> Iterator[tuple[RawRows, tuple[SkippedRow, ...]]]:
    """Rows that look like a footer are held back, and come out as data if more data follows."""
    held = above = None
    footer_rows: tuple[SkippedRow, ...] = ()
    for cells in runs:
        if cells.layout.header_row is None:
            yield cells, ()
            continue
        frame = cells.frame if held is None else pl.concat([held, cells.frame])
        first_row = cells.first_row - (frame.height - cells.frame.height)
        end = _end_of_data(frame, above, options.footer_rows)
        data, held = frame.head(end), frame.slice(end)
        above = (data if above is None else pl.concat([above, data])).tail(footer.CONTEXT_ROWS)
        filled = (~_is_empty(held)).arg_true()
        footer_rows = tuple(
            SkippedRow.of(first_row + end + at, "footer", held.row(at)) for at in filled
        )
        layout = replace(cells.layout, empty_rows=held.height - len(filled))
        yield replace(cells, frame=data, first_row=first_row, layout=layout), footer_rows
    if footer_rows and options.footer_rows is None:
        row, _, text = footer_rows[0]
        warn(
            f"{name}: skipped {len(footer_rows)} footer row(s) from row {row} ({text!r}). "
            f"If they are data, pass {option('footer_rows', 0)}."
        )


def _end_of_data(frame: pl.DataFrame, above: pl.DataFrame | None, footer_rows: int | None) -> int:
    filled = (~_is_empty(frame)).arg_true()
    if len(filled) <= (footer_rows or 0):
        return 0
    end = filled[-1 - (footer_rows or 0)] + 1
    if footer_rows is not None:
        return end
    last = frame.head(end) if above is None else pl.concat([above, frame.head(end)])
    return max(0, end - footer.count_footer(last.tail(footer.CONTEXT_ROWS).rows()))


def _is_empty(frame: pl.DataFrame) -> pl.Series:
    empty = pl.repeat(True, frame.height, eager=True)
    for cells in sorted(frame, key=lambda cells: cells.dtype == pl.String):
        if not empty.any():
            break
        is_text = cells.dtype == pl.String
        empty &= cells.str.strip_chars(PADDING).fill_null("") == "" if is_text else cells.is_null()
    return empty


def _without_layout_rows(cells: RawRows) -> tuple[RawRows, pl.Series]:
    """Drop empty rows, and the header where it recurs, as in files that were joined."""
    frame, layout = cells.frame, cells.layout
    if layout.header_row is None:
        return cells, pl.repeat(True, frame.height, eager=True)
    empty = _is_empty(frame)
    named = [(column, name) for column, name in zip(frame, cells.names, strict=True) if name]
    repeats = pl.repeat(
        len(named) > 1 and all(column.dtype == pl.String for column, _ in named),
        frame.height,
        eager=True,
    )
    for column, name in named:
        if not repeats.any():
            break
        repeats &= column.str.strip_chars(PADDING).eq_missing(name)
    if all(name.isdigit() for _, name in named):  # 0,1,2 may as well be data
        repeats &= False
    skipped = [
        SkippedRow.of(cells.first_row + at, "header again", cells.names)
        for at in repeats.arg_true()
    ]
    layout = replace(
        layout,
        skipped_rows=(*layout.skipped_rows, *skipped),
        empty_rows=layout.empty_rows + int(empty.sum()),
    )
    rows = ~(empty | repeats)
    return replace(cells, frame=frame if rows.all() else frame.filter(rows), layout=layout), rows


def _empty_columns(cells: RawRows) -> tuple[int, ...]:
    columns = enumerate(zip(cells.frame, cells.names, strict=True), 1)
    return tuple(
        at for at, (column, name) in columns if not name and _is_empty(column.to_frame()).all()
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


def _warn_of_specifications(layout: Layout, name: str) -> None:
    if rows := [row for row in layout.skipped_rows if row.role == "specification"]:
        warn(
            f"{name}: skipped {len(rows)} specification rows from row {rows[0].row} "
            f"({rows[0].text!r}). If they are data, move them below the first other row."
        )


def _warn_of_stand_ins(frame: pl.DataFrame, name: str) -> None:
    """Loggers write -999 and the like for no reading, but only the user knows that for sure."""
    for cells in frame.head(5000):
        if cells.dtype.is_numeric() and (lowest := cells.min()) in _STAND_INS:
            others = cells.filter(cells != lowest)
            if 0 < len(others) < cells.count() - 1 and (others > float(lowest) / 4).all():  # type: ignore[arg-type]
                warn(
                    f"{name}: {lowest:g} recurs in column {cells.name!r}, far below its other "
                    f"values. If it means missing, pass {option('missing', int(lowest))}."  # type: ignore[arg-type]
                )
                return

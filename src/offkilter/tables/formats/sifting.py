"""Records parted from the rows around and among them, which are named in the layout."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError, warn
from offkilter.tables.formats.asides import Asides, find_asides, heading_column
from offkilter.tables.formats.body import FEWEST_ROWS
from offkilter.tables.formats.cell_types import PADDING
from offkilter.tables.formats.header import Header
from offkilter.tables.formats.layout import SkippedRow
from offkilter.tables.formats.options import ReadOptions, option
from offkilter.tables.formats.raw_rows import Fault, RawRows

_CONTEXT_ROWS = 300
_MOST_NAMED = 6


def sift(blocks: Iterable[RawRows], name: str, options: ReadOptions) -> Iterator[RawRows]:
    """Rows that look like a footer are held back, and are judged again if more rows follow."""
    sieve = None
    for raw in blocks:
        if raw.header is None:
            yield raw
            continue
        sieve = sieve or _Sieve(raw.header, options.footer_rows)
        yield sieve.records(raw)
        if sieve.other_tables:
            break
    if sieve:
        sieve.tell(name)


def is_empty(frame: pl.DataFrame) -> np.ndarray:
    empty = pl.repeat(True, frame.height, eager=True)
    for cells in sorted(frame, key=lambda cells: cells.dtype == pl.String):
        if not empty.any():
            break
        is_text = cells.dtype == pl.String
        empty &= cells.str.strip_chars(PADDING).fill_null("") == "" if is_text else cells.is_null()
    return empty.to_numpy() if empty.any() else np.zeros(frame.height, bool)


class _Sieve:
    def __init__(self, header: Header, footer_rows: int | None) -> None:
        self.header, self.footer_rows = header, footer_rows
        self.earlier: pl.DataFrame | None = None  # rows given out already, then those held back
        self.n_held = self.n_records = 0
        self.faults: dict[int, Fault] = {}  # by row number
        self.heading: str | None = None
        self.left_out: list[SkippedRow] = []
        self.footer: list[SkippedRow] = []
        self.other_tables: list[SkippedRow] = []

    def records(self, raw: RawRows) -> RawRows:
        frame = raw.frame if self.earlier is None else pl.concat([self.earlier, raw.frame])
        first_row = raw.first_row - (frame.height - raw.frame.height)
        start = frame.height - raw.frame.height - self.n_held
        self.faults |= {raw.first_row + at: fault for at, fault in raw.faults.items()}
        keep = ~is_empty(frame)
        keep[[row - first_row for row in self.faults]] = True
        filled = np.flatnonzero(keep) if not keep.all() else np.arange(frame.height)
        found = self._asides(frame, filled, first_row)
        if raw.is_live and found.tables:  # rows that no longer fit are flagged, not left unread
            found = Asides(int(filled[-1]) + 1, found.roles)
        end = max(start, found.end)
        roles = {row: role for row, role in found.roles.items() if start <= row < end}
        keep[:start] = keep[end:] = keep[list(roles)] = False
        self.n_records += int(keep.sum())

        shown = raw.written() if raw.written and raw.stored is not None else frame

        def listed(row: int, role: str) -> SkippedRow:
            return SkippedRow.of(first_row + int(row), role, shown.row(row))

        skipped = [listed(row, role) for row, role in sorted(roles.items())]
        self.left_out += [row for row in skipped if row.role not in ("header again", "heading")]
        if found.tables:
            self._check_choice(frame, found, filled, first_row)
            self.other_tables = [listed(row, "another table") for row, _ in found.tables]
        held = filled[np.searchsorted(filled, end) :][: 0 if found.tables else None]
        self.footer = [listed(row, "footer") for row in held]
        faults = {row: fault for row, fault in self.faults.items() if keep[row - first_row]}
        if faults and not raw.is_live:
            raise faults[min(faults)].error(min(faults))
        places = np.searchsorted(np.flatnonzero(keep) + first_row, list(faults)) if faults else ()
        raw = replace(raw, faults=dict(zip(map(int, places), faults.values(), strict=True)))
        self.faults = {row: fault for row, fault in self.faults.items() if row >= first_row + end}
        self.earlier, self.n_held = frame[max(0, end - _CONTEXT_ROWS) :], frame.height - end
        layout = replace(
            raw.layout,
            skipped_rows=(*raw.layout.skipped_rows, *skipped, *self.footer, *self.other_tables),
            empty_rows=frame.height - start - len(filled) + int(np.searchsorted(filled, start)),
        )
        headings = self._headings(frame, roles, start, skipped)
        return raw.kept(frame, keep, headings, layout)

    def _asides(self, frame: pl.DataFrame, filled: np.ndarray, first_row: int) -> Asides:
        if len(filled) <= (self.footer_rows or 0):
            return Asides(0)
        repeats = _repeats(frame, self.header.names)
        if self.footer_rows is not None:
            end = int(filled[-1 - self.footer_rows]) + 1
            return Asides(end, dict.fromkeys(repeats, "header again"))
        faulty = [row - first_row for row in self.faults]
        found = find_asides(frame, filled, self.header, [*repeats, *faulty])
        found.roles |= dict.fromkeys(repeats, "header again")
        return found

    def _headings(
        self, frame: pl.DataFrame, roles: dict[int, str], start: int, skipped: list[SkippedRow]
    ) -> pl.Series | None:
        """A heading in a column of its own belongs to each row of its group."""
        column = heading_column(self.header) if self.footer_rows is None else None
        if column is None:
            self.left_out += [row for row in skipped if row.role == "heading"]
            return None
        cells = frame.to_series(column).clone()
        if others := [row for row, role in roles.items() if role != "heading"]:
            cells.scatter(others, None)
        cells = pl.concat([cells[:start], cells[start:].forward_fill()])
        cells = cells.fill_null(self.heading) if self.heading else cells
        self.heading = cells[-1] if len(cells) else None
        return cells

    def _check_choice(
        self, frame: pl.DataFrame, found: Asides, filled: np.ndarray, first_row: int
    ) -> None:
        """Refuse to choose between tables of like size."""
        starts = [row for row, _ in found.tables]
        heights = np.diff(np.searchsorted(filled, [*starts, frame.height])) - 1
        widths = [sum(cell is not None for cell in frame.row(row)) for row in starts]
        size = self.n_records * self.header.body.used.sum()
        is_rival = (heights >= FEWEST_ROWS) & (2 * heights * widths > size)
        is_rival &= self.header.chosen_by == "structure"
        is_rival |= [row in found.roles for row in starts]
        if self.header.chosen_by == "user" or not is_rival.any():
            return
        above = [row.text for row in self.header.skipped if row.row < self.header.row][-1:]
        own = (self.header.row, (above or [" ".join(self.header.names).strip()])[0])
        tables = [own, *((first_row + row, title) for row, title in found.tables)]
        named = ", ".join(f"row {row} ({title[:60]!r})" for row, title in tables[:_MOST_NAMED])
        raise OffkilterError(
            f"it holds {len(tables)} tables, with their names in {named}. Pick one by that row, "
            f"as in {option('header_row', tables[1][0])}."
        )

    def tell(self, name: str) -> None:
        if limits := [row for row in self.header.skipped if row.role == "specification"]:
            warn(
                f"{name}: skipped {len(limits)} specification rows from row {limits[0].row} "
                f"({limits[0].text!r}). If they are data, move them below the first other row."
            )
        above = [row for row in self.header.skipped if row.role == "another table"]
        if others := above + self.other_tables:
            named = ", ".join(f"row {row} ({text!r})" for row, _, text in others[:_MOST_NAMED])
            warn(
                f"{name}: read the table at row {self.header.row or 1}, and not the one at "
                f"{named}. For another, pass {option('header_row', others[0].row)}."
            )
        for what, rows in (
            ("total(s), heading(s) or note(s) within the table", self.left_out),
            ("footer row(s)", self.footer),
        ):
            if rows and self.footer_rows is None:
                row, _, text = min(rows)
                warn(
                    f"{name}: skipped {len(rows)} {what} from row {row} ({text!r}). "
                    f"If they are data, pass {option('footer_rows', 0)}."
                )


def _repeats(frame: pl.DataFrame, names: tuple[str, ...]) -> list[int]:
    """Where the header recurs, as in files that were joined."""
    named = [(column, name) for column, name in zip(frame, names, strict=True) if name]
    is_text = all(column.dtype == pl.String for column, _ in named)
    if len(named) < 2 or not is_text or all(name.isdigit() for _, name in named):  # 0,1 may be data
        return []
    repeats = pl.repeat(True, frame.height, eager=True)
    for column, name in named:
        if not repeats.any():
            break
        repeats &= column.str.strip_chars(PADDING).eq_missing(name)
    return repeats.arg_true().to_list()

"""Where the column names stand among the first rows of a sheet or a text file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import limits
from offkilter.tables.formats.cell_types import PADDING, looks_blank, looks_like_value
from offkilter.tables.formats.footer import SPECIFICATION
from offkilter.tables.formats.layout import Facts, SkippedRow, name_key
from offkilter.tables.formats.options import option
from offkilter.tables.names import DIGIT

HEAD_ROWS = 200
_SPECIFICATION = re.compile(rf"({SPECIFICATION}|min|max)[ .:：]*", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[（].*[)\]）]|.*[%°℃µμ²³Ω$€£¥円].*|\w{1,4}/\w{1,4}|[ymdhs/:. -]{5,}"
    r"|[kmcnuhd]?(m|g|s|l|v|a|w|n|pa|hz|bar|wh|j|k|c|f|t|h)|min|sec|rpm|pp[mb]|psi|pcs|db"
    r"|deg ?[cf]?|in|ft|lbs?|nm|eur|usd|jpy|個|秒|分|units?|単位|단위|单位",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # "" where a column has none
    row: int  # from 1; 0 if there is no header
    rows_before_data: int
    skipped: tuple[SkippedRow, ...]


class _Grid:
    """The first rows, with each cell marked as filled, a value (number or date), or a word."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        width = max(map(len, rows))
        limits.check_columns(width)
        self.rows = [
            [cell.strip(PADDING) for cell in row] + [""] * (width - len(row)) for row in rows
        ]
        cells = pl.Series([cell for row in self.rows for cell in row], dtype=pl.String)
        self.filled, self.values, blank = (
            marks.to_numpy().reshape(len(rows), width)
            for marks in (cells != "", looks_like_value(cells), looks_blank(cells))
        )
        self.words = ~self.values & ~blank
        self.counts = self.filled.sum(axis=1)
        body = self.counts > self.counts.max() / 2
        self.used = 2 * self.filled[body].sum(axis=0) >= body.sum()
        values, words = self.values[body].sum(axis=0), self.words[body].sum(axis=0)
        self.measured = (values > 0) & (values >= words - 3) & (3 * values >= words)

    def is_wide(self, row: int) -> bool:
        return 2 * self.filled[row, self.used].sum() > self.used.sum()

    def is_labels(self, row: int) -> bool:
        """Whether the row has words where the table has values."""
        words, values = self.words[row, self.measured].sum(), self.values[row, self.measured].sum()
        return words > values if self.measured.any() else not self.values[row].any()


def find_header(rows: Sequence[Sequence[str]], header_row: int | None, like: Facts) -> Header:
    if not any(cell.strip(PADDING) for row in rows for cell in row):
        raise OffkilterError("it is empty. Check that it was saved or exported in full.")
    grid = _Grid(rows if header_row else _comments_joined(rows))
    if header_row and (header_row > len(rows) or not grid.counts[header_row - 1]):
        raise OffkilterError(
            f"{option('header_row', header_row)} points at an empty row. Rows count from 1."
        )
    known = header_row - 1 if header_row else _row_of_names(grid, like.get("kinds", {}))
    main = _main_row(grid) if known is None else known
    if header_row == 0 or (known is None and _is_data(grid, main)):
        main = int(np.flatnonzero(grid.counts)[0]) if header_row == 0 else main
        main = _first_of_data(grid, main)
        return Header(("",) * len(grid.rows[0]), 0, main, _listed(grid, range(main), "title"))

    above = [main - 1] if main and header_row is None and _is_groups(grid, main - 1) else []
    below: list[int] = []
    for row in range(main + 1, len(rows)):
        if not _continues_header(grid, row, _names(grid, main, [], below)):
            break
        below.append(row)
    names = _names(grid, main, above, below)
    skipped = _listed(grid, range(main - len(above)), "title")
    skipped += _listed(grid, above + below, "part of the header")
    specifications = _specifications(grid, main + 1 + len(below))
    skipped += _listed(grid, specifications, "specification")
    return Header(tuple(names), main + 1, specifications.stop, skipped)


def unique_names(names: Sequence[str]) -> list[str]:
    """Tidy names: `column_3` where there is none, and `x_2` for the second `x`."""
    tidy = [_tidy(name) or f"column_{place}" for place, name in enumerate(names, 1)]
    taken, copies, result = set(tidy), Counter[str](), []
    for name in tidy:
        copies[name] += 1
        if copies[name] > 1:
            while f"{name}_{copies[name]}" in taken:
                copies[name] += 1
            name = f"{name}_{copies[name]}"
            taken.add(name)
        result.append(name)
    return result


def _comments_joined(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Opening lines marked "# " as one cell each, unless the last of them is itself the header."""
    count = sum(1 for _ in takewhile(lambda row: not row or row[0].startswith("# "), rows))
    named = []
    if 0 < count < len(rows) and rows[count - 1]:
        first, *others = rows[count - 1]
        if looks_like_value(pl.Series(rows[count], dtype=pl.String)).any():
            named = [[first.removeprefix("# "), *others]]
    return [*([" ".join(row)] for row in rows[: count - len(named)]), *named, *rows[count:]]


def _tidy(name: str) -> str:
    if name == "*" or re.fullmatch(r"\^.*\$", name):  # polars would take it for a pattern
        name += "_"
    return re.sub(r"\s*[\r\n]\s*", " ", unicodedata.normalize("NFC", name.strip(PADDING)))


def _listed(grid: _Grid, rows: Sequence[int], role: str) -> tuple[SkippedRow, ...]:
    return tuple(SkippedRow.of(row + 1, role, grid.rows[row]) for row in rows if grid.counts[row])


def _row_of_names(grid: _Grid, names: Collection[str]) -> int | None:
    """The first row that has most of an earlier file's names."""
    for row, cells in enumerate(grid.rows if names else ()):
        if 2 * len({name_key(cell) for cell in cells if cell}.intersection(names)) > len(names):
            return row
    return None


def _main_row(grid: _Grid) -> int:
    """The first wide row, unless better names follow it with no data in between."""
    wide = [row for row in range(len(grid.rows)) if grid.is_wide(row)]
    main = wide[0] if wide else int(np.flatnonzero(grid.counts)[0])
    for row in wide[1:-1]:
        if grid.is_labels(row) and not grid.values[row].any() and _is_preamble(grid, main, row):
            main = row
    return main


def _is_preamble(grid: _Grid, main: int, row: int) -> bool:
    """Whether the rows from `main` up to the labels in `row` are export details or group names."""
    above = [at for at in range(main, row) if grid.counts[at]]
    widest, after_gap = grid.counts[above].max(), above[-1] < row - 1
    distinct, distinct_above = (len(set(grid.rows[at]) - {""}) for at in (row, main))
    if 2 * distinct < grid.used.sum() and distinct <= distinct_above:
        return False
    if not grid.measured.any():  # all text: only position tells names from data
        is_grouped = (
            row == main + 1
            and 2 * distinct_above <= grid.counts[main]
            and distinct == grid.used.sum()
        )
        return is_grouped or (widest <= 2 and widest < grid.counts[row] and after_gap)
    if all(is_specification(grid.rows[at]) for at in above):
        return True
    keys = [(at, grid.filled[at].argmax()) for at in above]
    if all(grid.rows[at][column].endswith((":", "：")) for at, column in keys):
        return True
    if row == main + 1 and not grid.values[main].any():
        return distinct > distinct_above and not _is_units(grid, row)
    if not all(grid.words[key] for key in keys):
        return False
    are_pairs = widest <= 2 and after_gap and len(above) <= max(10, len(grid.rows) - row)
    return widest < grid.counts[row] or are_pairs


def _is_data(grid: _Grid, row: int) -> bool:
    """Whether the first row holds values, as opposed to numbers for names (years, wavelengths)."""
    values = grid.values[row]
    if not values.any() or grid.words[row, grid.measured].any():
        return False

    def rises(at: int) -> bool:
        cells = pl.Series(grid.rows[at]).filter(values).cast(pl.Float64, strict=False)
        return not cells.null_count() and bool((cells.diff().drop_nulls() > 0).all())

    cells = [cell for cell, is_value in zip(grid.rows[row], values, strict=True) if is_value]
    if len(cells) > 1 and cells == [str(number) for number in range(len(cells))]:
        return False
    later = range(row + 1, min(row + 6, len(grid.rows)))
    if len(cells) >= 3 and _is_ordered(cells) and _heads_identifiers(grid, row):
        return False
    is_whole = all(cell.isdigit() for cell in cells)
    is_series = len(cells) >= (3 if is_whole else 8) and rises(row)
    below = [grid.rows[at][column] for at in later for column in np.flatnonzero(values)]
    stands_out = is_whole and 2 * sum(map(str.isdigit, below)) < sum(map(bool, below))
    return not (is_series and later and (stands_out or not any(map(rises, later))))


def _is_ordered(cells: list[str]) -> bool:
    """Rising or falling throughout, as numbers or else as text, which suits times."""
    numbers = pl.Series(cells).cast(pl.Float64, strict=False)
    keys = cells if numbers.null_count() else numbers.to_list()
    return sorted(set(keys)) in (keys, keys[::-1])


def _heads_identifiers(grid: _Grid, row: int) -> bool:
    """Whether the row opens with a plain word, such as Sample, above only the likes of S1."""
    first, *below = (_label(cells) for cells in grid.rows[row:] if any(cells))
    return len(below) >= 3 and not DIGIT.search(first) and all(map(DIGIT.search, below))


def _first_of_data(grid: _Grid, row: int) -> int:
    """In a file with no header, sparse rows of values above the first wide one are data too."""
    while row and grid.values[row - 1].any() and not grid.words[row - 1, grid.measured].any():
        row -= 1
    return row


def _is_groups(grid: _Grid, row: int) -> bool:
    is_title = grid.counts[row] == 1 and grid.filled[row, grid.used.argmax()]
    return bool(grid.counts[row]) and not is_title and not grid.values[row].any()


def _is_units(grid: _Grid, row: int) -> bool:
    words = [cell for cell, is_word in zip(grid.rows[row], grid.words[row], strict=True) if is_word]
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words)


def _has_levels(grid: _Grid, row: int) -> bool:
    """Whether a word of the row comes again in its column, in a row of data."""
    later = row + 1 + np.flatnonzero(grid.values[row + 1 :].any(axis=1))
    columns = np.flatnonzero(grid.words[row])
    return any(
        grid.rows[at][column] == grid.rows[row][column] for at in later for column in columns
    )


def _continues_header(grid: _Grid, row: int, names: list[str]) -> bool:
    """Units or sub-names. A row in doubt is data, where its words are reported as stray cells."""
    if set("".join(grid.rows[row])) == {"-"}:  # "no unit" or a rule, unless they could be blanks
        return not grid.filled[row, grid.used].all() or "---" in grid.rows[row][0]
    labels = grid.words[row] & grid.measured
    if grid.values[row].any() or not labels.any() or _has_levels(grid, row):
        return False
    if _is_units(grid, row):
        return True
    cells = [grid.rows[row][column] for column in np.flatnonzero(labels)]
    if len(set(cells)) == grid.measured.sum() > 2:
        return True
    spans = _spread(names)
    copies = Counter(spans)
    return all(copies[spans[column]] > 1 or not spans[column] for column in np.flatnonzero(labels))


def is_specification(row: Sequence[str]) -> bool:
    return bool(_SPECIFICATION.fullmatch(_label(row)))


def _label(row: Sequence[str]) -> str:
    return next(filter(None, row), "")


def _specifications(grid: _Grid, start: int) -> range:
    """Two or more rows such as USL and LSL before the data, unless their labels come again."""
    labels = list(map(_label, grid.rows[start:]))
    found = list(map(_label, takewhile(is_specification, grid.rows[start:])))
    are_apart = 2 <= len(found) < len(labels) and all(labels.count(each) == 1 for each in found)
    return range(start, start + len(found) * are_apart)


def _names(grid: _Grid, main: int, above: list[int], below: list[int]) -> list[str]:
    """The main row's names. Other header rows are joined in only to tell equal names apart."""
    own = grid.rows[main]
    names, copies, merged = list(own), Counter(own), _spread(own)
    for row in below:
        # A name that is merged across columns stands in the first, with the others empty.
        goes_on = np.append(~grid.filled[main, 1:] & grid.filled[row, 1:], False)
        for column, cell in enumerate(grid.rows[row]):
            if cell and (not own[column] or goes_on[column] or copies[own[column]] > 1):
                names[column] = f"{names[column] or merged[column]} {cell}".strip()
    for row in above:
        copies, groups = Counter(names), _spread(grid.rows[row])
        for column, name in enumerate(names):
            if not name:
                names[column] = grid.rows[row][column]
            elif copies[name] > 1 and len(set(groups) - {""}) > 1:
                names[column] = f"{groups[column]} {name}".strip()
    return names


def _spread(cells: list[str]) -> list[str]:
    """A merged cell's text in each of the columns that it spans."""
    return pl.Series(cells).replace("", None).forward_fill().fill_null("").to_list()

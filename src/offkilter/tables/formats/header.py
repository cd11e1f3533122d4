"""Where the names stand above a table's body, and which rows below them are not yet data."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables.formats import naming
from offkilter.tables.formats.body import FEWEST_ROWS, Body, find_body
from offkilter.tables.formats.cell_types import PADDING
from offkilter.tables.formats.grid import Grid
from offkilter.tables.formats.layout import Facts, SkippedRow, name_key
from offkilter.tables.formats.options import option
from offkilter.tables.formats.summaries import as_matrix
from offkilter.tables.formats.vocabulary import FAILURE, SUMMARY, are_units

HEAD_ROWS = 200
MOST_HEAD_ROWS = 3000  # if the first rows may all be a preamble
_GOOD_NAMES = 0.6
_QUANTITY = re.compile(r"[+-]?[\d.,]+ ?([^\W\d]{1,4})")


@dataclass(frozen=True, eq=False)
class Header:
    names: tuple[str, ...]  # "" where a column has none
    row: int  # from 1; 0 if there is no header
    rows_before_data: int
    skipped: tuple[SkippedRow, ...]
    units: Mapping[int, str]  # by column, from 0
    grid: Grid
    body: Body
    chosen_by: Literal["user", "names", "structure"]  # "names" are an earlier file's


def find_header(rows: Sequence[Sequence[str]], header_row: int | None, like: Facts) -> Header:
    if not any(cell.strip(PADDING) for row in rows for cell in row):
        raise OffkilterError("it is empty. Check that it was saved or exported in full.")
    grid = Grid(rows if header_row else _comments_joined(rows))
    if header_row and (header_row > len(rows) or not grid.counts[header_row - 1]):
        raise OffkilterError(
            f"{option('header_row', header_row)} points at an empty row. Rows count from 1."
        )
    filled, known = np.flatnonzero(grid.counts), like.get("kinds", {})
    main = header_row - 1 if header_row else _row_of_names(grid, known)
    by: Any = "user" if header_row is not None else "structure" if main is None else "names"
    body = find_body(grid, filled if main is None else _table_below(grid, main))
    if by == "structure":
        main = _best_names(grid, body)
    if header_row == 0 or main is None:
        start = int(filled[0]) if header_row == 0 else _first_record(grid, body)
        titles = _listed(grid, range(start), "title")
        return Header(("",) * grid.width, 0, start, titles, {}, grid, body, by)

    above = [main - 1] if main and header_row is None and _is_groups(grid, body, main - 1) else []
    below, limits = _rows_below_names(grid, body, main)
    skipped = _titles(grid, main - len(above))
    skipped += _listed(grid, above + below, "part of the header")
    skipped += _listed(grid, limits, "specification")
    return Header(
        naming.names(grid, body, main, above, below, known),
        main + 1,
        max([main, *below, *limits]) + 1,
        tuple(sorted(skipped)),
        naming.units(grid, body, above + below),
        grid,
        body,
        by,
    )


def may_be_preamble(lines: Sequence[str]) -> bool:
    """Whether the first lines end in short ones that open with a word, as a long form would."""
    last = [line for line in lines[-8:] if line.strip()]
    is_short = all(len(re.findall(r"[^,;\t|\n]+", line)) <= 3 for line in last)
    is_wordy = all(re.match(r"\W*[^\W\d]", line) for line in last)
    return len(lines) >= HEAD_ROWS and is_short and is_wordy


def _listed(grid: Grid, rows: Sequence[int], role: str) -> tuple[SkippedRow, ...]:
    return tuple(SkippedRow.of(row + 1, role, grid.rows[row]) for row in rows if grid.counts[row])


def _titles(grid: Grid, end: int) -> tuple[SkippedRow, ...]:
    """The rows above the header. A smaller table among them is marked at its names."""
    titles = _listed(grid, range(end), "title")
    if len(titles) > FEWEST_ROWS:
        body = find_body(grid, np.flatnonzero(grid.counts[:end]))
        is_table = len(body.rows) >= FEWEST_ROWS and body.measured.sum() >= 2
        if is_table and (names := _best_names(grid, body)) is not None:
            return tuple(
                each._replace(role="another table") if each.row == names + 1 else each
                for each in titles
            )
    return titles


def _comments_joined(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Opening lines marked "# " as one cell each, unless the last of them is itself the header."""
    count = sum(1 for _ in takewhile(lambda row: not row or row[0].startswith("# "), rows))
    named = []
    if 0 < count < len(rows) and rows[count - 1] and Grid([rows[count]]).values.any():
        first, *others = rows[count - 1]
        named = [[first.removeprefix("# "), *others]]
    return [*([" ".join(row)] for row in rows[: count - len(named)]), *named, *rows[count:]]


def _row_of_names(grid: Grid, names: Collection[str]) -> int | None:
    """The first row that has most of an earlier file's names."""
    for row, cells in enumerate(grid.rows if names else ()):
        if 2 * len({name_key(cell) for cell in cells if cell}.intersection(names)) > len(names):
            return row
    return None


def _table_below(grid: Grid, main: int) -> np.ndarray:
    """The filled rows below the names, as far as words that follow records and a gap."""
    rows = main + 1 + np.flatnonzero(grid.counts[main + 1 :])
    has_values = grid.values[rows].any(axis=1)
    ends = (np.diff(rows, prepend=main) > 1) & ~has_values & (has_values.cumsum() > 1)
    return np.array([main]) if not len(rows) else rows[: ends.argmax() if ends.any() else None]


def _is_wide(grid: Grid, body: Body, row: int) -> bool:
    return 2 * grid.filled[row, body.used].sum() > body.used.sum()


def _is_labels(grid: Grid, body: Body, row: int) -> bool:
    """Whether the row has words where records have values."""
    return grid.words[row, body.measured].sum() > grid.values[row, body.measured].sum()


def _is_record(grid: Grid, body: Body, row: int) -> bool:
    cells = grid.rows[row]
    return bool(
        grid.values[row, body.measured].any()
        and not grid.words[row, body.measured].any()
        and grid.filled[row, body.used].mean() > 0.7
        and (body.has_key(cells) if body.key_pattern else not _is_set_apart(cells[body.key]))
    )


def _is_set_apart(label: str) -> bool:
    return label.endswith((":", "：", "=")) or bool(SUMMARY.search(label))


def _best_names(grid: Grid, body: Body) -> int | None:
    """Going up from the body, the row that names the most columns, in the first stack with any."""
    rows = np.flatnonzero(grid.counts[: body.rows[len(body.rows) // 2] + 1]).tolist()
    if not body.measured.any():
        return _names_above_words(grid, body, rows)
    if len(body.rows) > 30:
        rows = [row for row in rows if row < body.rows[15]]
    best, most, fallback, is_adjacent = None, 0.0, None, False
    is_narrow = body.used.sum() <= 2
    for place, row in reversed(list(enumerate(rows))):
        is_wide = _is_wide(grid, body, row)
        has_gap = place + 1 < len(rows) and rows[place + 1] > row + 1 and not body.is_spaced
        if best is not None and (has_gap or not is_wide) and (most > _GOOD_NAMES or is_narrow):
            break
        score = _score(grid, body, row) if is_wide else 0.0
        if score and _is_among_records(grid, body, rows[: place + 1]):
            fallback, score = row if fallback is None or place == 0 else fallback, 0.0
        # Names stand above what explains them, unless the row above is the end of a form.
        is_form = (
            is_narrow and body.key_pattern and not FAILURE.search(" ".join(grid.rows[best or 0]))
        )
        if score > most or (score and score == most and is_adjacent and not is_form):
            best, most = row, score
        is_adjacent = bool(score)
    best = fallback if best is None else best
    return None if best is None else grid.rows.index(grid.rows[best])  # files may have been joined


def _score(grid: Grid, body: Body, row: int) -> float:
    """How well the row names the columns: 1 if each has a word of its own."""
    if _are_settings([cell for cell in grid.rows[row] if cell]):
        return 0.0
    if not _is_labels(grid, body, row):
        return 0.9 * _are_values_names(grid, body, row)
    records = body.rows[body.rows != row][:50]
    names = {
        cell
        for at in np.flatnonzero(body.used & grid.filled[row])
        if re.search(r"\w", cell := grid.rows[row][at])
        and not cell.endswith((":", "："))
        and not (grid.words[row, at] and any(grid.rows[other][at] == cell for other in records))
    }
    score = max(len(names) - grid.values[row].sum() / 2, 0.1) / body.used.sum()
    if grid.counts[row] > body.used.sum() and grid.filled[row, body.fill == 0].any():
        score *= 0.99
    return score * (0.55 if are_units(grid.words_of(row)) else 1)


def _are_settings(cells: list[str]) -> bool:
    """Quantities in several units, as in 5V and 1mA. Those in one, like 450nm, may be names."""
    units = [found[1] for cell in cells if (found := _QUANTITY.fullmatch(cell))]
    return 2 * len(units) > len(cells) and len(set(units)) > 1 and are_units(units)


def _is_among_records(grid: Grid, body: Body, rows: list[int]) -> bool:
    """Whether the last of the rows is a failed reading: it has a record's key, or follows one."""
    row = rows[-1]
    if body.has_key(grid.rows[row]) and _is_labels(grid, body, row):
        return True
    for above in reversed(rows[:-1]):
        if above < row - 1 and not body.is_spaced:
            return False
        if not _is_labels(grid, body, above):
            return _is_record(grid, body, above)
        row = above
    return False


def _are_values_names(grid: Grid, body: Body, row: int) -> bool:
    """Whether the row's values are names, such as years or wavelengths."""
    columns = np.flatnonzero(grid.values[row])
    later = (row + 1 + np.flatnonzero(grid.counts[row + 1 :]))[:5]
    cells, label = [grid.rows[row][at] for at in columns], grid.label(row)
    is_full = grid.filled[row, body.used][1:].all()
    if not (cells and len(later) and is_full) or _is_set_apart(label):
        return False
    if len(cells) > 1 and cells == [str(number) for number in range(len(cells))]:
        return True
    if (words := grid.words_of(row, body.measured)) and not grid.words[later][
        :, body.measured
    ].any():
        return not any(map(FAILURE.search, words))
    if len(cells) < 3 or not _is_ordered(cells):
        return False
    if body.key_pattern and not body.has_key(grid.rows[row]):
        return True
    below = [[grid.rows[at][column] for column in columns] for at in later]
    if not all(map(str.isdigit, cells)):
        return len(cells) >= 8 and not any(map(_is_ordered, below))
    n_whole = sum(cell.isdigit() for values in below for cell in values)
    stands_out = 2 * n_whole < grid.filled[later][:, columns].sum()
    return int(cells[0][:18]) < int(cells[-1][:18]) and (
        stands_out or not any(map(_is_ordered, below))
    )


def _is_ordered(cells: list[str]) -> bool:
    """Rising or falling throughout, as numbers or else as text, which suits times."""
    numbers = pl.Series(cells).cast(pl.Float64, strict=False)
    keys = cells if numbers.null_count() else numbers.to_list()
    return sorted(set(keys)) in (keys, keys[::-1])


def _names_above_words(grid: Grid, body: Body, rows: list[int]) -> int:
    """Where there are only words, position alone tells names from data."""
    wide = [row for row in rows if _is_wide(grid, body, row)] or rows
    full = [row for row in wide if grid.counts[row] > 2]
    is_form = full and full[0] > wide[0] and not grid.counts[full[0] - 1]
    main = full[0] if is_form else wide[0]
    distinct = [len(set(cells) - {""}) for cells in grid.rows[main : main + 3]]
    is_groups = len(distinct) == 3 and 2 * distinct[0] <= grid.counts[main]
    return main + bool(is_groups and distinct[1] == body.used.sum())


def _first_record(grid: Grid, body: Body) -> int:
    """With no header, the data reach up to the first row that has values in place of words."""
    start = body.rows[0]
    for row in np.flatnonzero(grid.counts[:start])[::-1]:
        if grid.values[row, body.measured].any() and not grid.words[row, body.measured].any():
            start = row
        elif not _is_wide(grid, body, row) and not _is_record(grid, body, max(0, row - 1)):
            break
    return int(start)


def _is_groups(grid: Grid, body: Body, row: int) -> bool:
    is_title = grid.counts[row] == 1 and grid.filled[row, : body.key + 1].any()
    return bool(grid.counts[row]) and not is_title and not grid.values[row].any()


def _rows_below_names(grid: Grid, body: Body, main: int) -> tuple[list[int], list[int]]:
    """Rows of units or further names, and rows of limits. A row in doubt is data."""
    rows = (main + 1 + np.flatnonzero(grid.counts[main + 1 :])).tolist()
    words: list[int] = []
    values: list[int] = []
    for place, row in enumerate(rows[:-1] if body.measured.any() else ()):
        cells, label = grid.rows[row], grid.label(row)
        if re.fullmatch(r"[-=_+ ]+", "".join(cells)):  # "no unit" or a rule, unless they are blanks
            if grid.filled[row, body.used].all() and len(label) < 3:
                break
            words.append(row)
        elif (
            (body.has_key(cells) and not SUMMARY.search(label))
            or _recurs(grid, row, rows[place + 1 :])
            or _has_failed(grid, body, row)
        ):
            break
        elif not grid.values[row, body.measured].any() or _is_labels(grid, body, row):
            if not _continues_names(grid, body, main, row):
                break
            words.append(row)
        elif body.key_pattern or not cells[body.key] or _is_set_apart(label):
            values.append(row)
        else:
            break
    within = [row for row in values if words and row < words[-1]]
    return words, values if _are_limits(grid, body, values) else within


def _recurs(grid: Grid, row: int, later: list[int]) -> bool:
    """Whether the row's first word comes again further down, other than in a joined file."""
    if not grid.words[row].any():
        return False
    at = grid.words[row].argmax()
    return any(
        grid.rows[other][at] == grid.rows[row][at]
        and grid.values[other].any()
        and grid.rows[other] != grid.rows[row]
        for other in later
    )


def _has_failed(grid: Grid, body: Body, row: int) -> bool:
    words = grid.words_of(row, body.measured)
    return 2 * sum(bool(FAILURE.search(word)) for word in words) > len(words)


def _continues_names(grid: Grid, body: Body, main: int, row: int) -> bool:
    words, key = grid.words_of(row, body.measured), grid.rows[row][body.key]
    if not words or are_units(grid.words_of(row)) or are_units(words):
        return bool(words)
    if key and len(set(grid.words_of(row))) == 1:  # the same remark throughout
        return False
    is_unlike_records = body.key_pattern or not key or len(set(words)) == body.measured.sum() > 2
    return bool(is_unlike_records and len(words) > 1) or naming.tells_apart(grid, main, row)


def _are_limits(grid: Grid, body: Body, rows: list[int]) -> bool:
    """Whether rows that open unlike records are also labelled, spelled or placed as limits are."""
    records = body.rows[body.rows > max(rows, default=0)]
    if not rows or not len(records):
        return False
    n_named = sum(bool(SUMMARY.search(grid.label(row))) for row in rows)
    if n_named >= (1 if body.key_pattern else 2):
        return True
    numeric = np.flatnonzero(body.numeric & (np.arange(grid.width) != body.key))

    def has_units(row: int) -> bool:
        return any(_QUANTITY.fullmatch(grid.rows[row][at]) for at in numeric)

    if len(records) < FEWEST_ROWS or not len(numeric):
        return False
    if any(map(has_units, rows)) and not has_units(records[0]):
        return True
    if len(rows) < 2:
        return False
    lacking = grid.filled[records].all(axis=0) & ~grid.filled[rows].any(axis=0) & ~body.numeric
    if lacking.any() and all(grid.words[row].any() for row in rows):
        return True
    cells = {str(at): [grid.rows[row][at] for row in [*rows, *records]] for at in numeric}
    bounds, data = np.split(as_matrix(pl.DataFrame(cells)), [len(rows)])
    above, below = ((side * data[:, None] < side * bounds).mean(axis=0) > 0.8 for side in (1, -1))
    is_bounded = (above.any(axis=0) | np.isnan(bounds).any(axis=0)) & (
        below.any(axis=0) | np.isnan(bounds).any(axis=0)
    )
    return bool(
        2 * (is_bounded & (above | below).any(axis=0)).sum() > np.isfinite(bounds).any(axis=0).sum()
    )

"""Columns' names and units, from the rows of a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from offkilter.tables.formats.body import Body
from offkilter.tables.formats.cell_types import PADDING
from offkilter.tables.formats.grid import Grid
from offkilter.tables.formats.layout import name_key
from offkilter.tables.formats.vocabulary import UNIT, are_units

_PHRASE_END = re.compile(r"[^\W\d_]{4,}( \S+)?")


def names(
    grid: Grid, body: Body, main: int, above: list[int], below: list[int], known: Collection[str]
) -> tuple[str, ...]:
    """The main row's names. Other rows are joined in to tell equal names apart, or if wrapped."""
    own = grid.rows[main]
    names, copies, merged = list(own), Counter(own), _spread(own)
    for row in below:
        # A name that is merged across columns stands in the first, with the others empty.
        goes_on = np.append(~grid.filled[main, 1:] & grid.filled[row, 1:], False)
        is_wrapped = row == below[0] and _is_wrapped(grid, row)
        for column, cell in enumerate(grid.rows[row]):
            is_needed = not own[column] or goes_on[column] or copies[own[column]] > 1
            is_whole = not is_wrapped or name_key(own[column]) in known
            if re.search(r"[^-=_+ ]", cell) and (is_needed or not is_whole):
                names[column] = f"{names[column] or merged[column]} {cell}".strip()
    for row in above:
        copies, groups = Counter(names), _spread(grid.rows[row])
        for column, name in enumerate(names):
            if not name:
                names[column] = grid.rows[row][column] if body.fill[column] else ""
            elif copies[name] > 1 and len(set(groups) - {""}) > 1:
                names[column] = f"{groups[column]} {name}".strip()
    return tuple(names)


def units(grid: Grid, body: Body, rows: list[int]) -> dict[int, str]:
    """By column: the cells of a row of units, and otherwise any cell in brackets."""
    found = {}
    for row in reversed(rows):
        words = grid.words_of(row, body.numeric)
        is_units = are_units(words) or are_units(grid.words_of(row)[:1])
        for column in np.flatnonzero(grid.words[row] & body.numeric).tolist():
            cell = grid.rows[row][column]
            unit = re.sub(r"^[(\[（]\s*(.*?)\s*[)\]）]$", r"\1", cell)
            is_key = column == body.key and not UNIT.fullmatch(cell)
            if (is_units or unit != cell) and not is_key and re.search(r"[^-\d.,\s]", unit):
                found[column] = unit
    return found


def tells_apart(grid: Grid, main: int, row: int) -> bool:
    """Whether all of the row's words stand below names that are merged, equal or missing."""
    spans = _spread(grid.rows[main])
    copies = Counter(spans)
    return all(copies[spans[at]] > 1 or not spans[at] for at in np.flatnonzero(grid.words[row]))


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


def _tidy(name: str) -> str:
    if name == "*" or re.fullmatch(r"\^.*\$", name):  # polars would take it for a pattern
        name += "_"
    return re.sub(r"\s*[\r\n]\s*", " ", unicodedata.normalize("NFC", name.strip(PADDING)))


def _is_wrapped(grid: Grid, row: int) -> bool:
    """Whether the row holds the ends of phrases, as opposed to units or a word for each type."""
    words = [word for word in grid.words_of(row) if word[0] not in "([（"]
    ends = [word for word in words if _PHRASE_END.fullmatch(word) and not UNIT.fullmatch(word)]
    return len(words) < 2 * min(len(ends), len(set(words)))


def _spread(cells: list[str]) -> list[str]:
    """A merged cell's text in each of the columns that it spans."""
    return list(accumulate(cells, lambda before, cell: cell or before, initial=""))[1:]

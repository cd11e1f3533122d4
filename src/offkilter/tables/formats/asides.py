"""Rows below the header that are no records: totals, notes, headings and further tables.

Only a row that is unlike the table's body is looked at, and a row in doubt is data.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from offkilter.tables.formats.cell_types import PADDING
from offkilter.tables.formats.grid import Grid
from offkilter.tables.formats.header import Header
from offkilter.tables.formats.summaries import Ledger
from offkilter.tables.formats.vocabulary import FAILURE, STATISTIC, SUMMARY, TOTAL

_ALWAYS_SEARCHED = 5000  # rows; a longer table is searched only if its ends hold an aside
_END_ROWS = 500
_MOST_ODD_CELLS = 200_000
_MOST_SUMS = 2000
_SURE_DIGITS = 3
_REMARK = re.compile(r"#[^A-Z]|[*※`]|//|[-=_]{3}|[(\[<].*[^\W\d].*[)\]>]$|\x1a|(?i:end|eof)\b|以上")
_PROSE = re.compile(r"[^\W\d]\s?[:：=]|。|(\S+ ){3}")


@dataclass
class Asides:
    """Positions count from the frame's first row."""

    end: int  # of the table, above any footer or further table
    roles: dict[int, str] = field(default_factory=dict)
    tables: list[tuple[int, str]] = field(default_factory=list)  # further ones: names, and title


def find_asides(
    frame: pl.DataFrame, filled: np.ndarray, header: Header, suspects: Collection[int]
) -> Asides:
    """`filled` lists the rows that are not empty, and `suspects` some that are known to be odd."""
    if frame.height > _ALWAYS_SEARCHED and not suspects and filled[-1] + 1 == len(filled):
        ends = pl.concat([frame.head(_END_ROWS), frame[filled[-1] - _END_ROWS : filled[-1] + 1]])
        if not find_asides(ends, np.arange(ends.height), header, ()).roles:
            return Asides(int(filled[-1]) + 1)
    is_odd = _odd_rows(frame, header, filled)
    is_odd[list(suspects)] = True
    places = np.flatnonzero(is_odd[filled])
    if len(places) > (most := max(2 * _END_ROWS, _MOST_ODD_CELLS // frame.width)):
        places = np.append(places[: most - _END_ROWS], places[-_END_ROWS:])
    if not len(places):
        return Asides(int(filled[-1]) + 1)
    return _Search(frame, filled, places, header).run()


def _odd_rows(frame: pl.DataFrame, header: Header, filled: np.ndarray) -> np.ndarray:
    """A quick look at a few columns, for rows that lack a record's key or its values."""
    body, columns = header.body, frame.get_columns()

    def matches(column: int, pattern: str) -> np.ndarray:
        cells = columns[min(column, frame.width - 1)]
        if cells.dtype != pl.String:
            return cells.is_not_null().to_numpy() & (r"\d" in pattern)
        return cells.str.strip_chars(PADDING).str.contains(pattern).fill_null(False).to_numpy()

    is_odd = ~matches(body.key, body.key_pattern or r"\d|.")
    if not body.key_pattern:
        is_odd |= matches(body.key, rf"{STATISTIC}|[:：=]$")
        labels = [row[body.key] for row in header.grid.rows[: header.rows_before_data]]
        is_odd |= columns[body.key].cast(pl.String).is_in(labels).fill_null(False).to_numpy()
    for column in np.flatnonzero((body.fill > 0) & ~body.measured)[:3]:
        is_odd |= matches(column, TOTAL)
    probes = np.flatnonzero(body.used & body.measured)
    pattern = r"\d" if len(probes) else r"\d|."
    probes = probes if len(probes) else np.flatnonzero(body.used)
    is_odd |= ~np.any([matches(at, pattern) for at in probes[-1 - (len(probes) > 2) :]], axis=0)
    if not body.key_pattern and len(filled) > 3 and probes[-1] < frame.width:
        with suppress(ValueError):  # a total whose label is a word like any other
            cells = columns[probes[-1]].gather(filled[-4:])
            *above, last = (abs(float(str(cell).replace(",", "."))) for cell in cells)
            is_odd[filled[-1]] |= last >= 0.99 * sum(above)
    return is_odd


class _Search:
    """Goes down the odd rows, a stretch at a time. `at` is a place among them."""

    def __init__(
        self, frame: pl.DataFrame, filled: np.ndarray, places: np.ndarray, header: Header
    ) -> None:
        self.frame, self.filled, self.places, self.header = frame, filled, places, header
        self.body, self.rows = header.body, filled[places].tolist()
        padding = [""] * (len(self.body.fill) - frame.width)
        self.grid = Grid([[*_texts(row), *padding] for row in frame[self.rows].rows()])
        gaps = np.diff(filled, prepend=filled[0] - 1)[places] - 1
        self.after_gap = gaps > self.body.is_spaced
        self.has_values = self.grid.values[:, self.body.measured].any(axis=1)
        self.found = Asides(int(filled[-1]) + 1)
        self.levels: set[str] = set()  # labels of odd rows that stayed data
        self.n_sums = 0

    def run(self) -> Asides:
        for stretch in np.split(
            np.arange(len(self.rows)), np.flatnonzero(np.diff(self.places) > 1) + 1
        ):
            for rows, names in self._cut_at_names(stretch.tolist()):
                is_last = names is None and self.places[rows[-1]] == len(self.filled) - 1
                closing = self._sift(rows, is_last, is_before_names=names is not None)
                if names is not None:
                    self._open_table(closing, names)
                elif closing and not self.found.tables:
                    self.found.end = self.rows[closing[0]]
                    self._strike(closing, "footer")
        return self.found

    @cached_property
    def ledger(self) -> Ledger:
        numeric = self.body.numeric[: self.frame.width].copy()
        numeric[self.body.key] &= numeric.sum() == 1 or not self.body.key_pattern
        ledger = Ledger(self.frame[:, np.flatnonzero(numeric)[:20].tolist()])
        for row in self.found.roles:
            ledger.strike(row)
        return ledger

    @cached_property
    def preamble(self) -> set[str]:
        return {_wording(row) for row in self.header.grid.rows[: self.header.rows_before_data]}

    def _strike(self, rows: list[int], role: str) -> None:
        for at in rows if not self.found.tables else ():
            self.found.roles[self.rows[at]] = role
            if "ledger" in vars(self):
                self.ledger.strike(self.rows[at])

    def _cut_at_names(self, stretch: list[int]) -> Iterator[tuple[list[int], int | None]]:
        """The stretch in parts, each with the row of names that follows it, if any."""
        rows: list[int] = []
        is_in_header = False
        for at in stretch:
            if is_in_header and self._is_of_header(at):
                self._strike([at], "header again")
            elif self._is_header_again(at) or self._is_names(at, rows):
                yield rows, at
                rows, is_in_header = [], True
            else:
                rows, is_in_header = [*rows[-_END_ROWS:], at], False
        if rows:
            yield rows, None

    def _is_of_header(self, at: int) -> bool:
        cells = self.grid.rows[at]
        is_again = _wording(cells) in self.preamble and not self.body.has_key(cells)
        return is_again and not self._is_header_again(at)

    def _is_header_again(self, at: int) -> bool:
        if not self.header.row:
            return False
        names, cells = self.header.grid.rows[self.header.row - 1], self.grid.rows[at]
        is_telling = sum(map(bool, names)) > 1 and not "".join(names).isdigit()  # 0,1 may be data
        return is_telling and names == cells

    def _is_names(self, at: int, before: list[int]) -> bool:
        """Whether these are distinct words, set apart from the rows above, with values below."""
        words, place = self.grid.words_of(at), self.places[at]
        is_apart = (
            self.after_gap[at]
            or any(self.after_gap[before])
            or (before and self._is_note(before[-1], False))
        )
        if not is_apart or self.grid.values[at].any() or self.body.has_key(self.grid.rows[at]):
            return False
        if len(set(words)) < max(2, 0.7 * len(words)) or words[0].endswith((":", "：")):
            return False
        if any(map(FAILURE.fullmatch, words)) or not self.body.measured.any():
            return False
        if not (below := self.frame[self.filled[place + 1 : place + 4]].rows()):
            return False
        grid = Grid([self.grid.rows[at], *map(_texts, below)])
        # Names that differ from the header's only in a number, as in "Read 2", open a table.
        is_title = _wording(grid.rows[0]) in self.preamble - {_wording(list(self.header.names))}
        if grid.words[1].sum() > len(words) or is_title:
            return False
        is_named = (grid.filled[1:] & grid.filled[0]).sum(axis=1) >= max(2, 0.7 * len(words))
        is_wider = grid.counts[1:] > grid.counts[0] + 1
        # Pairs are the lines of a form, unless numbers stand on both sides.
        n_values = grid.values[1:].sum(axis=1)
        return bool((is_named & ~is_wider & (n_values > (len(words) == 2))).any())

    def _open_table(self, titles: list[int], names: int) -> None:
        """The same names go on with the table, as on a new page, unless their title is another."""
        wordings = [_wording(self.grid.rows[at]) for at in titles]
        n_new = sum(wording not in self.preamble for wording in wordings)
        is_retitled = 2 * n_new > len(titles) and self.header.row > 1
        is_retitled &= not any(re.search(r"\d", self.grid.label(at)) for at in titles[:1])
        if self._is_header_again(names) and not is_retitled and not self.found.tables:
            self._strike(titles, "title again")
            self._strike([names], "header again")
            return
        if not self.found.tables:
            self.found.end = self.rows[[*titles, names][0]]
        title = " ".join(filter(None, self.grid.rows[titles[-1] if titles else names]))
        self.found.tables.append((self.rows[names], title))

    def _sift(self, rows: list[int], is_last: bool, is_before_names: bool) -> list[int]:
        """Strike the asides among the rows, and return those that close the table."""
        is_closing = is_last or is_before_names
        keyed = [at for at in rows if self._is_bare_record(at)]
        for place, at in enumerate(rows):
            may_close = is_closing and not (keyed and keyed[-1] >= at)
            follows_total = self.found.roles.get(self.rows[at - 1]) == "total" and place > 0
            if self._is_summary(at, rows[place + 1 : place + 30], may_close, follows_total):
                if may_close and is_last:
                    return rows[place:]
                self._strike([at], "total")
            elif may_close and self._opens_footer(at, len(rows) - place, is_before_names):
                return rows[place:]
            elif self._is_heading(at, follows_total):
                self._strike([at], "heading")
            elif at not in keyed[-1:] and self._is_note(at, bool(self.after_gap[at])):
                self._strike([at], "note")
            else:
                self.levels.add(self._summary_label(at))
        return []

    def _is_bare_record(self, at: int) -> bool:
        """Whether the row has a record's key, which is a finding even with nothing beside it."""
        cells = self.grid.rows[at]
        key = cells[self.body.key]
        is_wordy = self.body.measured[self.body.key] and self.grid.words[at, self.body.key]
        is_like = self.body.has_key(cells) and not is_wordy and not _REMARK.match(key)
        return is_like and not self._summary_label(at)

    def _summary_label(self, at: int) -> str:
        return next((word for word in self.grid.words_of(at)[:3] if SUMMARY.search(word)), "")

    def _is_summary(self, at: int, after: list[int], is_closing: bool, follows_total: bool) -> bool:
        label, cells = self._summary_label(at), self.grid.rows[at]
        is_unlike = bool(self.body.key_pattern or not cells[self.body.key])
        is_unlike &= not self.body.has_key(cells)
        is_total = bool(re.search(TOTAL, label))
        if (
            label
            and label not in self.levels
            and self.rows[at] > self.filled[0]
            and self.has_values[at]
        ):
            is_bare_total = is_total and len(re.sub(TOTAL, "", label).strip(" .:：")) in (0, 5)
            is_block = any(self._summary_label(row) not in ("", label) for row in after[:1])
            is_block = is_block and all(self._summary_label(row) != label for row in after)
            if is_closing and (is_unlike or is_bare_total or is_block or self.after_gap[at]):
                return True
            if is_unlike and (is_total or follows_total):
                return True
        numeric = self.body.numeric[: self.frame.width]
        if not self.grid.values[at, : len(numeric)][numeric].any() or self.n_sums > _MOST_SUMS:
            return False
        if not (label or is_unlike or (is_closing and not self.body.key_pattern)):
            return False
        self.n_sums += 1
        if self.ledger.sum_digits(self.rows[at]) >= (1 if is_total else _SURE_DIGITS):
            return True
        is_named = label and label not in self.levels
        if not is_unlike or not (is_named or is_closing):
            return False
        return self.ledger.statistic_digits(self.rows[at]) >= (1 if is_named else _SURE_DIGITS)

    def _opens_footer(self, at: int, n_left: int, is_before_names: bool) -> bool:
        cells = self.grid.rows[at]
        is_short = 2 * self.grid.filled[at, self.body.used].sum() <= self.body.used.sum()
        if is_before_names and _wording(cells) in self.preamble:
            return True
        if self.found.roles.get(self.rows[at] - 1) == "header again" and not self.has_values[at]:
            return True
        if not self.grid.words[at].any() and not _REMARK.match(self.grid.label(at)):
            return False
        if self.after_gap[at]:
            is_form = n_left > 1 and self.body.key_pattern and not FAILURE.search(" ".join(cells))
            return bool(
                is_short or is_form or (not self.has_values[at] and not self._is_failed(at))
            )
        if is_before_names and self.body.key_pattern and not self.has_values[at]:
            return not FAILURE.search(" ".join(cells))
        is_prose = _PROSE.search(" ".join(cells)[:200].strip()) and (
            is_short or not self.has_values[at]
        )
        is_reading = (
            self.body.numeric[self.body.key]
            and n_left == 1
            and not _PROSE.search(cells[self.body.key])
        )
        is_labelled = self.grid.filled[at, : self.body.key + 1].any()
        is_doubtful = is_reading or FAILURE.search(" ".join(cells))
        return self._is_note(at, False) or bool(is_prose and is_labelled and not is_doubtful)

    def _is_failed(self, at: int) -> bool:
        """Whether the row has a word in place of each reading."""
        words = self.grid.words_of(at, self.body.measured)
        return len(words) > 1 and (len(set(words)) == 1 or any(map(FAILURE.fullmatch, words)))

    def _is_note(self, at: int, is_apart: bool) -> bool:
        label, count = self.grid.label(at), self.grid.counts[at]
        if self.has_values[at] or not self.grid.filled[at, : self.body.key + 1].any():
            return False
        if _REMARK.match(label) and not FAILURE.fullmatch(label):
            # Stars or dashes in every cell are what an instrument prints for no reading.
            is_lone = count == 1 and (self.body.used.sum() > 1 or label == "```")
            return bool(is_lone or (re.search(r"\w", label) and not FAILURE.search(label)))
        is_unlike = self.body.key_pattern or _PROSE.search(label)
        is_worded = self.grid.words[at].any() and not self._is_bare_record(at)
        is_failure = FAILURE.search(" ".join(self.grid.rows[at]))
        return bool(is_apart and count <= 2 and is_unlike and is_worded and not is_failure)

    def _is_heading(self, at: int, follows_total: bool) -> bool:
        """A lone word above a group: in a column of its own, or where the first group has one."""
        if not _is_lone_word(self.grid, at) or FAILURE.search(self.grid.label(at)):
            return False
        if (column := heading_column(self.header)) is not None:
            return bool(self.grid.filled[at, column])
        is_unlike = self.body.key_pattern and not self._is_bare_record(at)
        opens = (
            self.rows[0] == self.filled[0] and _is_lone_word(self.grid, 0) and len(self.rows) > 1
        )
        return bool(is_unlike and self.body.used.sum() > 1 and (opens or follows_total))


def heading_column(header: Header) -> int | None:
    """A column left of the records that holds only the headings of their groups."""
    grid, start = header.grid, header.rows_before_data
    first = start + int((grid.counts[start:] > 0).argmax()) if start < len(grid.rows) else 0
    if first < start or not _is_lone_word(grid, first):
        return None
    column = int(grid.filled[first].argmax())
    return column if column < header.body.key and not header.body.fill[column] else None


def _is_lone_word(grid: Grid, row: int) -> bool:
    return grid.counts[row] == 1 and grid.words[row].any()


def _texts(row: tuple[object, ...]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]


def _wording(cells: list[str]) -> str:
    """What a line keeps from page to page, or from day to day."""
    return re.sub(r"[\W\d]+", "", "".join(cells))

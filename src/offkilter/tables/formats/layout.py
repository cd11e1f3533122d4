"""How a file was read: every guess, in a form that can be shown and reused."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

Facts = Mapping[str, Any]

_SHOWN_ROWS = 20
_MARKS = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space", ".": "point"}
_ORDERS = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}


def name_key(name: str) -> str:
    """What two column names share when they differ only in case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class SkippedRow(NamedTuple):
    row: int
    role: str
    text: str

    @classmethod
    def of(cls, row: int, role: str, cells: Any) -> SkippedRow:
        text = ", ".join(str(cell) for cell in cells if cell not in (None, ""))
        return cls(row, role, text if len(text) <= 80 else text[:77] + "...")


@dataclass(frozen=True)
class Layout:
    """Rows count from 1. `kinds` says how each column's cells were spelled."""

    format: str
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    skipped_rows: tuple[SkippedRow, ...] = ()
    empty_rows: int = 0
    empty_columns: tuple[int, ...] = ()
    left_out: tuple[str, ...] = ()
    kinds: Mapping[str, str] = frozendict()
    units: Mapping[str, str] = frozendict()

    def facts(self) -> dict[str, Any]:
        """Plain JSON data to pass as `like`, so that a later file is read as this one was."""
        return {
            "encoding": self.encoding,
            "separator": self.separator,
            "decimal": self.decimal,
            "date_order": self.date_order,
            "kinds": {name_key(name): kind for name, kind in self.kinds.items()},
            "units": {name_key(name): unit for name, unit in self.units.items()},
        }

    def describe(self) -> list[tuple[str, str]]:
        """Labels and values to show. Text from the file is quoted, with escapes made visible."""
        skipped = self.skipped_rows
        lines = [
            ("Format", self.format),
            ("Sheet", self.sheet and repr(self.sheet)),
            ("Encoding", self.encoding),
            ("Separator", self.separator and _MARKS.get(self.separator, repr(self.separator))),
            ("Decimal mark", self.decimal and _MARKS[self.decimal]),
            ("Date order", self.date_order and _ORDERS[self.date_order]),
            ("Header row", "none" if self.header_row == 0 else self.header_row),
            *(
                (f"Skipped row {row}", f"{role}: {text!r}")
                for row, role, text in skipped[:_SHOWN_ROWS]
            ),
            ("More skipped rows", len(skipped[_SHOWN_ROWS:])),
            ("Empty rows skipped", self.empty_rows),
            ("Empty columns skipped", ", ".join(map(str, self.empty_columns))),
            ("Columns left out", ", ".join(map(repr, self.left_out))),
            ("Units", ", ".join(f"{name!r} in {unit!r}" for name, unit in self.units.items())),
        ]
        return [(label, str(value)) for label, value in lines if value]


@dataclass(frozen=True)
class RawRows:
    """A run of rows from below the header, before layout is removed and text is typed."""

    frame: pl.DataFrame
    names: tuple[str, ...]  # "" where the header gives none
    layout: Layout
    first_row: int = 1
    written: Callable[[], pl.DataFrame] | None = None  # where `frame` is not as the file has it

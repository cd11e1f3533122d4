"""How a file was read: every guess, in a form that can be shown and reused."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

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
    blank_codes: Mapping[str, float] = frozendict()  # such as -9999
    stored: Mapping[str, str] = frozendict()  # "text", "boolean" or "duration", in a typed file

    def facts(self) -> dict[str, Any]:
        """Plain JSON data to pass as `like`, so that a later file is read as this one was."""
        return {
            "encoding": self.encoding,
            "separator": self.separator,
            "decimal": self.decimal,
            "date_order": self.date_order,
            "kinds": {name_key(name): kind for name, kind in self.kinds.items()},
            "units": {name_key(name): unit for name, unit in self.units.items()},
            "blank_codes": {name_key(name): code for name, code in self.blank_codes.items()},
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
            (
                "Read as blanks",
                ", ".join(f"{n:.10g} in {c!r}" for c, n in self.blank_codes.items()),
            ),
        ]
        return [(label, str(value)) for label, value in lines if value]

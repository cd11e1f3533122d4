"""What a user may say about a file in place of our guesses."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass

from offkilter.errors import OffkilterError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATOR_NAMES = frozendict({"\\t": "\t"}, tab="\t", space=" ", comma=",", semicolon=";")


def option(name: str, value: object) -> str:
    """An option as Python and the command line spell it, for messages."""
    word = str(value)
    word = word if word.lstrip("-").isalnum() else repr(word)
    return f"{name}={value!r} (--{name.replace('_', '-')} {word})"


@dataclass(frozen=True)
class ReadOptions:
    r"""Overrides for reading a file. `None` and `()` leave the matter to the guess.

    Parameters
    ----------
    sheet : a workbook's sheet, by name or by number from 1.
    encoding : a name such as "cp1251".
    separator : one character, or "tab" or "space".
    decimal : "." or ",".
    date_order : "dmy", "mdy" or "ymd".
    header_row : the row of names, from 1 as in a spreadsheet; 0 if there is none.
    footer_rows : how many rows to skip at the end; 0 keeps them all.
    missing : further words or numbers that stand for a blank.
    columns : the only columns to read.
    ignore : columns to leave out.
    keep_offsets : keep times with an offset as text, such as 2026-07-31T16:00:00+09:00, so that a
        log is told by its own clock. Otherwise they become UTC.

    Example
    -------
    >>> import io
    >>> from offkilter.tables.reading import ReadOptions, open_table
    >>> options = ReadOptions(decimal=",", missing=[-200])
    >>> open_table(io.BytesIO(b"x;y\n1,234;-200\n"), options).frame.rows()
    [(1.234, None)]
    """

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header_row: int | None = None
    footer_rows: int | None = None
    missing: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep_offsets: bool = False

    def __post_init__(self) -> None:
        for name in ("missing", "columns", "ignore"):
            object.__setattr__(self, name, _as_words(getattr(self, name)))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            object.__setattr__(self, "separator", separator)
            if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
                raise self._invalid("separator", "one character such as ';', or 'tab'")
        if self.decimal not in (None, ".", ","):
            raise self._invalid("decimal", "'.' or ','")
        if self.date_order not in (None, *DATE_ORDERS):
            raise self._invalid("date_order", "'dmy', 'mdy' or 'ymd'")
        for name in ("header_row", "footer_rows"):
            count = getattr(self, name)
            if count is not None and (not isinstance(count, int) or count < 0):
                raise self._invalid(name, "a whole number, 0 or more")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise self._invalid("encoding", "a name such as utf-8, cp932 or cp1252") from None

    def _invalid(self, name: str, wanted: str) -> OffkilterError:
        return OffkilterError(f"{option(name, getattr(self, name))} is not valid; give {wanted}.")


def _as_words(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (str(values),)
    return tuple(str(value) for value in values)

"""What the command line shows while it works. Users' text never reaches it as control codes."""

import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, TextIO

lazy from numba.core import event
lazy from rich.cells import cell_len

from offkilter.errors import OffkilterError
from offkilter.progress import Advance

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Windows' classic console prints an escape sequence where others would obey it.
_CLEAR = f"\r{' ' * 60}\r" if os.name == "nt" else "\r\x1b[K"
_QUIET_SECONDS, _LOG_SECONDS = 0.5, 3.0


def printable(text: object) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def show(lines: list[str], stream: TextIO | None = None) -> None:
    print("\n".join(map(printable, lines)), file=stream or sys.stdout, flush=True)


def tell(message: str) -> None:
    """A message, as opposed to data: it goes to standard error."""
    print(_CLEAR * sys.stderr.isatty() + printable(message), file=sys.stderr, flush=True)


def aligned(rows: list[list[str]], right: tuple[int, ...] = ()) -> list[str]:
    """Rows as an indented table, allowing for double-width characters."""

    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        padding = " " * (widths[at] - cell_len(cell))
        return padding + cell if at in right else cell + padding

    return [f"  {'  '.join(padded(*each) for each in enumerate(row))}".rstrip() for row in rows]


def show_warning(message: Any, *details: Any, **more: Any) -> None:
    tell(f"warning: {message}")


def tolerate_any_text() -> None:
    """A console that cannot show a column's name should still show the rest."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def about(name: str) -> Iterator[None]:
    """Name the file in errors that arise from its table."""
    try:
        yield
    except OffkilterError as error:
        if str(error).startswith(name):
            raise
        raise OffkilterError(f"{name}: {error}") from error


def quiet_on_closed_pipe(command: Callable[..., None]) -> Callable[..., None]:
    """Typer would exit with 1, which is our code for rows having been flagged."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    return run


@cache
def announce_compiling() -> None:
    """Say once why a first run is slow."""

    class Announcer(event.Listener):
        told = False

        def on_start(self, started: Any) -> None:
            if not self.told:
                self.told = True
                tell("Compiling for this machine. Later runs will start sooner.")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


class ProgressDisplay:
    """Shows the outermost task once it has run a while: in place on a terminal, else as a log."""

    def __init__(self) -> None:
        self._busy = False

    @contextmanager
    def __call__(self, label: str, total: int | None) -> Iterator[Advance]:
        if self._busy:
            yield lambda steps: None
            return
        live, done, shown = sys.stderr.isatty(), 0, False
        due = time.monotonic() + (_QUIET_SECONDS if live else _LOG_SECONDS)

        def advance(steps: int) -> None:
            nonlocal done, due, shown
            done += steps
            if (now := time.monotonic()) >= due:
                due, shown = now + (0.1 if live else _LOG_SECONDS), True
                text = printable(f"{label}: {done / total:.0%}" if total else f"{label}: {done:,}")
                sys.stderr.write(_CLEAR + text if live else f"{text}\n")
                sys.stderr.flush()

        self._busy = True
        try:
            yield advance
        finally:
            self._busy = False
            if live and shown:
                sys.stderr.write(_CLEAR)

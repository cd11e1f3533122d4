"""Progress of long work. The library reports it; a caller may choose to show it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(label: str | None, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce work of `total` steps; the context gives a function that counts steps done."""
    display = _display.get()
    return display(label, total) if display and label else nullcontext(lambda steps: None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the tasks that start within this context to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)

"""How templates write numbers and texts."""

import re
from collections.abc import Callable

from rich.cells import cell_len, set_cell_size

from offkilter.explain.verdict import percent
from offkilter.reporting.scale import tick_text
from offkilter.reporting.traces import SMALLEST_P
from offkilter.wording import listed


def clip(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def narrow(text: str, most: int = 14) -> str:
    """Cut by width, in which a Japanese, Korean or Chinese character counts twice."""
    return text if cell_len(text) <= most else f"{set_cell_size(text, most - 1).rstrip()}…"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def reason(text: str) -> str:
    return clip(re.sub(r"((?:expected|against) \S+) \+/- ", "\\1\u00a0±\u00a0", text), 300)


def number(value: float) -> str:
    return tick_text(float(f"{value:.4g}"))


def p_value(p: float) -> str:
    return tick_text(float(f"{p:.2g}")) if p > SMALLEST_P else f"< {tick_text(SMALLEST_P)}"


def odds(p: float) -> str:
    return f"1 in {float(f'{1 / p:.2g}'):,.0f}" if p > 1e-6 else "under 1 in a million"


def after(text: str, name: str) -> str:
    """A reason without the name that it begins with, to stand behind that name."""
    return text.removeprefix(name) if text.startswith((f"{name} ", f"{name}'s ")) else f": {text}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


FILTERS: dict[str, Callable[..., object]] = {
    **{each.__name__: each for each in (clip, sentence, reason, number, p_value, percent, listed)},
    "odds": odds,
    "after": after,
    "narrow": narrow,
    "width": cell_len,
    "counted": counted,
    "thousands": "{:,}".format,
    "place": "{:.2f}%".format,
}

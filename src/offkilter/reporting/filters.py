"""How templates write numbers and texts."""

import re
from collections.abc import Callable

from offkilter.explain.verdict import percent
from offkilter.reporting.scale import tick_text
from offkilter.reporting.traces import SMALLEST_P
from offkilter.wording import listed


def clip(text: str, most: int = 80) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def reason(text: str) -> str:
    return clip(re.sub(r"(expected \S+) \+/- ", "\\1\u00a0±\u00a0", text), 300)


def number(value: float) -> str:
    return tick_text(float(f"{value:.4g}"))


def p_value(p: float) -> str:
    return tick_text(float(f"{p:.2g}")) if p > SMALLEST_P else f"< {tick_text(SMALLEST_P)}"


FILTERS: dict[str, Callable[..., str]] = {
    **{each.__name__: each for each in (clip, sentence, reason, number, p_value, percent, listed)},
    "thousands": "{:,}".format,
    "place": "{:.2f}%".format,
}

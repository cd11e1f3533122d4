"""The colours of plots and pages: Okabe and Ito's colour-blind-safe set."""

from itertools import cycle, product

NORMAL, FLAGGED = "#0072b2", "#d55e00"
INK, MUTED, PALE, RULE = "#1c2530", "#5b6775", "#9aa4b0", "#e2e6eb"
BAND, LINE, EPISODE, SUSPECT = "#c3deee", "#12466b", "#fdeee3", "#fcdcc4"
GROUPS = (NORMAL, "#009e73", "#cc79a7", "#56b4e9", INK)  # none can be taken for FLAGGED
SERIES = (NORMAL, FLAGGED, *GROUPS[1:], "#e69f00")
_DASHES = ((), (4, 2), (1, 2))


def line_styles(n: int) -> list[tuple[str, tuple[int, ...]]]:
    """A colour and a dash pattern for each of `n` lines."""
    styles = cycle(product(_DASHES, SERIES))
    return [(colour, dashes) for _, (dashes, colour) in zip(range(n), styles, strict=False)]

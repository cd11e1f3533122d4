"""Rows as marks. Every flagged row is drawn; of the others, only those that can be seen."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from offkilter.arrays import Floats, Ints, Mask
from offkilter.errors import OffkilterError
from offkilter.reporting.checked import Checked
from offkilter.reporting.palette import FLAGGED, GROUPS, MUTED, NORMAL
from offkilter.reporting.plots.style import short
from offkilter.tables.frames import as_text

Entries = list[tuple[Artist, str]]

_MOST_MARKS = 20_000
_GRID = 500
_SHAPES = "o^svDPX*<>ph"


def draw_rows(
    ax: Axes,
    x: Floats,
    y: Floats,
    flagged: Mask,
    groups: dict[str, Mask] | None = None,
    words: tuple[str, str] = ("not flagged", "flagged"),
) -> Entries:
    """Flagged rows are filled, and share one colour. Groups differ in shape.

    Set the axes' scales first. The result is what the legend should hold.
    """
    size = float(np.clip(16 / len(x) ** 0.22, 1.5, 6))
    plain = {"markerfacecolor": "none", "markersize": size, "alpha": 0.8}
    marked = {"color": FLAGGED, "markersize": max(size * 1.1, 2.5), "markeredgewidth": 0.5}
    entries = [
        _entry(words[0], ~flagged, "o", MUTED if groups else NORMAL),
        _entry(words[1], flagged, "o", FLAGGED),
    ]
    looks = zip(_SHAPES, cycle(GROUPS))
    everyone = {"": np.ones(len(x), bool)}
    for (name, members), (shape, colour) in zip((groups or everyone).items(), looks, strict=False):
        dots(ax, x, y, ~flagged & members, marker=shape, color=colour, label="not flagged", **plain)
        chosen = np.flatnonzero(flagged & members)
        _plot(ax, x, y, chosen, marker=shape, label="flagged", zorder=5, clip_on=False, **marked)
        if groups:
            entries.append(
                _entry(name, members, shape, MUTED if flagged[members].all() else colour)
            )
    return entries


def dots(ax: Axes, x: Floats, y: Floats, chosen: Mask, **look: Any) -> Line2D:
    """Of many rows, one stands for all that share its cell of a fine grid."""
    at = np.flatnonzero(chosen & ~np.isnan(x) & ~np.isnan(y))
    if len(at) > _MOST_MARKS:
        across = _cells(ax.xaxis.get_transform().transform(x[at]))
        up = _cells(ax.yaxis.get_transform().transform(y[at]))
        standing = np.full(_GRID**2, -1)
        standing[across * _GRID + up] = at
        at = standing[standing >= 0]
    return _plot(ax, x, y, at, markeredgewidth=0.8, **look)


def groups_of(checked: Checked, groups: Any) -> dict[str, Mask] | None:
    """Each group's rows, from a column's name or a label for each row."""
    if groups is None:
        return None
    texts = as_text(checked.for_each_row(groups, "groups")).fill_null("blank")
    names = texts.unique().sort()
    if len(names) > len(_SHAPES):
        raise OffkilterError(
            f"groups has {len(names):,} different labels, and there are markers for "
            f"{len(_SHAPES)}. Merge some groups."
        )
    prefix = f"{short(groups, 20)}: " if isinstance(groups, str) else ""
    return {prefix + name: (texts == name).to_numpy() for name in names}


def _plot(ax: Axes, x: Floats, y: Floats, at: Ints, **look: Any) -> Line2D:
    line = ax.plot(x[at], y[at], linestyle="none", rasterized=len(at) > _MOST_MARKS, **look)[0]
    line.set_in_layout(False)
    return line


def _cells(places: Floats) -> Ints:
    return ((places - places.min()) / (np.ptp(places) or 1) * (_GRID - 1)).astype(np.intp)


def _entry(name: str, members: Mask, shape: str, colour: str) -> tuple[Artist, str]:
    fill = colour if colour == FLAGGED else "none"
    mark = Line2D([], [], linestyle="none", marker=shape, color=colour, markerfacecolor=fill)
    return mark, f"{short(name)} ({np.count_nonzero(members):,})"

"""The look that all plots share. It is set on each Axes, and never in matplotlib's settings."""

from collections.abc import Iterable, Sequence
from functools import cache
from math import ceil
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter
from matplotlib.transforms import offset_copy
lazy from matplotlib import pyplot

from offkilter.reporting.palette import INK, MUTED, RULE
from offkilter.reporting.traces import Trace

LIMIT_LINE: dict[str, Any] = {"color": INK, "linewidth": 1.1, "linestyle": (0, (5, 3)), "zorder": 6}
# Between them these cover Japanese, Korean and Chinese on Linux, Windows and macOS.
_CJK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Noto Sans KR", "Noto Sans SC", "IPAexGothic"),
    *("Yu Gothic", "Meiryo", "Malgun Gothic", "Microsoft YaHei", "Microsoft JhengHei"),
    *("Hiragino Sans", "Apple SD Gothic Neo", "PingFang SC", "Arial Unicode MS"),
)


def styled(ax: Axes | None, size: tuple[float, float] = (8, 4), grid: Any = "y") -> Axes:
    """The caller's Axes, or a new figure's."""
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(colors=MUTED, labelcolor=INK, labelsize=9, length=3)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=RULE, linewidth=0.8)
    return ax


def verbatim(texts: Iterable[Text]) -> None:
    """Show texts as they are written: dollar signs start no formula, and any script has a font."""
    for text in texts:
        own = [name for name in text.get_fontfamily() if name not in _cjk_fonts()]
        text.set(parse_math=False, usetex=False, fontfamily=[*own, *_cjk_fonts()])


def short(name: object, most: int = 40) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def label(axis: Axis, text: str) -> None:
    verbatim([axis.set_label_text(text, color=INK, fontsize=10)])


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label a chart of horizontal bars, the first at the top."""
    ax.set_yticks(range(len(names)), [short(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    verbatim(ax.get_yticklabels())


def show_trace(ax: Axes, which: str, trace: Trace) -> None:
    """Give the x or y axis the trace's scale, ticks and title."""
    axis, scale = getattr(ax, f"{which}axis"), trace.scale
    if scale.compressed:
        getattr(ax, f"set_{which}scale")("function", functions=(scale.forward, scale.inverse))
    if scale.compressed or trace.in_p_values or trace.levels:
        ticks = trace.ticks()
        axis.set_major_locator(FixedLocator(list(ticks)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: ticks.get(value, f"{value:g}")))
    if trace.levels:
        verbatim(axis.get_ticklabels())
    getattr(ax, f"set_{which}lim")(*scale.spaced(2))
    terms = (", " if which == "x" else "\n") + trace.terms if trace.terms else ""
    label(axis, short(trace.name) + " (far values compressed)" * scale.compressed + terms)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **place: Any) -> None:
    """Under the Axes, where it hides no row, if the figure's layout will make room for it."""
    figure: Any = ax.figure
    if not place and figure.get_layout_engine() is not None:
        below = offset_copy(ax.transAxes, figure, y=-32, units="points")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        place |= {"ncols": _n_columns(ax, [words for _, words in entries]), "frameon": False}
    # The labels are set afterwards, since matplotlib drops one that starts with an underscore.
    handles, blanks = [handle for handle, _ in entries], [""] * len(entries)
    options: dict[str, Any] = {
        "fontsize": 9,
        "edgecolor": RULE,
        "columnspacing": 1.2,
        "handletextpad": 0.5,
    }
    texts = ax.legend(handles, blanks, **(options | (place or {"loc": "best"}))).get_texts()
    for text, (_, words) in zip(texts, entries, strict=True):
        text.set(text=words, color=INK)
    verbatim(texts)


def bar_axes(ax: Axes | None, names: Sequence[str]) -> Axes:
    ax = styled(ax, (7.5, min(1.5 + 0.32 * len(names), 40)), grid="x")
    name_rows(ax, names)
    return ax


def _n_columns(ax: Axes, labels: list[str]) -> int:
    """As many as fit under the Axes. Widths are estimates, in points."""
    room = 72 * ax.bbox.width / ax.figure.dpi
    for n in range(len(labels), 1, -1):
        columns = np.array_split([len(text) for text in labels], n)
        if sum(33 + 5 * column.max() for column in columns) <= 1.1 * room:
            return ceil(len(labels) / len(columns[0]))
    return 1


@cache
def _cjk_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _CJK_FONTS if name in installed]

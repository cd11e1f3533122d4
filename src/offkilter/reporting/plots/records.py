"""Plots of flagged records: how many of each kind, and their suspect cells."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from rich.cells import cell_len

from offkilter.detectors.base import Detector
from offkilter.detectors.parameters import require_count
from offkilter.errors import OffkilterError
from offkilter.reporting import groupings
from offkilter.reporting.checked import Checked
from offkilter.reporting.listing import sheet
from offkilter.reporting.palette import FLAGGED, INK, MUTED, RULE, SUSPECT
from offkilter.reporting.plots.style import bar_axes, label, short, styled, verbatim
from offkilter.tables.schema import select


def reasons(
    model: Detector,
    X: Any = None,
    *,
    by: str | int | None = None,
    top: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """The flagged rows, counted by the column and the kind of their chief reason.

    Parameters
    ----------
    model : a fitted detector.
    X : the rows to check. Without it, the fitted rows.
    by : a column of `X`. Each of its levels then has a bar, for the share that is flagged.
    top : the most bars to show.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.reasons(ok.Hotelling().fit(good), today)
    """
    require_count("top", top)
    checked, findings = Checked(model, X), model.findings(X)
    if by is None:
        groups, title = groupings.by_kind_and_column(findings)[:top], "flagged rows"
    else:
        name = list(checked.own.columns)[select(by, list(checked.own.columns), "by")[0]]
        groups = groupings.by_level(checked, findings, name)[:top]
        title = f"share flagged, by {short(name)}"
    ax = bar_axes(ax, [each.label for each in groups] or ["no row is flagged"])
    lengths = [len(each.rows) / (each.size or 1) for each in groups]
    counts = [f"{len(g.rows):,} of {g.size:,}" if g.size else f"{len(g.rows):,}" for g in groups]
    ax.bar_label(
        ax.barh(range(len(groups)), lengths, 0.62, color=FLAGGED), counts, padding=4, size=9
    )
    ax.set_xlim(0, 1.25 * max(lengths, default=1))
    if by is None:
        ax.locator_params(axis="x", integer=True)
    else:
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%" * bool(share <= 1))
    label(ax.xaxis, title)
    return ax


def cells(model: Detector, X: Any = None, *, top: int = 4, ax: Axes | None = None) -> Axes:
    """The worst rows of each kind of reason as a table, with their suspect cells marked.

    Parameters
    ----------
    model : a fitted detector.
    X : the rows to check. Without it, the fitted rows.
    top : the most kinds to show.
    ax : the Axes to draw on; by default, a new figure's.

    Example
    -------
    >>> ax = ok.plot.cells(ok.Hotelling().fit(good), today)
    """
    require_count("top", top)
    checked, findings = Checked(model, X), model.findings(X)
    if not (groups := groupings.by_kind_and_column(findings)[:top]):
        raise OffkilterError("No row is flagged, so no cell is suspect.")
    found = sheet(checked, findings, groups)
    lines = [["row", *found.columns]] + [
        [f"{row + 1:,}", *(cell.text for cell in own)]
        for _, rows in found.parts
        for row, own in rows.items()
    ]
    widths = [
        3 + max(cell_len(short(text, 20)) for text in each) for each in zip(*lines, strict=True)
    ]
    starts, n_lines = np.cumsum([0, *widths]), len(lines) + len(groups)
    ax = styled(ax, (max(0.085 * starts[-1], 5), 0.3 * n_lines + 0.2), grid=None)
    ax.set(xlim=(-1, starts[-1]), ylim=(n_lines - 0.5, -0.5))
    ax.set_axis_off()

    def write(place: int, y: int, text: str, **look: Any) -> None:
        look.setdefault("color", INK)
        verbatim([ax.text(starts[place], y, text, va="center", size=9, **look)])

    for place, name in enumerate(lines[0]):
        write(place, 0, short(name, 20), color=MUTED, weight="bold")
    y = 0
    for group, rows in found.parts:
        y += 1
        ax.axhspan(y - 0.42, y + 0.42, color=RULE, alpha=0.5, linewidth=0)
        write(0, y, f"{short(group.label, 60)} ({len(group.rows):,})", weight="bold")
        for row, own in rows.items():
            y += 1
            write(0, y, f"{row + 1:,}", color=MUTED)
            for place, cell in enumerate(own, 1):
                box = {"facecolor": SUSPECT, "edgecolor": FLAGGED, "boxstyle": "round,pad=0.25"}
                text = short(cell.text, 20) or "blank" * cell.is_suspect
                write(place, y, text, bbox=box if cell.is_suspect else None)
    return ax

"""Charts for the page. Marks stretch with its width, while labels stay text of a readable size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.reporting.contrasts import Contrast
from offkilter.reporting.courses import Course
from offkilter.reporting.scale import multiples, round_step, tick_text
from offkilter.reporting.timeline import Timeline
from offkilter.reporting.traces import MOST_ROWS_JOINED, Trace

_GRIDS = frozendict(large=(900, 280), wide=(900, 240), small=(450, 120))
_MOST_CORNERS = 450  # along a line


class Tick(NamedTuple):
    percent: float  # from the left, or from the top
    text: str
    note: str = ""


class Span(NamedTuple):
    left: float  # percent
    width: float
    number: int
    has_room: bool  # for its number


@dataclass(frozen=True)
class RowChart:
    """A trace over time or row order. Marks are snapped to a grid, which bounds the page's size."""

    trace: Trace
    flagged: Mask
    times: Timeline | None
    size: str = "large"
    band: tuple[Floats, Floats] | None = None
    is_line: bool = False  # only flagged rows then have marks
    episodes: Sequence[tuple[int, float, float]] = ()  # each one's number, and its ends' places
    note: str = ""

    @classmethod
    def of_course(
        cls,
        course: Course,
        times: Timeline,
        size: str,
        is_line: bool,
        episodes: Sequence[tuple[int, float, float]],
    ) -> RowChart:
        own = times.take(course.rows)
        return cls(
            course.trace, course.blamed, own, size, course.band, is_line, episodes, course.note
        )

    @cached_property
    def timeline(self) -> Timeline:
        return self.times or Timeline.of_rows(len(self.flagged))

    @property
    def notes(self) -> list[str]:
        return [self.note, "far values compressed" * self.trace.scale.compressed]

    @property
    def grid(self) -> tuple[int, int]:
        return _GRIDS[self.size]

    @property
    def dot(self) -> float:
        """The width of a mark, in pixels."""
        shrunk = 1 if self.size == "large" else 0.65
        return round(float(np.clip(22 / len(self.flagged) ** 0.27, 2.4, 7)) * shrunk, 1)

    @property
    def flagged_dot(self) -> float:
        """A few among many must still be seen."""
        return round(max(1.4 * self.dot, 4.5 * (int(self.flagged.sum()) <= 200)), 1)

    def across(self, rows: Ints | int) -> Floats:
        return self._along(self.timeline.places[rows])

    def down(self, values: Floats | float) -> Floats:
        return 100 * (1 - self.trace.scale.share(values))

    def marks(self, flagged: bool, without: Sequence[int] = ()) -> str:
        """An SVG path with a stroke for each vertical run of occupied grid cells."""
        chosen = (self.flagged == flagged) & ~np.isnan(self.trace.values)
        chosen[list(without)] = False
        rows = np.flatnonzero(chosen)
        occupied = np.zeros((self.grid[0] + 1, self.grid[1] + 3), np.int8)
        occupied[self._x(rows), self._y(self.trace.values[rows]) + 1] = 1
        edges = np.diff(occupied, axis=1)
        runs = zip(np.argwhere(edges == 1).tolist(), np.nonzero(edges == -1)[1], strict=True)
        return "".join(f"M{x} {top}v{end - top - 1}" for (x, top), end in runs)

    def rug(self) -> str:
        """A stroke wherever a row is flagged."""
        return "".join(f"M{x} 0v1" for x in np.unique(self._x(np.flatnonzero(self.flagged))))

    def line(self) -> str:
        """Through the rows in time order, and broken where they are blank."""
        is_smear = len(self.flagged) > MOST_ROWS_JOINED or self.size == "small"
        if is_smear and not self.is_line:
            return ""
        paths = []
        for run in self._runs(self.trace.values, self.trace.values):
            points = dict.fromkeys(f"{x} {y}" for x, *ends in run for y in ends)
            paths.append(f"M{' '.join(points)}h0")
        return "".join(paths)

    def area(self) -> str:
        assert self.band is not None
        paths = []
        for run in self._runs(*self.band):
            if len({(low, high) for _, low, high in run}) == 1:
                run = [run[0], run[-1]]
            points = [f"{x} {high}" for x, _, high in run] + [f"{x} {y}" for x, y, _ in run[::-1]]
            paths.append(f"M{' '.join(points)}z")
        return "".join(paths)

    def spans(self) -> list[Span]:
        found, taken = [], -np.inf
        for number, first, last in self.episodes:
            left, right = self._along(np.array([first, last])).tolist()
            if right >= 0 and left <= 100:
                left, right = max(left, 0), min(right, 100)
                has_room = (left + right) / 2 - taken > 1.2 + len(str(number))
                taken = (left + right) / 2 if has_room else taken
                found.append(Span(left, right - left, number, has_room))
        return found

    def y_ticks(self) -> list[Tick]:
        ticks = self.trace.ticks(7 if self.size == "large" else 4)
        return [Tick(float(self.down(value)), text) for value, text in ticks.items()]

    def x_ticks(self) -> list[Tick]:
        """A narrow screen shows every other one, so only those carry a day or a year."""
        found, last = [], ""
        for at, (place, text, note) in enumerate(
            self.timeline.ticks(5 if self.size == "small" else 8)
        ):
            is_new = at % 2 == 0 and note != last
            last = note if is_new else last
            found.append(Tick(float(self._along(place)), text, note * is_new))
        return found

    @cached_property
    def _ends(self) -> tuple[float, float]:
        places = self.timeline.places
        low, high = float(places.min()), float(places.max())
        half_step = (high - low) / (len(places) - 1) / 2 if high > low else 0.5
        return low - half_step, high + half_step

    def _along(self, places: Floats | float) -> Floats:
        low, high = self._ends
        return 100 * (0.01 + 0.98 * (np.asarray(places) - low) / (high - low))

    def _x(self, rows: Ints) -> Ints:
        return np.rint(self.across(rows) * self.grid[0] / 100).astype(int)

    def _y(self, values: Floats) -> Ints:
        return np.rint(self.down(values).clip(0, 100) * self.grid[1] / 100).astype(int)

    def _runs(self, low: Floats, high: Floats) -> Iterator[list[tuple[int, int, int]]]:
        """For each unbroken run, the x and the extreme y of the rows at each place of the grid."""
        order = np.argsort(self.timeline.places, kind="stable")
        x = self._x(order)
        if len(x) > _MOST_CORNERS:
            x -= x % (self.grid[0] // _MOST_CORNERS)
        starts = np.flatnonzero(np.diff(x, prepend=-1))
        low, high = np.fmin.reduceat(low[order], starts), np.fmax.reduceat(high[order], starts)
        known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        for run in np.split(known, 1 + np.flatnonzero(np.diff(known) > 1)) if len(known) else ():
            ys = (self._y(each[run]).tolist() for each in (low, high))
            yield list(zip(x[starts[run]].tolist(), *ys, strict=True))


@dataclass(frozen=True)
class Histograms:
    """Those of a contrast, on one axis."""

    contrast: Contrast

    def outline(self, side: int) -> str:
        """In a box with a unit of width for each bar, and 100 high."""
        shares = self.contrast.shares
        heights = 100 - 96 * shares[side] / (shares.max() or 1)
        return "M0 100" + "".join(f"V{height:.3g}h1" for height in heights) + "V100"

    def x_ticks(self) -> list[Tick]:
        assert self.contrast.edges is not None
        low, high = self.contrast.edges[[0, -1]].tolist()
        ticks = multiples(round_step((high - low) / 5), low, high) if high > low else []
        return [Tick(100 * (tick - low) / (high - low), tick_text(tick)) for tick in ticks]

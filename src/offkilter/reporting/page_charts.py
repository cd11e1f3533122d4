"""Charts for the page. Marks stretch with its width, while labels stay text of a readable size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.reporting.checked import Names
from offkilter.reporting.scale import multiples, round_step
from offkilter.reporting.traces import MOST_ROWS_JOINED, Trace


class Tick(NamedTuple):
    percent: float  # from the left, or from the top
    text: str
    note: str = ""


@dataclass(frozen=True)
class RowChart:
    """A trace over row order. Marks are snapped to a grid, which bounds the size of the page."""

    trace: Trace
    flagged: Mask
    times: Names | None
    small: bool = False
    band: tuple[float, float] | None = None

    @property
    def grid(self) -> tuple[int, int]:
        return (450, 120) if self.small else (900, 280)

    @property
    def dot(self) -> float:
        """The width of a mark, in pixels."""
        return round(float(np.clip(22 / len(self.flagged) ** 0.27, 2, 7)) * 0.75**self.small, 1)

    def across(self, rows: Ints | int) -> Floats:
        return 100 * (0.01 + 0.98 * (np.asarray(rows) + 0.5) / len(self.flagged))

    def down(self, values: Floats | float) -> Floats:
        return 100 * (1 - self.trace.scale.share(values))

    def marks(self, flagged: bool) -> str:
        """An SVG path with a stroke for each vertical run of occupied grid cells."""
        x, y = self._cells((self.flagged == flagged) & ~np.isnan(self.trace.values))
        occupied = np.zeros((self.grid[0] + 1, self.grid[1] + 3), np.int8)
        occupied[x, y + 1] = 1
        edges = np.diff(occupied, axis=1)
        runs = zip(np.argwhere(edges == 1).tolist(), np.nonzero(edges == -1)[1], strict=True)
        return "".join(f"M{x} {top}v{end - top - 1}" for (x, top), end in runs)

    def line(self) -> str:
        if len(self.flagged) > MOST_ROWS_JOINED or self.small:
            return ""
        return " ".join(f"{x},{y}" for x, y in zip(*self._cells(slice(None)), strict=True))

    def y_ticks(self) -> list[Tick]:
        ticks = self.trace.ticks(4 if self.small else 7)
        return [Tick(float(self.down(value)), text) for value, text in ticks.items()]

    def x_ticks(self) -> list[Tick]:
        n_rows = len(self.flagged)
        step = max(1.0, round_step(n_rows / (5 if self.small or self.times else 8)))
        numbers = sorted({1, *map(int, multiples(step, 1, n_rows))})
        return [
            Tick(float(self.across(row - 1)), f"{row:,}", self._time(row - 1)) for row in numbers
        ]

    def _time(self, row: int) -> str:
        return "" if self.times is None or self.small else self.times.at(row)[:19]

    def _cells(self, rows: Mask | slice) -> tuple[np.ndarray, np.ndarray]:
        x = self.across(np.arange(len(self.flagged))[rows]) * self.grid[0]
        y = self.down(self.trace.values[rows]) * self.grid[1]
        return np.rint(x / 100).astype(int), np.rint(y / 100).astype(int)

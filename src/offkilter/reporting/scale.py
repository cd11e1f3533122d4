"""An axis that is linear where normal rows lie and compressed beyond, so that no row is cut off."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np

from offkilter.arrays import Floats

_LARGEST = 1e303
_MARGIN = 0.04


@dataclass(frozen=True)
class Scale:
    """Places run from 0 at `low` to 1 at `high`. Beyond, they grow as log(log(distance)), which
    leaves room for a score of twice the limit on an axis that also holds one of 1e300."""

    low: float
    high: float
    least: float
    most: float
    bend_below: float | None  # None where the axis stays linear
    bend_above: float | None

    @classmethod
    def around(
        cls,
        low: float,
        high: float,
        values: Floats,
        room: tuple[float, float] = (0.25, 1.5),
        slack: float = 1.5,
    ) -> Scale:
        """`room` is the most that values below `low` and above `high` may add to the axis. A side
        stays linear if it would then take no more than `slack` times its room."""
        if not high > low:
            low = high - (abs(high) or 1.0)
        values = values[np.isfinite(values)]
        least, most = float(values.min(initial=low)), float(values.max(initial=high))
        below, above = (low - least) / (high - low), (most - high) / (high - low)
        return cls(
            low, high, least, most, _bend(below, room[0], slack), _bend(above, room[1], slack)
        )

    @property
    def compressed(self) -> bool:
        return self.bend_below is not None or self.bend_above is not None

    @np.errstate(over="ignore")
    def forward(self, values: Any) -> Floats:
        u = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return u.clip(0, 1) + _squeeze(u - 1, self.bend_above) - _squeeze(-u, self.bend_below)

    @np.errstate(over="ignore")
    def inverse(self, places: Any) -> Floats:
        t = np.asarray(places, float)
        u = t.clip(0, 1) + _stretch(t - 1, self.bend_above) - _stretch(-t, self.bend_below)
        return (self.low + u * (self.high - self.low)).clip(-_LARGEST, _LARGEST)

    @property
    def ends(self) -> Floats:
        """The places at which the axis begins and ends."""
        first, last = self.forward([self.least, self.most])
        return np.array([first, last]) + _MARGIN * (last - first) * np.array([-1, 1])

    def share(self, values: Any) -> Floats:
        """How far along the axis each value lies, from 0 to 1."""
        first, last = self.ends
        return (self.forward(values) - first) / (last - first)

    def spaced(self, n: int) -> Floats:
        """Values evenly spaced along the whole axis."""
        first, last = self.ends
        return self.inverse(np.linspace(first, last, n))

    def ticks(self, n: int = 7, least_step: float = 0.0) -> list[float]:
        """About `n` round values: evenly stepped where the axis is linear."""
        first, last = self.ends
        gap = (last - first) / n
        start = first if self.bend_below is None else 0.0
        stop = last if self.bend_above is None else 1.0
        step = max(round_step(0.8 * gap * (self.high - self.low)), least_step)
        ticks = multiples(step, *self.inverse([start, stop]))
        places = self.forward(ticks or [self.low, self.high])
        for bend, begin, end in (
            (self.bend_below, places[0], self.forward(self.least)),
            (self.bend_above, places[-1], self.forward(self.most)),
        ):
            if bend is not None:
                stride = np.copysign(gap, end - begin)
                for near, far in pairwise(np.arange(begin + stride / 2, end + stride, stride)):
                    window = np.sort(self.inverse([near + stride / 4, far - stride / 4]))
                    ticks.append(_roundest(*window))
        return sorted({tick for tick in ticks if 0 <= self.share(tick) <= 1})


def round_step(at_least: float) -> float:
    """The least of 1, 2 and 5 times a power of ten that is this large."""
    power = 10.0 ** floor(log10(at_least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= at_least)


def multiples(step: float, low: float, high: float) -> list[float]:
    return [at * step for at in range(ceil(low / step), floor(high / step) + 1)]


def tick_text(value: float) -> str:
    plain, short = f"{value + 0.0:,.12g}", f"{value:.6e}"
    digits, exponent = short.split("e")
    short = f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}"
    is_short = "e" in plain or (abs(value) >= 1e6 and len(short) + 2 < len(plain))
    return (short if is_short else plain).replace("-", "−")


def _roundest(low: float, high: float) -> float:
    if low >= high:
        return low
    power = floor(log10(max(abs(low), abs(high))))
    steps = (factor * 10.0 ** (power - finer) for finer in range(20) for factor in (1, 0.5, 0.2))
    return min(next(filter(None, (multiples(step, low, high) for step in steps)), [low]), key=abs)


def _bend(excess: float, room: float, slack: float) -> float | None:
    """The gentlest bend that fits `excess` into `room`."""
    if excess <= slack * room:
        return None
    bends = np.geomspace(0.01, 100, 200)
    return float(bends[_squeeze(excess, bends) <= room].max(initial=bends[0]))


def _squeeze(excess: Any, bend: Any) -> Floats:
    excess = np.clip(excess, 0, _LARGEST)
    return excess if bend is None else bend * np.log1p(np.log1p(excess / bend))


def _stretch(excess: Floats, bend: float | None) -> Floats:
    excess = np.maximum(excess, 0)
    return excess if bend is None else bend * np.expm1(np.expm1(excess / bend))

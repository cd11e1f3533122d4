"""Stretches of flagged rows, with short gaps bridged."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Mask
from offkilter.logs.rows import JUMP, Pace, Signal
from offkilter.model.log_stages import Trace
from offkilter.monitoring.drift import WHOLE_ROWS
from offkilter.tables.clock import Clock
from offkilter.wording import listed

LONGEST_GAP = 5  # unflagged rows
_LONGEST_PAUSE = 10  # usual steps
_WEIGHTS = (6, 3, 2, 1)  # of a row's first, second, third and further reasons
_MOST_BLAMED, _LEAST_BLAME = 3, 0.25  # of the chief column's weight


class Blame(NamedTuple):
    """A column's part in an episode."""

    column: str
    weight: int
    least_p: float  # of the rows in which a reason is about it
    reason: str  # in that row

    @classmethod
    def of_row(cls, reasons: Sequence[tuple[Sequence[str], str]], p: float) -> list[Blame]:
        """`reasons` are the columns and the text of each, weightiest first. Only a reason's chief
        column counts, or a sound sensor would be blamed for each fault that it helps to show."""
        return [
            cls([*columns, WHOLE_ROWS][0], _WEIGHTS[min(rank, len(_WEIGHTS) - 1)], p, text)
            for rank, (columns, text) in enumerate(reasons)
        ]


def summed(parts: Iterable[Blame]) -> tuple[Blame, ...]:
    """One for each column, weightiest first."""
    totals: dict[str, Blame] = {}
    for part in parts:
        if (known := totals.get(part.column)) is not None:
            worse = part if part.least_p < known.least_p else known
            part = worse._replace(weight=known.weight + part.weight)
        totals[part.column] = part
    return tuple(sorted(totals.values(), key=lambda each: (-each.weight, each.column)))


class Episode(NamedTuple):
    """Places count the table's rows in time order."""

    first_place: int  # of its first flagged row
    last_place: int
    first_row: int  # where it is estimated to begin
    last_row: int
    start: float  # on the log's own clock
    end: float
    first_instant: float
    last_instant: float
    n_flagged: int
    surprisal: float  # summed over its flagged rows
    least_p: float
    reason: str
    blames: tuple[Blame, ...] = ()

    @property
    def culprits(self) -> list[Blame]:
        chief = self.blames[:_MOST_BLAMED]
        return [each for each in chief if each.weight >= _LEAST_BLAME * chief[0].weight]

    def is_ongoing(self, n_rows: int) -> bool:
        return self.last_place >= n_rows - 1 - LONGEST_GAP

    def joined(self, later: Episode) -> Episode:
        return later._replace(
            first_place=self.first_place,
            first_row=self.first_row,
            start=self.start,
            first_instant=self.first_instant,
            n_flagged=self.n_flagged + later.n_flagged,
            surprisal=self.surprisal + later.surprisal,
            least_p=min(self.least_p, later.least_p),
            reason=self.reason if self.least_p <= later.least_p else later.reason,
            blames=summed(self.blames + later.blames),
        )

    def moved(self, n_rows: int) -> Episode:
        first_place, last_place, first_row, last_row = (each + n_rows for each in self[:4])
        return self._replace(
            first_place=first_place,
            last_place=last_place,
            first_row=max(first_row, 0),
            last_row=last_row,
        )


def find_episodes(
    p_values: Floats,
    flagged: Mask,
    reason: Callable[[int], str],
    trace: Trace | None,
    pace: Pace,
    most: int | None = None,
) -> list[Episode]:
    """With `most`, only the strongest, and the first and last, which may go on in another part."""
    order = np.arange(len(flagged)) if trace is None else trace.rows.ordered.order
    instants, local = (order.astype(float),) * 2 if trace is None else trace.rows.stamps
    if np.isnan(instants).all():  # the table lacks the time column, so only its order tells
        instants = pace.step / pace.n_streams * np.arange(len(order))
    if not len(places := np.flatnonzero(flagged[order])):
        return []
    p = p_values[order[places]].clip(1e-300)
    starts = np.flatnonzero(
        np.append(True, are_apart(np.diff(places), np.diff(instants[places]), pace))
    )
    stops, sums = np.append(starts[1:], len(places)), np.add.reduceat(-np.log(p), starts)
    chosen = np.arange(len(starts))
    if most is not None and len(starts) > most:
        chosen = np.union1d(np.argsort(-sums)[:most], [0, len(starts) - 1])
    episodes = []
    for k in chosen.tolist():
        first, last = int(places[starts[k]]), int(places[stops[k] - 1])
        worst = starts[k] + int(p[starts[k] : stops[k]].argmin())
        # Evidence builds up for some rows before the first is flagged.
        age = 0 if trace is None else int(trace.signal.ages[first]) * pace.n_streams
        begin = max(first - age, int(places[starts[k] - 1]) + 1 if k else first - age)
        first_row, start = (
            (int(order[begin]), local[begin])
            if begin >= 0
            else (begin, local[0] + begin * pace.step)
        )
        end = last if trace is None else _before_fading(trace.signal, first, last)
        episodes.append(
            Episode(
                *(first, last, first_row, int(order[end])),
                *(float(start), float(local[end]), float(instants[first]), float(instants[last])),
                *(int(stops[k] - starts[k]), float(sums[k]), float(p[worst])),
                reason(int(order[places[worst]])),
            )
        )
    return episodes


def _before_fading(signal: Signal, first: int, last: int) -> int:
    """An average stays beyond its limit for a few rows after the fault has ended."""
    if last == len(signal.kinds) - 1 or signal.kinds[last] >= JUMP:
        return last
    latest = signal.surprisals[max(first, last - 2 * LONGEST_GAP) : last + 1]
    return last - int((latest[::-1] >= 0.85 * latest.max()).argmax())


def are_apart(n_places: np.ndarray, times: np.ndarray, pace: Pace) -> Mask:
    """Whether flagged rows so many places and so much time apart belong to different episodes."""
    n_steps = n_places / pace.n_streams
    return (n_steps > LONGEST_GAP + 1) | ~(times / pace.step <= n_steps + _LONGEST_PAUSE)


def span(episode: Episode, clock: Clock) -> tuple[str, str]:
    """Its start and end, as the log's own clock shows them."""
    start, end = (clock.text(time) for time in (episode.start, episode.end))
    if clock.columns and start and end:
        return start, end
    return f"row {max(episode.first_row, 0) + 1:,}", f"row {episode.last_row + 1:,}"


def describe(episode: Episode, clock: Clock, is_ongoing: bool) -> str:
    start, end = span(episode, clock)
    if is_ongoing:
        when = f"Since {start}, and still going on" + f" at {end}" * (start != end)
    else:
        when = f"At {start}" if start == end else f"From {start} to {end}"
    culprits = episode.culprits
    names, reason = (
        [each.column for each in culprits],
        culprits[0].reason if culprits else episode.reason,
    )
    where = f", in {listed(names)}" if len(names) > 1 else ""
    return f"{when}{where}: {reason}." if reason else f"{when}."


def episode_table(
    episodes: list[Episode], p_values: list[float], alpha: float, n_rows: int, clock: Clock
) -> dict[str, np.ndarray | pl.Series]:
    def column(name: str, dtype: type) -> np.ndarray:
        return np.array([getattr(each, name) for each in episodes], dtype)

    def times(name: str) -> np.ndarray:
        values = column(name, float)
        if not clock.is_dated:
            return values
        return np.where(
            np.isnan(values),
            np.datetime64("NaT", "us"),
            np.nan_to_num(values * 1e6).round().astype("M8[us]"),
        )

    return {
        "first_row": column("first_row", int).clip(0),
        "last_row": column("last_row", int),
        "start": times("start"),
        "end": times("end"),
        "ongoing": np.array([each.is_ongoing(n_rows) for each in episodes], bool),
        "p_value": np.array(p_values, float),
        "flagged": np.array(p_values, float) < alpha,
        "reason": pl.Series([each.reason for each in episodes], dtype=pl.String),
    }

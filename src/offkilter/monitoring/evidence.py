"""All that the verdict on a table rests on, gathered a part at a time."""

from typing import NamedTuple

import numpy as np
from scipy import special

from offkilter.arrays import Floats
from offkilter.logs.rows import Pace
from offkilter.monitoring.episodes import Episode, are_apart
from offkilter.monitoring.runs import Runs
from offkilter.monitoring.tally import Tally, merged

# Of alpha. With drift's share they come to 1.
WORST_SHARE, COUNT_SHARE, RUN_SHARE = 0.4, 0.1, 0.1
MOST_EPISODES = 50
_MOST_P_VALUES = 1000
_LEVELS = np.array([1.0, 0.01])  # of alpha: runs of flagged rows, and of far ones
# A limit set from a finite table is itself uncertain, so the true rate may be a few times alpha.
_SLACK = 2.0


class Evidence(NamedTuple):
    n_rows: int
    n_beyond: int  # the limit
    least_p_values: Floats
    runs: Runs | None  # at each of _LEVELS
    tally: Tally | None  # None if the rows are the training rows, or the model has no baseline
    episodes: tuple[Episode, ...] = ()  # of a log: the strongest, and the first and last
    pace: Pace = Pace()

    @classmethod
    def of(cls, p_values: Floats, alpha: float, tally: Tally | None) -> Evidence:
        beyond = p_values[:, None] < alpha * _LEVELS
        runs = Runs.of(np.where(beyond, 1.0, np.nan)) if len(p_values) else None
        least = np.sort(p_values[beyond[:, 0]])[:_MOST_P_VALUES]
        return cls(len(p_values), int(beyond[:, 0].sum()), least, runs, tally)

    def merge(self, later: Evidence) -> Evidence:
        if self.runs is None or later.runs is None:
            return later if self.runs is None else self
        return Evidence(
            self.n_rows + later.n_rows,
            self.n_beyond + later.n_beyond,
            np.sort(np.append(self.least_p_values, later.least_p_values))[:_MOST_P_VALUES],
            self.runs.merge(later.runs),
            merged([self.tally, later.tally]),
            self._episodes_with(later),
            self.pace,
        )

    def _episodes_with(self, later: Evidence) -> tuple[Episode, ...]:
        own, more = list(self.episodes), [each.moved(self.n_rows) for each in later.episodes]
        if own and more:
            time = more[0].first_instant - own[-1].last_instant
            if not are_apart(
                np.array(more[0].first_place - own[-1].last_place), np.array(time), self.pace
            ):
                own[-1] = own[-1].joined(more.pop(0))
        every = own + more
        strongest = sorted(every[1:-1], key=lambda each: -each.surprisal)[:MOST_EPISODES]
        return tuple(
            sorted({*every[:1], *strongest, *every[-1:]}, key=lambda each: each.first_place)
        )

    def episode_p_value(self, episode: Episode, time: float, doubt: float) -> float:
        """Of one as strong somewhere in the table, by its worst row or by its length, each with
        its share of alpha. `time` flagged rows count as one."""
        by_worst = episode.least_p * self.n_rows * doubt / WORST_SHARE
        if episode.n_flagged <= time:
            return min(by_worst, 1.0)
        evidence = (episode.surprisal - episode.n_flagged * np.log(_SLACK)) / time
        return float(min(by_worst, max(self.n_rows / time, 1) * np.exp(-evidence) / RUN_SHARE, 1))

    def worst_rows_p_value(self) -> float:
        """Simes's test, which holds for dependent rows too."""
        ranks = np.arange(1, len(self.least_p_values) + 1)
        return float((self.least_p_values * self.n_rows / ranks).min(initial=1))

    def count_p_value(self, alpha: float, time: float, n_training: float) -> float:
        """`time` rows count as one, here and among the `n_training` rows that set the limit."""
        n, known = max(self.n_rows / time, 1), n_training / time
        k, rate = self.n_beyond * n / max(self.n_rows, 1), min(_SLACK * alpha, (1 + alpha) / 2)
        if k <= rate * n:
            return 1.0
        # The rates that the limit may really have, by their quantiles.
        chances = np.geomspace(1, 1e-6, 25)
        rates = special.betainccinv(alpha * known + 1, (1 - alpha) * known + 1, chances[1:])
        tails = special.betainc(k, n - k + 1, np.maximum(rates, rate))
        return float(-np.diff(chances) @ tails + chances[-1])

    def longest_run(self, alpha: float, time: float) -> tuple[float, int, int]:
        """The least likely run's p-value, first row and length."""
        if self.runs is None:
            return 1.0, 0, 0
        lengths, rates = self.runs.longest, np.minimum(_SLACK * alpha * _LEVELS, 1)
        p = len(_LEVELS) * max(self.n_rows / time, 1) * rates ** np.maximum(lengths / (2 * time), 1)
        p = np.where(lengths > max(2, time), p, 1)
        at = 0 if p[0] < 1e-9 else int(p.argmin())
        return float(p[at]), int(self.runs.start[at]), int(lengths[at])

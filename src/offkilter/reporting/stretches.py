"""A table's flagged episodes, as they are shown."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Ints
from offkilter.explain.findings import Findings
from offkilter.explain.verdict import with_blame
from offkilter.logs.rows import Pace
from offkilter.monitoring.episodes import Blame, Episode, span
from offkilter.reporting.checked import Checked
from offkilter.reporting.timeline import Timeline, duration
from offkilter.wording import listed, quoted

# Outside a log, flagged rows that merely stand near each other are no episode.
_FEWEST_IN_A_RUN, _LEAST_DENSITY = 10, 0.5


class Stretch(NamedTuple):
    number: int  # from 1, in time order
    order: Ints  # all of the table's rows, by time
    first: int  # in that order
    last: int
    start: str
    end: str
    length: str
    is_ongoing: bool
    p_value: float
    strength: float
    flagged: Ints
    culprits: list[Blame]
    group: str  # the levels that it is mostly in, if the log has groups

    @property
    def rows(self) -> Ints:
        return self.order[self.first : self.last + 1]


@np.errstate(all="ignore")
def stretches(checked: Checked, findings: Findings, timeline: Timeline) -> list[Stretch]:
    """Those that `Detector.episodes` flags. Of rows that are judged alone, only the long runs."""
    model, log, trace = checked.model, checked.model.fitted_.log, findings._trace
    may_have_runs = timeline.is_in_order and findings.verdict == "abnormal"
    if findings._evidence is None or (log is None and not may_have_runs):
        return []
    every = findings._episodes(Pace() if log is None else log.pace)
    every = [each for each in every if log is not None or _is_a_run(each)]
    p_values = model._monitored.episode_p_values(findings._evidence, every)
    found = {each: p for each, p in zip(every, p_values, strict=True) if p < findings.alpha}
    n_rows = len(findings.scores)
    order = np.arange(n_rows) if trace is None else trace.rows.ordered.order
    places = np.argsort(order)

    def stretch(number: int, episode: Episode, p_value: float) -> Stretch:
        first = int(places[episode.first_row]) if episode.first_row >= 0 else 0
        last = int(places[episode.last_row])
        if log is None:
            start, end = timeline.text(first), timeline.text(last)
            seconds = timeline.places[last] - timeline.places[first]
        else:
            (start, end), seconds = span(episode, log.clock), episode.end - episode.start
        length = f"{last - first + 1:,} row{'s' * (last > first)}"
        rows = order[episode.first_place : episode.last_place + 1]
        flagged = rows[findings.flagged[rows]]
        return Stretch(
            *(number, order, first, last, start, end),
            duration(seconds) if timeline.clock.is_dated and seconds > 0 else length,
            *(episode.is_ongoing(n_rows), p_value, episode.surprisal),
            *(flagged, episode.culprits, _levels(checked, flagged)),
        )

    blamed = zip(with_blame(found, findings), found.values(), strict=True)
    shown = [stretch(number, *each) for number, each in enumerate(blamed, 1)]
    return shown if log is not None or _are_of_a_process(checked, findings, shown) else []


def foremost(found: list[Stretch]) -> list[Stretch]:
    """One that is still going on comes first, and then the strongest."""
    return sorted(found, key=lambda each: (not each.is_ongoing, -each.strength))


def log_group(checked: Checked) -> str | None:
    log = checked.model.fitted_.log
    return log.clock.group if log is not None and log.clock.group in checked.own else None


def _levels(checked: Checked, rows: Ints) -> str:
    if (group := log_group(checked)) is None:
        return ""
    counts = Counter(checked.own.texts(group, rows)).most_common()
    return f"{group} {listed([quoted(level) for level, n in counts if 4 * n >= counts[0][1]])}"


def _are_of_a_process(checked: Checked, findings: Findings, runs: list[Stretch]) -> bool:
    """And not records that are dirty throughout, among which some runs are bound to form."""
    measured = [
        len(run.flagged)
        for run in runs
        if any(checked.holds_numbers(each.column) for each in run.culprits[:1])
    ]
    return 2 * sum(measured) > int(findings.flagged.sum())


def _is_a_run(episode: Episode) -> bool:
    n_rows = episode.last_place - episode.first_place + 1
    return episode.n_flagged >= max(_FEWEST_IN_A_RUN, _LEAST_DENSITY * n_rows)

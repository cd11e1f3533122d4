"""One verdict on a table, from its rows and from drift, in plain words."""

from typing import Any, Literal, NamedTuple

import numpy as np

from offkilter.monitoring.drift import WHOLE_ROWS, Drift
from offkilter.monitoring.episodes import LONGEST_GAP, describe
from offkilter.monitoring.evidence import (
    COUNT_SHARE,
    MOST_EPISODES,
    RUN_SHARE,
    WORST_SHARE,
    Evidence,
)
from offkilter.monitoring.monitored import Monitored
from offkilter.monitoring.sensitivity import BLIND
from offkilter.tables.names import LOT, spaced
from offkilter.wording import listed

type State = Literal["normal", "abnormal", "inconclusive"]

_MOST_EPISODES = 8
_MOST_DRIFTS = 3


class Verdict(NamedTuple):
    state: State
    flags: str  # their count
    meaning: str
    details: list[str]
    drift: list[Drift]  # what was flagged

    def lines(self) -> list[str]:
        return [self.flags, self.meaning, *self.details]


def judge(model: Monitored, evidence: Evidence, n_flagged: int, fdr: float | None) -> Verdict:
    alpha, count = model.fitted.alpha, _count(evidence.n_rows, n_flagged, model.fitted.alpha, fdr)
    drift = [each for each in model.drift(evidence.tally) if each.flagged] if evidence.tally else []
    by_rows, told = _by_rows(model, evidence), _told(drift)
    notes = (
        [model.fitted.group_note] if model.fitted.group_note and model.fitted.modes is None else []
    )
    if fdr is not None and n_flagged:
        notes.insert(0, f"At most about {percent(fdr)} of the flagged rows should be false alarms.")
    if episodes := _episodes(model, evidence):
        return Verdict("abnormal", count, episodes[0], episodes[1:] + told + notes, drift)
    if by_rows or drift:
        meaning = by_rows[0] if by_rows else "the table as a whole differs from the training rows"
        details = [f"{each[0].upper()}{each[1:]}." for each in by_rows[1:]]
        return Verdict("abnormal", count, f"Abnormal: {meaning}.", details + told + notes, drift)
    blind, are_most = model.blind
    if are_most:
        meaning = (
            f"Inconclusive: this model would miss a change of {BLIND:.0f} standard deviations in "
            f"most columns ({listed(blind, 5)}). Fit on more rows, or with another method."
        )
        return Verdict("inconclusive", count, meaning, notes, [])
    if blind:
        notes.append(
            f"A change of {BLIND:.0f} standard deviations in {listed(blind, 5)} could be missed."
        )
    if not n_flagged:
        return Verdict("normal", count, "Nothing looks abnormal.", notes, [])
    meaning = (
        f"The table as a whole looks normal at {percent(alpha)}: that is no more than chance can "
        "give, so judge each row by its p-value."
    )
    return Verdict("normal", count, meaning, notes, [])


def _count(n_rows: int, n_flagged: int, alpha: float, fdr: float | None) -> str:
    count = f"{n_flagged:,} of {n_rows:,} row{'s' * (n_rows != 1)} flagged"
    count += f" ({percent(n_flagged / n_rows)})" if n_flagged else ""
    if fdr is not None:
        return f"{count} at a false-discovery rate of {percent(fdr)}."
    by_chance = alpha * n_rows
    chance = f"{by_chance:,.0f}" if by_chance >= 10 else f"{by_chance:.2g}"
    return f"{count}; chance alone would give about {chance} at {percent(alpha)}."


@np.errstate(all="ignore")
def _by_rows(model: Monitored, evidence: Evidence) -> list[str]:
    if not evidence.n_beyond:
        return []
    alpha, time, found = model.fitted.alpha, model.autocorrelation_time(evidence.tally), []
    if evidence.count_p_value(alpha, time, model.fitted.n_rows) < COUNT_SHARE * alpha:
        found.append("that is more than chance explains")
    p, start, length = evidence.longest_run(alpha, time)
    if model.fitted.log is None and p < RUN_SHARE * alpha and length < evidence.n_rows:
        found.append(
            f"rows {start + 1:,} to {start + length:,} are beyond the limit without a break"
        )
    worst = evidence.worst_rows_p_value() * model.doubt(time)
    if not found and (evidence.n_rows == 1 or worst < WORST_SHARE * alpha):
        found.append("the worst row is too far out for chance")
    return found


def _episodes(model: Monitored, evidence: Evidence) -> list[str]:
    """A heading, then the strongest of a log's flagged episodes in time order."""
    p_values = model.episode_p_values(evidence, evidence.episodes) if evidence.episodes else []
    found = [
        each for each, p in zip(evidence.episodes, p_values, strict=True) if p < model.fitted.alpha
    ]
    if model.fitted.log is None or not found:
        return []
    told = sorted(sorted(found, key=lambda each: -each.surprisal)[:_MOST_EPISODES])
    count = (
        f"{len(found)} episode{'s' * (len(found) > 1)}{' or more' * (len(found) >= MOST_EPISODES)}"
    )
    heading = f"Abnormal: {count} beyond chance{'. The strongest' * (len(told) < len(found))}:"
    end, clock = evidence.n_rows - 1 - LONGEST_GAP, model.fitted.log.clock
    return [heading, *(describe(each, clock, each.last_place >= end) for each in told)]


def _told(drift: list[Drift]) -> list[str]:
    """Where whole rows repeat, every column is frozen for that reason."""
    whole = [each for each in drift if each.column == WHOLE_ROWS]
    if whole:
        drift = whole + [each for each in drift[:-1] if " is frozen at " not in each.reason]
    lines = [f"Drift: {each.reason}." for each in sorted(drift, key=lambda each: each.p_value)]
    if len(lines) > _MOST_DRIFTS:
        lines[_MOST_DRIFTS:] = [f"Drift in {len(lines) - _MOST_DRIFTS:,} more columns."]
    return lines


def row_label(model: Any, names: list[str]) -> str | None:
    """The column by which people know a row: an identifier, or else a time, or else its lot."""
    kinds = model.columns_
    found = [name for kind in ("identifier", "time") for name in names if kinds.get(name) == kind]
    return min(found, key=lambda name: bool(LOT.match(spaced(name))), default=None)


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"

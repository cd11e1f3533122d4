"""One verdict on a table, from its rows and from drift, in plain words."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from offkilter.monitoring.drift import WHOLE_ROWS, Drift
from offkilter.monitoring.episodes import Blame, Episode, describe, summed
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

_MOST_EPISODES = 20
_MOST_DRIFTS = 3
_FEWEST_ROWS_TO_MISS = 10


class Verdict(NamedTuple):
    state: State
    flags: str  # their count
    meaning: str  # it begins with the state
    episodes: list[str]
    grounds: list[str]  # any further ones, from the rows
    drift: list[Drift]  # what was flagged
    gaps: list[str]  # what the check could not see
    notes: list[str]

    @property
    def details(self) -> list[str]:
        return [*self.episodes, *self.grounds, *self.drift_lines, *self.gaps, *self.notes]

    @property
    def drift_lines(self) -> list[str]:
        lines = [f"Drift: {each.reason}." for each in self.drift]
        if len(lines) > _MOST_DRIFTS + 1:
            lines[_MOST_DRIFTS:] = [f"Drift in {len(lines) - _MOST_DRIFTS:,} more columns."]
        return lines

    def lines(self) -> list[str]:
        return [self.meaning, *self.episodes, self.flags, *self.details[len(self.episodes) :]]


@np.errstate(all="ignore")
def judge(model: Monitored, evidence: Evidence, n_flagged: int, fdr: float | None) -> Verdict:
    fitted = model.fitted
    drift = _worth_telling(model.drift(evidence.tally)) if evidence.tally else []
    notes = [fitted.group_note] if fitted.group_note and fitted.modes is None else []
    if fdr is not None and n_flagged:
        notes.insert(0, f"At most about {percent(fdr)} of the flagged rows should be false alarms.")
    count, gaps = (
        _count(evidence.n_rows, n_flagged, fitted.alpha, fdr),
        _blank(model, evidence, drift),
    )
    abnormal = Verdict("abnormal", count, "", [], [], drift, gaps, notes)

    if episodes := _episodes(model, evidence):
        return abnormal._replace(meaning=episodes[0], episodes=episodes[1:])
    if (by_rows := _by_rows(model, evidence)) or drift:
        meaning = by_rows[0] if by_rows else _differences(drift)
        grounds = [f"{each[0].upper()}{each[1:]}." for each in by_rows[1:]]
        return abnormal._replace(meaning=f"Abnormal: {meaning}.", grounds=grounds)
    blind, are_most = model.blind
    if are_most:
        meaning = (
            f"Inconclusive: this model would miss a change of {BLIND:.0f} standard deviations in "
            f"most columns ({listed(blind, 5)}). Fit on more rows, or with another method."
        )
        return abnormal._replace(state="inconclusive", meaning=meaning)
    if blind:
        gaps.append(
            f"A change of {BLIND:.0f} standard deviations in {listed(blind, 5)} could be missed."
        )
    meaning = "Normal. Nothing looks abnormal."
    if n_flagged:
        meaning = "Normal: the flags are no more than chance gives. Judge each row by its p-value."
    return abnormal._replace(state="normal", meaning=meaning, gaps=gaps)


def with_blame(episodes: Iterable[Episode], findings: Any) -> tuple[Episode, ...]:
    """The episodes of some `Findings`, each with the columns that its rows' reasons name."""
    trace = findings._trace
    order = np.arange(len(findings.flagged)) if trace is None else trace.rows.ordered.order

    def blames(episode: Episode) -> Iterator[Blame]:
        rows = order[episode.first_place : episode.last_place + 1]
        for row in rows[findings.flagged[rows]].tolist():
            reasons = [(each.columns, each.text) for each in findings.reasons.get(row, ())]
            yield from Blame.of_row(reasons, float(findings.p_values[row]))

    return tuple(each._replace(blames=summed(blames(each))) for each in episodes)


def _count(n_rows: int, n_flagged: int, alpha: float, fdr: float | None) -> str:
    count = f"{n_flagged:,} of {n_rows:,} row{'s' * (n_rows != 1)} flagged"
    count += f" ({percent(n_flagged / n_rows)})" if n_flagged else ""
    if fdr is not None:
        return f"{count} at a false-discovery rate of {percent(fdr)}."
    by_chance = alpha * n_rows
    chance = f"{by_chance:,.0f}" if by_chance >= 10 else f"{by_chance:.2g}"
    return f"{count}; chance alone would give about {chance} at {percent(alpha)}."


def _by_rows(model: Monitored, evidence: Evidence) -> list[str]:
    if not evidence.n_beyond:
        return []
    alpha, time, found = model.fitted.alpha, model.autocorrelation_time(evidence.tally), []
    if evidence.count_p_value(alpha, time, model.fitted.n_rows) < COUNT_SHARE * alpha:
        found.append("more rows are flagged than chance explains")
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
    is_ongoing = found[-1].is_ongoing(evidence.n_rows)
    if is_ongoing and told[-1] is not found[-1]:
        told.append(found[-1])
    heading = episodes_heading(len(found), is_ongoing, or_more=len(found) >= MOST_EPISODES)
    clock = model.fitted.log.clock
    lines = [describe(each, clock, each.is_ongoing(evidence.n_rows)) for each in told]
    return [heading + " The strongest:" * (len(told) < len(found)), *lines]


def episodes_heading(count: int, is_ongoing: bool, *, or_more: bool = False) -> str:
    ongoing = ", still going on" if count == 1 else ", the last still going on"
    episodes = f"{count:,} episode{'s' * (count > 1)}{' or more' * or_more}"
    return f"Abnormal: {episodes}{ongoing * is_ongoing}."


def _worth_telling(drift: list[Drift]) -> list[Drift]:
    """Surest first. Where whole rows repeat, every column is frozen for that reason."""
    drift = [each for each in drift if each.flagged]
    if whole := [each for each in drift if each.column == WHOLE_ROWS]:
        drift = whole + [each for each in drift[:-1] if " is frozen at " not in each.reason]
    # A dead sensor is told first, since no row shows it.
    return sorted(drift, key=lambda each: (not _is_of_blanks(each), each.p_value))


def _differences(drift: list[Drift]) -> str:
    names = [each.column for each in drift if each.column != WHOLE_ROWS]
    where = f", in {listed(names)}" if names else ""
    return f"the table as a whole differs from the training rows{where}"


def _is_of_blanks(drift: Drift) -> bool:
    return " is blank in " in drift.reason


def _blank(model: Monitored, evidence: Evidence, drift: list[Drift]) -> list[str]:
    """A sensor that is mostly blank is no drift if it was so in training, yet it goes unchecked."""
    if model.fitted.baseline is None or evidence.n_rows < _FEWEST_ROWS_TO_MISS:
        return []
    tally = evidence.tally or model.reference.own
    told = {each.column for each in drift if _is_of_blanks(each)}
    told |= {each.name for each in model.fitted.schema.watched if each.is_retired}
    columns = zip(model.fitted.schema.watched, tally.counts, strict=False)
    names = [each.name for each, n in columns if 2 * n < tally.n_rows and each.name not in told]
    verb = "is" if len(names) == 1 else "are"
    return [f"{listed(names, 5)} {verb} blank in most rows, and unchecked there."] if names else []


def row_label(model: Any, names: list[str]) -> str | None:
    """The column by which people know a row: an identifier, or else a time, or else its lot."""
    kinds = model.columns_
    found = [name for kind in ("identifier", "time") for name in names if kinds.get(name) == kind]
    return min(found, key=lambda name: bool(LOT.match(spaced(name))), default=None)


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"

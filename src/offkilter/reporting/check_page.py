"""What the report of a check says."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from offkilter.detectors.hotelling.mewma import MEWMA
from offkilter.detectors.pca import PCA
from offkilter.explain.findings import Findings
from offkilter.explain.verdict import episodes_heading
from offkilter.reporting import courses, groupings, listing
from offkilter.reporting.assumptions import assumptions
from offkilter.reporting.blind_spots import BlindSpot, blind_spots
from offkilter.reporting.checked import Checked
from offkilter.reporting.components import component_traces
from offkilter.reporting.contrasts import contrast
from offkilter.reporting.groupings import Group
from offkilter.reporting.page_charts import Histograms, RowChart
from offkilter.reporting.stretches import Stretch, foremost, stretches
from offkilter.reporting.timeline import Timeline
from offkilter.reporting.traces import Trace

_MOST_BARS, _MOST_TRENDS, _MOST_CONTRASTS = 6, 4, 6
_MOST_EPISODES, _MOST_DRAWN_EPISODES = 200, 24
_SOME_CHANCE = 2  # times the flags that are to be expected
_MOST_JOINED = 1500  # rows of a log, in a small chart
_MOST_PROBED_COLUMNS = 300  # the time of `sensitivity` grows with their square


class Tally(NamedTuple):
    """One way to group the flagged rows."""

    title: str
    groups: dict[str, Group]  # the largest, by the key that their rows carry
    n_others: int


@dataclass(frozen=True)
class CheckPage:
    checked: Checked
    findings: Findings

    def content(self, max_rows: int) -> dict[str, Any]:
        model, findings = self.checked.model, self.findings
        retired = {c.name: "it is retired" for c in model.fitted_.schema.columns if c.is_retired}
        notes, in_use = model.column_notes_ | retired, _in_use(self.checked)
        return {
            **self._verdict(),
            **self._episodes(),
            "model": model,
            "method": type(model).__name__,
            "findings": findings,
            "is_log": self._is_log,
            "n_rows": len(findings.scores),
            "n_flagged": len(findings.reasons),
            "timeline": self._timeline,
            "tallies": self._tallies,
            "chart": self._chart(Trace.of_findings(model, findings), findings.flagged, "large"),
            "components": self._components(),
            "faults": self._faults,
            "sheet": self._faults
            and listing.sheet(self.checked, findings, [*self._faults.values()]),
            "contrasts": self._contrasts(),
            "trends": self._trends(),
            "label": self.checked.names and self.checked.names.title,
            "rows": listing.flagged_rows(self.checked, findings, self._members(), max_rows),
            "blind_spots": self._blind_spots(),
            "set_apart": model.fitted_.set_apart,
            "kinds": _grouped({name: in_use[name] for name in model.columns_ if name in in_use}),
            "set_aside": _grouped({name: notes[name] for name in notes if name not in in_use}),
            "assumptions": assumptions(model, findings),
        }

    @property
    def _is_log(self) -> bool:
        return self.checked.model.fitted_.log is not None

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.of(self.checked, self.findings)

    @cached_property
    def _all_stretches(self) -> list[Stretch]:
        return stretches(self.checked, self.findings, self._timeline)

    @cached_property
    def _stretches(self) -> list[Stretch]:
        return sorted(foremost(self._all_stretches)[:_MOST_EPISODES], key=lambda each: each.number)

    @cached_property
    def _spans(self) -> list[tuple[int, float, float]]:
        places = self._timeline.places
        return [(s.number, places[s.rows].min(), places[s.rows].max()) for s in self._stretches]

    def _verdict(self) -> dict[str, Any]:
        verdict, found = self.findings.judged, self._all_stretches
        meaning = verdict.meaning
        if verdict.episodes and found:  # the verdict's own count stops at the strongest
            meaning = episodes_heading(len(found), found[-1].is_ongoing)
        _, headline, *advice = re.split(r"^\w+[.:] |(?<=\.) (?=Fit on|Judge)", meaning)
        if verdict.state == "abnormal":
            mood = "alarm"
        elif verdict.state == "inconclusive" or verdict.gaps:
            mood = "doubt"
        else:
            mood = "chance" if self.findings.reasons else "clear"
        return {
            "verdict": verdict,
            "headline": headline,
            "advice": advice,
            "mood": mood,
            "flags_lead": not (found or self._flags_are_noise),
        }

    @cached_property
    def _flags_are_noise(self) -> bool:
        """As many far measurements as chance gives are no answer, unlike a few misspelt names."""
        findings, reasons = self.findings, self.findings.reasons.values()
        are_few = len(reasons) <= _SOME_CHANCE * findings.alpha * len(findings.scores)
        if findings.judged.drift and are_few:
            return True
        chiefs = {name for own in reasons for each in own[:1] for name in each.columns[:1]}
        return findings.verdict == "normal" and chiefs <= set(self.checked.measurements)

    def _episodes(self) -> dict[str, Any]:
        def charts(stretch: Stretch) -> list[RowChart]:
            names = [each.column for each in stretch.culprits]
            own = [each for each in self._spans if each[0] == stretch.number]
            return [
                RowChart.of_course(
                    courses.around(self.checked, self.findings, stretch, name),
                    *(self._timeline, "wide", True, own),
                )
                for name in names
                if courses.can_be_drawn(self.checked, name)
            ]

        drawn = foremost(self._stretches)[:_MOST_DRAWN_EPISODES]
        return {
            "episodes": self._stretches,
            "n_episodes": len(self._all_stretches),
            "episode_charts": {each.number: charts(each) for each in drawn},
        }

    def _chart(self, trace: Trace, flagged: np.ndarray, size: str) -> RowChart:
        is_line = isinstance(self.checked.model, MEWMA)
        return RowChart(trace, flagged, self._timeline, size, None, is_line, self._spans)

    def _components(self) -> list[RowChart]:
        traces = component_traces(self.checked) if isinstance(self.checked.model, PCA) else {}
        return [self._chart(each, each.beyond, "wide") for each in traces.values()]

    @cached_property
    def _tallies(self) -> list[Tally]:
        checked, findings = self.checked, self.findings
        ways = {"Columns most often to blame": groupings.by_column(findings)}
        if len(kinds := groupings.by_kind(findings)) > 1:
            ways["Kinds of reason"] = kinds
        if findings.reasons and (name := groupings.group_column(checked, findings)):
            ways[f"By {name}"] = groupings.by_level(checked, findings, name)
        return [
            Tally(title, _keyed(f"t{at}", groups), len(groups[_MOST_BARS:]))
            for at, (title, groups) in enumerate(ways.items())
            if groups
        ]

    @cached_property
    def _faults(self) -> dict[str, Group]:
        """Of records. A log's rows are told by their episodes."""
        if self._is_log or self._stretches or self._flags_are_noise:
            return {}
        return _keyed("f", groupings.by_kind_and_column(self.findings))

    def _members(self) -> dict[str, list[int]]:
        """The flagged rows of everything that can be chosen on the page, worst first."""
        p = self.findings.p_values
        groups = self._faults | {k: g for each in self._tallies for k, g in each.groups.items()}
        return {key: group.rows for key, group in groups.items()} | {
            f"e{each.number}": each.flagged[np.argsort(p[each.flagged], kind="stable")].tolist()
            for each in self._stretches
        }

    def _contrasts(self) -> list[tuple[str, Histograms]]:
        drift = [each for each in self.findings.judged.drift if each.column in self.checked.columns]
        return [
            (each.reason, Histograms(contrast(self.checked, each.column)))
            for each in drift[:_MOST_CONTRASTS]
        ]

    def _trends(self) -> list[RowChart]:
        """Of the columns that have drifted or are to blame. Episodes show the second already."""
        checked, findings = self.checked, self.findings
        names = [each.column for each in findings.judged.drift]
        if not self._stretches or isinstance(checked.model, MEWMA):
            names = [
                *dict(findings.drivers()[: _MOST_TRENDS // 2]),
                *names,
                *dict(findings.drivers()),
            ]
        names = [name for name in dict.fromkeys(names) if name in checked.measurements]
        log = checked.model.fitted_.log
        # Records that are judged in context have no one range to be drawn against.
        names = [name for name in names if log is not None or checked.is_seen_as_written(name)]
        is_line = log is not None and log.clock.group is None and len(checked.rows) <= _MOST_JOINED
        return [
            RowChart.of_course(
                courses.throughout(checked, findings, name),
                self._timeline,
                "wide" if len(names) == 1 else "small",
                is_line,
                self._spans,
            )
            for name in names[:_MOST_TRENDS]
        ]

    def _blind_spots(self) -> list[BlindSpot]:
        model = self.checked.model
        if model.fitted_.baseline is None or len(self.checked.columns) > _MOST_PROBED_COLUMNS:
            return []
        return blind_spots(model)


def _keyed(prefix: str, groups: list[Group]) -> dict[str, Group]:
    return {f"{prefix}-{at}": group for at, group in enumerate(groups[:_MOST_BARS])}


def _in_use(checked: Checked) -> dict[str, str]:
    """Each column that the model uses, with its kind or its role."""
    fitted = checked.model.fitted_
    columns = [column for column in fitted.schema.columns if not column.is_retired]
    uses = {c.name: c.kind if c.watched else c.role for c in columns}
    uses |= dict.fromkeys(fitted.log.clock.columns if fitted.log else (), "clock")
    return {name: use for name, use in uses.items() if use not in ("set aside", "group", "time")}


def _grouped(by_name: dict[str, str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, value in by_name.items():
        names[value].append(name)
    return names

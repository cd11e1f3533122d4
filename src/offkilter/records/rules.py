"""All the rules of a table, each with the surprisal of breaking it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.calibration import events
from offkilter.records.comparisons import find_comparisons
from offkilter.records.date_rules import find_date_rules
from offkilter.records.dependencies import find_dependencies
from offkilter.records.fields import Fields
from offkilter.records.level_rules import find_known_levels, find_text_rules
from offkilter.records.rule import Breach, Found, Record, Rule
from offkilter.records.sample import Sample
from offkilter.records.sums import find_totals
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_NEWS = 3.0  # what one row in 20 does is none
_MOST_SUMS = 256
_SURE, _CLEAR_LEAD = 9, 0.5  # votes


class Rules(Stored, tag="rules"):
    """A row's evidence is the sum over the rules that it breaks. One slip often breaks several,
    so the sum is only as surprising as held-out rows seldom reached it."""

    rules: tuple[Rule, ...]
    surprisals: Annotated[Floats, "n"]
    show_faults: Annotated[Mask, "n"]  # in a scan, whose rows cannot vouch for a breach
    is_of_a_sample: bool
    sums: Annotated[Floats, "m"]  # rising from 0
    sum_surprisals: Annotated[Floats, "m"]

    def broken(self, block: Block) -> Mask:
        """Rules x rows."""
        return np.array([rule.broken(block) for rule in self.rules])

    def surprisal(self, block: Block) -> Floats:
        return self.of_sums(self.surprisals @ self.broken(block))

    def of_sums(self, sums: Floats) -> Floats:
        beyond = np.maximum(sums - self.sums[-1], 0)
        return np.interp(sums, self.sums, self.sum_surprisals) + beyond

    def forgiving(self, block: Block, fields: Fields) -> Rules | None:
        """With these rows confirmed as fine."""
        rules = [
            rule.forgiving(block.take(broken), fields) if broken.any() else rule
            for rule, broken in zip(self.rules, self.broken(block), strict=True)
        ]
        if not any(kept := [rule is not None for rule in rules]):
            return None
        left = tuple(filter(None, rules))
        return replace(
            self, rules=left, surprisals=self.surprisals[kept], show_faults=self.show_faults[kept]
        )

    def breaches(self, record: Record, broken: Mask, doubts: dict[int, float]) -> list[Breach]:
        """One for each cell that is to blame. Where any of several cells may be, it is the one that
        more rules fail and fewer bear out. `doubts` adds votes, by the table's column."""
        record = record._replace(learnt_from="sampled " * self.is_of_a_sample + record.learnt_from)
        rules = [self.rules[at] for at in np.flatnonzero(broken)]
        found = [rule.tell(record) for rule in rules]
        if any(len(each.columns) > 1 for each in found):
            votes = self._votes(record, broken, found, doubts)
            settled = [_settled(*each, votes, record) for each in zip(rules, found, strict=True)]
            # A rule says most about the cell that it predicts.
            is_turned = [a.columns[0] != b.columns[0] for a, b in zip(found, settled, strict=True)]
            found = [settled[at] for at in np.argsort(is_turned, kind="stable")]
        told: dict[int, Breach] = {}
        for each in found:
            if not told.keys() & set(each.columns):
                told[each.columns[0]] = each
        return list(told.values())

    def _votes(
        self, record: Record, broken: Mask, found: list[Breach], doubts: dict[int, float]
    ) -> dict[int, float]:
        votes = defaultdict(float, doubts)
        for each in found:
            for column in each.columns:
                votes[column] += 1 if len(each.columns) > 1 else _SURE
        for rule in compress(self.rules, ~broken):
            for column in rule.borne_out(record):
                votes[column] -= 1
        return votes


def _settled(rule: Rule, breach: Breach, votes: dict[int, float], record: Record) -> Breach:
    columns = [at for at in breach.columns if record.fields.schema.columns[at].role != "given"]
    chief, *others = sorted(columns, key=lambda at: -votes[at])
    others = [at for at in others if votes[chief] - votes[at] < _CLEAR_LEAD]
    if breach.columns[0] in others:
        chief, others = (
            breach.columns[0],
            [chief, *(at for at in others if at != breach.columns[0])],
        )
    if chief != breach.columns[0]:
        breach = rule.tell_of(record, chief)
    return breach._replace(columns=(chief, *others))


class LearntRules(NamedTuple):
    rules: Rules
    held_out: Floats  # the surprisal of each of the sample's rows


def fit_rules(
    sample: Sample, searches: bool, has_context: bool, is_whole: bool
) -> LearntRules | None:
    """A method that `searches` looks for every kind of rule."""
    n, kept, held_out = sample.n_rows, [], np.zeros(sample.n_rows)
    for rule, broken, shows_faults in _found(sample, searches, has_context):
        shows_faults &= sample.is_scanned
        surprisal = events.surprisal(0 if shows_faults else int(broken.sum()), n)
        if surprisal < _NEWS:
            continue
        kept.append((rule, surprisal, shows_faults))
        held_out += broken * surprisal * (not shows_faults)
    if not kept:
        return None
    rules, surprisals, faults = zip(*kept, strict=True)
    ordered = np.sort(held_out)
    sums = np.unique(np.append(0, ordered))
    shares = (n - np.searchsorted(ordered, sums)) / n
    if len(sums) > _MOST_SUMS:
        at = np.unique(np.linspace(0, len(sums) - 1, _MOST_SUMS).astype(int))
        sums, shares = sums[at], shares[at]
    found = Rules(
        rules, np.array(surprisals), np.array(faults), not is_whole, sums, -np.log(shares)
    )
    return LearntRules(found, found.of_sums(held_out))


def _found(sample: Sample, searches: bool, has_context: bool) -> Iterator[Found]:
    """Those that say most about a cell come first."""
    if searches:
        schema = sample.fields.schema
        is_plain = [not (c.is_constant or c.period) for c in schema.watched[: schema.n_numbers]]
        yield from find_text_rules(sample)
        yield from find_dependencies(sample)
        yield from find_date_rules(sample)
        yield from find_totals(sample, np.flatnonzero(is_plain), has_context)
        yield from find_comparisons(sample, np.flatnonzero(is_plain))
    yield from find_known_levels(sample)

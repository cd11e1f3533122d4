"""Rules on one column of text: its levels are known, rightly spelt, and of the usual pattern."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from offkilter.arrays import Ints, Mask
from offkilter.calibration.folds import N_FOLDS
from offkilter.records.fields import Fields
from offkilter.records.patterns import Pattern
from offkilter.records.rule import Breach, Forgiven, Found, Record, Rule
from offkilter.records.sample import Sample
from offkilter.tables import names
from offkilter.tables.rows import Block
from offkilter.wording import listed, quoted

_FEWEST_ARRIVALS, _ARRIVING = 3, 0.05  # levels that only one fold has, and their share of all
_MOST_MISFITS = 0.05  # of a scanned table's rows; more follow a scheme of their own


class KnownLevel(Rule, tag="known-level"):
    field: Annotated[Ints, "1 < C"]
    n_levels: int

    def broken(self, block: Block) -> Mask:
        return block.codes[:, self.field[0]] == self.n_levels

    def tell(self, record: Record) -> Breach:
        field = self.field.item()
        text = f"{record.setting(field)} was never seen"
        return Breach((record.fields.codes[field],), text, "new level")


class WellWritten(Rule, tag="well-written"):
    field: Annotated[Ints, "1 < C"]  # of a text check

    def broken(self, block: Block) -> Mask:
        return block.codes[:, self.field[0]] >= 0

    def forgiving(self, block: Block, fields: Fields) -> Rule | None:
        column = fields.codes[self.field[0]]
        if column not in fields.categories:
            return None
        return Forgiven.of(self, np.array([fields.categories.index(column)]), block)

    def tell(self, record: Record) -> Breach:
        fields, field = record.fields, self.field.item()
        own = fields.checks[field - fields.first_check]
        column, check = fields.schema.columns[own.column], own.check
        source = fields.categories.index(own.column) if len(own.known) else field
        cell = f"{column.name} {quoted(record.level(source))}"
        if isinstance(check, Pattern):
            usual = " or ".join(map(repr, check.usual))
            text = f"{cell} does not follow the usual pattern {usual} ({check.legend})"
            return Breach((own.column,), text, "pattern", listed(list(check.usual), 1 + len(usual)))
        word = check.words[record.codes[field]]
        is_new = record.codes[source] == len(own.known)
        text = (
            f"{cell} {'was never seen, and ' * int(is_new)}looks like a spelling of {quoted(word)}"
        )
        return Breach((own.column,), text, "spelling", word)


def find_known_levels(sample: Sample) -> Iterator[Found]:
    """For context, unless its levels keep arriving. The training support does the same for
    watched categories."""
    fields = sample.fields
    for field in range(len(fields.categories)):
        column, codes = fields.code_column(field), sample.codes(field)
        if column.role != "context" or names.PERSON.search(names.spaced(column.name)):
            continue
        present = np.zeros((fields.n_levels[field] + 2, N_FOLDS), bool)
        present[codes, sample.folds] = True
        is_new = present.sum(axis=1) == 1
        is_new[-1] = False
        if is_new.sum() < max(_FEWEST_ARRIVALS, _ARRIVING * fields.n_levels[field]):
            yield Found(KnownLevel(np.array([field]), fields.n_levels[field]), is_new[codes])


def find_text_rules(sample: Sample) -> Iterator[Found]:
    """Spellings first, as they say more than patterns."""
    fields = sample.fields
    checks = enumerate(fields.checks, fields.first_check)
    for field, check in sorted(checks, key=lambda each: isinstance(each[1].check, Pattern)):
        rule = WellWritten(np.array([field]))
        broken = rule.broken(sample.block)
        yield Found(
            rule,
            broken,
            not isinstance(check.check, Pattern) or bool(broken.mean() <= _MOST_MISFITS),
        )

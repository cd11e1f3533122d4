"""What a model keeps of its training rows, for drift, reasons and later lessons."""

from dataclasses import replace

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.model.baseline import Baseline
from offkilter.model.facts import Facts
from offkilter.model.record_stages import Learning
from offkilter.model.sources import TrainingSet
from offkilter.model.training import TrainingRows
from offkilter.tables.rows import CompleteBlock


def remember(
    training: TrainingSet,
    rows: TrainingRows,
    learning: Learning | None,
    at: Ints,
    scores: Floats,
) -> tuple[Baseline, Facts]:
    """`rows` are those of `training` that were learnt from, and `scores` the held-out ones of
    their sample's rows `at`."""
    (low, high), schema, baseline = training.rows.ranges, training.schema, rows.baseline()
    sample, positions = training.rows.sample, schema.order
    if learning is not None and learning.sample is not None:
        sample, fields = learning.sample.block, learning.records.fields
        positions = fields.numbers + fields.codes[: len(fields.categories)]
    if learning is not None and learning.records.judged:
        written = learning.fields_at(rows, rows.baseline_positions).numbers[:, : len(low)].copy()
        every = written if learning.sample is None else sample.numbers[:, : len(low)]
        baseline, low, high = (
            replace(baseline, written=written),
            np.fmin.reduce(every),
            np.fmax.reduce(every),
        )
    is_complete = type(sample) is CompleteBlock and sample.is_plain()
    blanks = np.empty(0) if is_complete else sample.blanks().any(axis=0)
    names = tuple(
        schema.columns[at].name for at, has in zip(positions, blanks, strict=False) if has
    )
    scores = rows.in_baseline(at, scores)
    return replace(baseline, scores=scores), Facts(low, high, training.rows.level_counts(), names)

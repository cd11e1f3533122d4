"""Fitting on a table that is read in parts: first its columns, then its rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from offkilter.detectors.base import Detector
from offkilter.errors import OffkilterError
from offkilter.model import intake
from offkilter.model.fitted import empty_rows
from offkilter.model.partitioned import Encoding, PartitionedRows
from offkilter.native import threads
from offkilter.preprocessing.one_hot import OneHot
from offkilter.tables.frames import Cells
from offkilter.tables.partitions import Partitions
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema, select
from offkilter.tables.survey import Survey


def fit_partitions[Fitted: Detector](detector: Fitted, partitions: Partitions) -> Fitted:
    """The fit of the whole table, except that a method that needs every row gets a sample."""
    detector._check_parameters()
    if getattr(detector, "subgroup", None) is not None:
        raise OffkilterError(
            "A subgroup chart learns from a table in memory. Pass a stretch of whole subgroups, "
            "such as frame.partitions[:2].compute()."
        )
    with threads.using(detector.n_jobs):
        schema, survey = _surveyed(detector, partitions)
        intake.require_variation(schema)
        _warn_of_strays(survey, schema)
        one_hot, lengths = OneHot(schema.n_numbers, schema.n_levels), survey.lengths
        usable = partial(_usable_rows, schema)
        encoding = Encoding(usable, one_hot, detector._seed(), lengths, counts=lengths)
        rows = PartitionedRows.of(partitions, encoding)
    intake.require_values(rows.n_rows)
    detector._fit_rows(schema, rows, None)
    if isinstance(rows, PartitionedRows):
        sample = f"a uniform sample of {len(rows.held):,} of the {rows.n_rows:,} rows"
        if rows.cut_short:
            detector.limit_note_ += f" The model comes from {sample}."
        if detector.contamination is not None:
            detector.limit_note_ += f" That share is of {sample}."
    return detector


def _surveyed(detector: Detector, partitions: Partitions) -> tuple[Schema, Survey]:
    survey = partitions.fold(partial(Survey.of, counted=detector.categorical), "Surveying")
    intake.require_rows(survey.sample)
    rough = detector._infer_schema(survey.sample)
    if detector.__sklearn_is_fitted__() and rough is detector.fitted_.schema:
        return rough, survey  # training continues, with the columns that it began with
    names = survey.head.columns
    numeric = select(detector.numeric, names, "numeric")
    categorical = select(detector.categorical, names, "categorical")
    columns = survey.settle(rough, numeric, categorical)
    if uncounted := [at for at, column in enumerate(columns) if column is None]:
        counted = [names[at] for at in categorical + uncounted]
        survey = partitions.fold(partial(Survey.of, counted=counted), "Counting levels")
        columns = survey.settle(rough, numeric, categorical)
    return replace(rough, columns=tuple(filter(None, columns))), survey


def _warn_of_strays(survey: Survey, schema: Schema) -> None:
    tallies = [survey.numbers[at] for at in schema.locate(survey.sample)[: schema.n_numbers]]
    firsts = [(tally.first_stray, j) for j, tally in enumerate(tallies) if tally.first_stray]
    strays = dict(sorted(((row, j), cell) for (row, cell), j in firsts))
    intake.warn_of_strays(strays, schema, np.array([tally.n_strays for tally in tallies]))


def _usable_rows(schema: Schema, cells: Cells) -> Rows:
    block = schema.encode(cells).block()
    empty = empty_rows(block, schema)
    return Rows(*(block.take(~empty) if empty.any() else block))

"""Options that several commands share, in groups that a command takes as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any

from typer import Option

METHODS = {
    "auto": "Auto",
    "hotelling": "Hotelling",
    "mahalanobis-taguchi": "MahalanobisTaguchi",
    "mewma": "MEWMA",
    "abod": "ABOD",
    "one-class-svm": "OneClassSVM",
    "svdd": "SVDD",
    "isolation-forest": "IsolationForest",
    "autoencoder": "Autoencoder",
    "latent-gaussian": "LatentGaussian",
    "naive-bayes": "NaiveBayes",
    "knn": "KNN",
    "pca": "PCA",
    "gaussian-mixture": "GaussianMixture",
}


def _option(help: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=help, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class Reading:
    sheet: Annotated[str | None, _option("The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[str | None, _option("Such as utf-8 or cp932.", "NAME")] = None
    separator: Annotated[str | None, _option("Such as ';' or tab.", "MARK")] = None
    decimal: Annotated[str | None, _option("The decimal mark: '.' or ','.", "MARK")] = None
    date_order: Annotated[str | None, _option("dmy, mdy or ymd.", "ORDER")] = None
    header_row: Annotated[int | None, _option("The row of names, from 1; 0 if none.", "N")] = None
    footer_rows: Annotated[int | None, _option("Rows to skip at the end.", "N")] = None
    missing: Annotated[list[str] | None, _option("A value that means blank.", "VALUE")] = None


@dataclass(frozen=True)
class Columns:
    """Each may be repeated, or list names with commas between."""

    columns: Annotated[list[str] | None, _option("Use only these columns.", "NAMES")] = None
    ignore: Annotated[list[str] | None, _option("Leave these columns out.", "NAMES")] = None
    numeric: Annotated[list[str] | None, _option("Treat these as numbers.", "NAMES")] = None
    categorical: Annotated[list[str] | None, _option("Treat these as categories.", "NAMES")] = None
    given: Annotated[list[str] | None, _option("Judge the others given these.", "NAMES")] = None
    by: Annotated[str | None, _option("Give each group its own normal.", "COLUMN")] = None
    circular: Annotated[
        list[str] | None, _option("Angles, in degrees or as NAME=PERIOD.", "NAMES")
    ] = None


@dataclass(frozen=True)
class Fitting:
    method: Annotated[
        str | None, _option(f"{', '.join(METHODS)}. Default: auto.", "NAME", "--method", "-m")
    ] = None
    alpha: Annotated[
        float | None, _option("The share of normal rows to flag. Default: 0.01.", "SHARE")
    ] = None
    contamination: Annotated[
        float | None,
        _option("Share of training rows to flag; overrides --alpha.", "SHARE"),
    ] = None
    limit: Annotated[str | None, _option("A limit on the score, or a rule's name.", "LIMIT")] = None
    robust: Annotated[
        bool, Option("--robust", help="Resist abnormal training rows (hotelling).")
    ] = False
    subgroup: Annotated[str | None, _option("Chart subgroups' means (hotelling).", "COLUMN")] = None
    time: Annotated[
        str | None, _option("A log's time column, or auto, rows or none.", "COLUMN")
    ] = None
    settings: Annotated[
        list[str] | None,
        _option("A method's own parameter, such as nu=0.05.", "NAME=VALUE", "--set"),
    ] = None
    seed: Annotated[int | None, _option("The random seed. Default: 0.", "N")] = None


@dataclass(frozen=True)
class Output:
    output: Annotated[
        str | None,
        _option(
            "Write every row with its result: .csv, .xlsx, .parquet, .jsonl, or - for standard "
            "output.",
            "FILE",
            "--output",
            "-o",
        ),
    ] = None
    cells: Annotated[str | None, _option("Write a line for each suspect cell.", "FILE")] = None
    report: Annotated[str | None, _option("Write an HTML report.", "FILE")] = None
    fdr: Annotated[
        float | None, _option("Keep false alarms to this share of the flagged rows.", "SHARE")
    ] = None
    fail_on_anomaly: Annotated[
        bool,
        Option(
            "--fail-on-anomaly",
            help="Exit with 1 if a row is flagged or the table is abnormal, 3 if inconclusive.",
        ),
    ] = False

    @property
    def paths(self) -> dict[str, str]:
        """By option."""
        named = {"output": self.output, "cells": self.cells, "report": self.report}
        return {option: path for option, path in named.items() if path}


Jobs = Annotated[int | None, _option("Threads to use. Default: every core.", "N")]
Scheduler = Annotated[str | None, _option("Work on this Dask cluster.", "ADDRESS")]


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option of its own."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[name] = group
            flat += inspect.signature(group).parameters.values()
        else:
            flat.append(parameter)

    def run(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(**{f.name: arguments.pop(f.name) for f in fields(group)})
        command(**arguments)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return run

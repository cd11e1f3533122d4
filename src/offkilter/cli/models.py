"""From options to detectors: new, fitted or saved."""

import ast
from dataclasses import asdict, fields, replace
from typing import Any

import offkilter
from offkilter.batch.files import FilePartitions, Files
from offkilter.batch.runners import Runner, here
from offkilter.cli import terminal
from offkilter.cli.inputs import remember_reading
from offkilter.cli.options import METHODS, Columns, Fitting, Reading
from offkilter.detectors.loading import load
from offkilter.detectors.parameters import require_share
from offkilter.errors import OffkilterError
from offkilter.model.sources import InParts
from offkilter.storage.model_file import is_model_file
from offkilter.tables.reading import Table
from offkilter.tables.schema import select


def detector_class(method: str) -> Any:
    """By its name on the command line or in Python."""
    by_key = {name.lower(): name for name in METHODS.values()}
    name = by_key.get(method.lower().replace("-", "").replace("_", ""))
    if name is None:
        raise OffkilterError(f"There is no method {method!r}. Use one of {', '.join(METHODS)}.")
    terminal.announce_compiling()
    return getattr(offkilter, name)


def column_parameters(columns: Columns, names: list[str]) -> dict[str, Any]:
    """The detectors' parameters that name columns. An earlier check's are ignored unless named."""

    def keys(option: str) -> list[str]:
        return _split(getattr(columns, option), names)

    def named(option: str, given: list[str] | None = None) -> list[str]:
        return [names[at] for at in select(given or keys(option), names, f"--{option}")]

    chosen = {option: named(option) for option in ("ignore", "numeric", "categorical", "given")}
    by = named("by", [columns.by]) if columns.by else []
    periods = {
        named("circular", [name])[0]: _literal(period)
        for key in keys("circular")
        for name, period in [
            key.rsplit("=", 1) if "=" in key and key not in names else (key, "360")
        ]
    }
    if used := named("columns"):
        chosen["ignore"] += [name for name in names if name not in used + chosen["given"] + by]
    lists = {option: list(dict.fromkeys(each)) or None for option, each in chosen.items()}
    return lists | {"by": next(iter(by), None), "circular": periods or None}


def _split(given: list[str] | None, names: list[str]) -> list[str]:
    return [key for text in given or () for key in ([text] if text in names else text.split(","))]


def time_parameter(time: str | None) -> dict[str, Any]:
    """The detectors' `time`, if --time was given."""
    return {} if time is None else {"time": None if time.lower() == "none" else time}


def new_detector(fitting: Fitting, jobs: int | None) -> Any:
    """Unfitted, and with no columns chosen yet."""
    for_hotelling = fitting.robust or fitting.subgroup is not None
    method = fitting.method or ("hotelling" if for_hotelling else "auto")
    detector = detector_class(method)(n_jobs=jobs)
    parameters = {
        "alpha": fitting.alpha,
        "contamination": fitting.contamination,
        "limit": fitting.limit and _literal(fitting.limit),
        "robust": fitting.robust or None,
        "subgroup": fitting.subgroup,
        "random_state": fitting.seed,
    }
    parameters = {name: value for name, value in parameters.items() if value is not None}
    parameters |= time_parameter(fitting.time)
    for setting in fitting.settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise OffkilterError(f"--set takes NAME=VALUE, such as nu=0.05, not {setting!r}.")
        parameters[name.strip().replace("-", "_")] = _literal(value)
    if unknown := sorted(parameters.keys() - detector.get_params().keys()):
        own = detector.get_params().keys() - {field.name for field in fields(offkilter.Detector)}
        raise OffkilterError(
            f"The method {method} has no parameter {unknown[0]!r}. "
            f"Its own are: {', '.join(sorted(own)) or 'none'}."
        )
    detector.set_params(**parameters)._check_parameters()
    return detector


def with_columns(detector: Any, columns: Columns, table: Table) -> Any:
    chosen = column_parameters(columns, table.frame.columns)
    return detector.set_params(**{name: each for name, each in chosen.items() if each})


def fitted(detector: Any, table: Table, columns: Columns, reading: Reading) -> Any:
    with terminal.about(table.name):
        model = with_columns(detector, columns, table).fit(table.frame)
    remember_reading(model, table, reading)
    return model


def fitted_on_files(
    detector: Any, normal: Files, columns: Columns, reading: Reading, run: Runner
) -> Any:
    """In memory if the table is small or a subgroup chart's, and else a batch at a time."""
    with normal.rereadable() as normal:
        is_chart = getattr(detector, "subgroup", None) is not None
        if is_chart or (normal.is_fitted_whole and run is here):
            return fitted(detector, normal.whole, columns, reading)
        with terminal.about(normal.name):
            with_columns(detector, columns, normal.first_rows)
            model = detector._fit(InParts(FilePartitions(normal, run)))
        remember_reading(model, normal.first_rows, reading)
    terminal.tell(
        f"{normal.name} was read in batches. Moments, counts and ranges are of all its rows, and "
        "all else comes from a uniform sample."
    )
    return model


def saved_model(source: str, fitting: Fitting, columns: Columns, jobs: int | None) -> Any:
    """The model in `source`, with any --alpha and --ignore, or None if it is a table."""
    if source == "-" or not is_model_file(source):
        return None
    options = asdict(replace(fitting, alpha=None)) | asdict(replace(columns, ignore=None))
    given = [name for name, value in options.items() if value or type(value) in (int, float)]
    if given:
        raise OffkilterError(
            f"{source} is a model, in which --{given[0].replace('settings', 'set')} was settled "
            "when it was fitted. Leave that option out, or fit again."
        )
    terminal.announce_compiling()
    model = load(source).set_params(n_jobs=jobs)
    if fitting.alpha is None and not columns.ignore:
        return model
    if fitting.alpha is not None:
        require_share("--alpha", fitting.alpha)
    names = list(model.columns_)
    with terminal.about(source):
        retired = [names[at] for at in select(_split(columns.ignore, names), names, "--ignore")]
        return model.revised(alpha=fitting.alpha, ignore=retired or None)


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text

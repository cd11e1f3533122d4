"""When and on what a model was fitted, and what it was taught since."""

from datetime import datetime
from pathlib import Path
from typing import Any

from offkilter.reporting.filters import counted
from offkilter.tables.formats.sources import as_unicode, name_of
from offkilter.tables.reading import Source, expand

_SHOWN_FILES = 4


def remember_files(model: Any, source: Source) -> None:
    """Without their folders, since a model is passed on."""
    model.fitted_on_ = _names(source)


def remember_lesson(model: Any, source: Source) -> None:
    *earlier, latest = model.lessons_
    model.lessons_ = [*earlier, latest | {"files": _names(source)}]


def history_facts(model: Any) -> list[list[str]]:
    """Labels and values. An old model has no date, and one fitted in Python no files."""
    at, on = getattr(model, "fitted_at_", None), getattr(model, "fitted_on_", None)
    facts = [["Fitted", _when(at) if at else "at a time that this file does not record"]]
    if on:
        facts.append(["Training files", _in_short(on)])
    facts.append(["Training rows", f"{model.n_rows_:,}"])
    lessons = [
        f"{_when(each['at'])}: {counted(each['bad'], 'fault')} and "
        f"{counted(each['fine'], 'fine row')}"
        + (f", from {_in_short(each['files'])}" if "files" in each else "")
        for each in getattr(model, "lessons_", ())
    ]
    return facts + [["Taught", lesson] for lesson in lessons or ["nothing"]]


def _names(source: Source) -> list[str]:
    return [as_unicode(Path(name_of(file)).name) for file in expand(source)]


def _in_short(names: list[str]) -> str:
    if len(names) <= _SHOWN_FILES:
        return ", ".join(names)
    return f"{len(names):,} files, {names[0]} to {names[-1]}"


def _when(stamp: str) -> str:
    """On this machine's clock."""
    try:
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M %:z}"
    except ValueError:
        return stamp

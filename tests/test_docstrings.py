"""Every public name explains its parameters and has an example, and every example runs."""

import doctest
import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import offkilter as ok
from offkilter.detectors.hotelling.signal_to_noise import FeatureSelection
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.scanning import fit_scan
from offkilter.evaluation.results import Comparison
from offkilter.explain.findings import Findings
from offkilter.reporting.html_report import Report
from offkilter.stored import Stored
from offkilter.tables.reading import open_batches, open_table
from offkilter.tables.writing import TableWriter

PUBLIC = [
    *(getattr(ok, name) for name in ok.__all__),
    *(getattr(ok.plot, name) for name in ok.plot.__all__),
    *(Comparison, FeatureSelection, Findings, Report),
    *(Model, NumericDetector, Training, fit_scan, Stored, open_batches, open_table, TableWriter),
]
EXEMPT = {
    *(Model.score_rows, Model.blame_rows),  # a model's author neither calls nor overrides them
    TableWriter.write,  # the example of its class shows it
}


def public_callables():
    for each in PUBLIC:
        yield each.__name__, each
        for name in vars(each) if inspect.isclass(each) else ():
            member = getattr(each, name)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            if is_method and not name.startswith("_") and member not in EXEMPT:
                yield f"{each.__name__}.{name}", member


def own_parameters(public):
    if not inspect.isclass(public):
        return inspect.signature(public).parameters.keys() - {"self"}
    if issubclass(public, Exception):
        return set()
    names = inspect.signature(public).parameters.keys()
    parent = next((base for base in public.__mro__[1:] if base in PUBLIC), None)
    return names - inspect.signature(parent).parameters.keys() if parent else set(names)


def described(docstring):
    """The names before the colon, in lines such as `numeric, categorical : columns ...`."""
    entries = re.findall(r"^([\w*]+(?:, [\w*]+)*) : \S", docstring, re.M)
    return set(re.findall(r"\w+", " ".join(entries)))


def examples():
    for found in pkgutil.walk_packages(ok.__path__, "offkilter."):
        if ">>> " in Path(found.module_finder.find_spec(found.name).origin).read_text("utf-8"):
            tests = doctest.DocTestFinder().find(import_module(found.name))
            yield from (test for test in tests if test.examples)


@cache
def shared_names():
    """The imports and tables of the example of `Detector`, which the others take as given."""
    names = {}
    for example in doctest.DocTestParser().get_examples(ok.Detector.__doc__):
        exec(example.source, names)
    return names


@pytest.mark.parametrize(
    "public", [pytest.param(each, id=name) for name, each in public_callables()]
)
def test_a_public_name_has_its_parameters_and_an_example(public):
    # A method may inherit its docstring. A class may not.
    docstring = (
        inspect.cleandoc(public.__doc__ or "")
        if inspect.isclass(public)
        else inspect.getdoc(public) or ""
    )
    assert ">>> " in docstring
    assert own_parameters(public) - described(docstring) == set()


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_an_example_gives_what_it_shows(example, tmp_path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    example.globs = {"__name__": "__main__", **shared_names()}
    output = []
    result = doctest.DocTestRunner(verbose=False).run(example, out=output.append)
    plt.close("all")
    assert not result.failed, "".join(output)

"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import offkilter as ok

SOURCE = Path(ok.__file__).parent
LAYERS = [
    ["arrays", "errors", "progress", "stored", "wording"],
    ["native"],
    ["stats"],
    ["tables"],
    ["preprocessing"],
    ["calibration"],
    ["logs", "records"],
    ["teaching"],
    ["model"],
    ["screening", "monitoring"],
    ["explain"],
    ["storage"],
    ["detectors"],
    ["evaluation", "batch"],
    ["reporting", "plot"],
    ["cli"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, *inner in ((prefix + alias.name).split(".") for alias in node.names):
                if top == "offkilter" and inner and inner[0] in DEPTH:
                    yield inner[0]


def test_every_package_has_a_layer():
    found = {path.stem for path in SOURCE.iterdir() if path.is_dir() or path.suffix == ".py"}
    assert {name for name in found if not name.startswith("__")} == DEPTH.keys()


@pytest.mark.parametrize("package", DEPTH)
def test_a_package_imports_only_those_beneath_it(package):
    files = list(SOURCE.glob(f"{package}/**/*.py")) or [SOURCE / f"{package}.py"]
    for path in files:
        assert not [name for name in imported_packages(path) if DEPTH[name] > DEPTH[package]], path


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)


def test_no_modules_import_each_other_in_a_circle():
    trees = {module_name(p): ast.parse(p.read_text("utf-8")) for p in SOURCE.rglob("*.py")}
    graph = {
        name: {
            candidate
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
            for candidate in (node.module, f"{node.module}.{alias.name}")
            if candidate in trees
        }
        for name, tree in trees.items()
    }
    assert len([*TopologicalSorter(graph).static_order()]) == len(trees)

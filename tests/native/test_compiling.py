"""Cached code is what a fresh compilation would give. Each run is a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import offkilter as ok

MODULES = {
    "constant": "STEP = 1.0\n",
    "unrelated": "VALUE = 1\n",
    "callee": """
from offkilter.constant import STEP
from offkilter.native.compiling import kernel
from offkilter.native.vectors import filled, total

@kernel
def lanes(x):
    return total(filled(x + STEP))
""",
    "caller": """
from offkilter import (
    callee,
)
from offkilter.native.compiling import kernel

@kernel
def inverse(x):
    return 16 / callee.lanes(x)
""",
}
CALL = """
from offkilter import caller, unrelated
try:
    print(caller.inverse(1.0), caller.inverse(-1.0))
except ZeroDivisionError:
    print("raised")
print("cached" if caller.inverse.stats.cache_hits else "compiled")
"""


def run(script, folder):
    settings = {"NUMBA_CACHE_DIR": str(folder / "cache"), "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, "-B", "-c", script]
    output = subprocess.check_output(command, cwd=folder, env=os.environ | settings, text=True)
    return " ".join(output.split())


@pytest.fixture
def package(tmp_path):
    """A copy of the compiled primitives, with two kernels that depend on other files."""
    package = tmp_path / "offkilter"
    shutil.copytree(Path(ok.__file__).parent / "native", package / "native")
    for name, source in {"__init__": "", **MODULES}.items():
        (package / f"{name}.py").write_text(source)
    assert run(CALL, tmp_path) == "1.0 inf compiled"
    return package


def edit(path, old, new):
    source = path.read_text("utf-8")
    assert old in source
    path.write_text(source.replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("callee.py", "x + STEP", "x - STEP", "inf -1.0 compiled"),
        ("constant.py", "1.0", "3.0", "0.5 1.0 compiled"),
        ("native/vectors.py", "SINGLE_LANES = 8,", "SINGLE_LANES = 4,", "2.0 inf compiled"),
        ("native/compiling.py", 'error_model="numpy"', 'error_model="python"', "raised compiled"),
        ("unrelated.py", "1", "2", "1.0 inf cached"),
    ],
)
def test_an_edit_recompiles_just_the_kernels_that_depend_on_it(package, file, old, new, expected):
    edit(package / file, old, new)
    assert run(CALL, package.parent) == expected


def test_old_code_under_a_new_index_is_not_run(package):
    old_code = {path: path.read_bytes() for path in package.parent.rglob("*.nbc")}
    assert old_code
    edit(package / "constant.py", "1.0", "3.0")
    run(CALL, package.parent)
    for path, code in old_code.items():  # as if that process had died between its two writes
        path.write_bytes(code)
    assert run(CALL, package.parent) == "0.5 1.0 compiled"
    assert run(CALL, package.parent) == "0.5 1.0 cached"


def test_fresh_and_cached_code_add_in_the_same_order(tmp_path):
    # A read-only array, as in a memory-mapped model, gets a compilation of its own.
    script = f"""
import sys
sys.path.insert(0, {str(Path(ok.__file__).parents[1])!r})
import numpy as np
from offkilter.detectors.latent_gaussian.softmax import mixture_posterior
rng = np.random.default_rng(0)
table, slots = np.log(rng.random((20, 1020), np.float32)), rng.integers(20, size=(50, 3))
table.flags.writeable = WRITEABLE
out = np.empty((50, 1))
mixture_posterior(table, slots, table[:0], out)
print(out.tolist())
"""
    fresh, cached, read_only = (
        run(f"WRITEABLE = {writeable}{script}", tmp_path) for writeable in (True, True, False)
    )
    assert fresh == cached == read_only

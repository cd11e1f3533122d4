"""What only a real process can show: imports, pipes, signals and a read-only install."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import COMMAND, run_apart

import offkilter

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals and pipes")


def test_help_imports_nothing_heavy():
    _, out, err = run_apart("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "check" in out and "typer" in imported
    assert not imported & {"sklearn", "numba", "numpy", "polars"}


@posix_only
def test_a_closed_pipe_ends_quietly(run):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*COMMAND, "check", "good.csv", "today.csv", "-m", "hotelling", "-o", "-"]
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True, timeout=300)
    os.close(write_end)
    assert done.returncode == 0 and "Traceback" not in done.stderr and "Error" not in done.stderr


@posix_only
def test_ctrl_c_ends_quietly_and_keeps_the_old_result(run):
    Path("result.csv").write_text("old")
    os.mkfifo("slow.csv")
    process = subprocess.Popen(
        [*COMMAND, "check", "good.csv", "slow.csv", "-m", "hotelling", "-o", "result.csv"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with Path("slow.csv").open("w"):  # opens once the command is reading
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in err
    assert Path("result.csv").read_text() == "old"


@posix_only
def test_it_runs_where_nothing_can_be_written(run, tmp_path):
    """Files stand where the cache folders would, which stops even the superuser."""
    package = tmp_path / "site" / "offkilter"
    shutil.copytree(
        Path(offkilter.__file__).parent, package, ignore=shutil.ignore_patterns("__pyc*")
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "NUMBA_CACHE_DIR": ""}
    environment = os.environ | nowhere | {"PYTHONPATH": str(package.parent)}
    where = [sys.executable, "-c", "import offkilter; print(offkilter.__file__)"]
    assert str(package) in subprocess.check_output(where, env=environment, text=True)
    code, out, err = run_apart("check", "good.csv", "today.csv", "-m", "hotelling", env=environment)
    assert code == 0 and "温度 is" in out and "Compiling" in err

"""Running the command line, in this process where that is enough."""

import subprocess
import sys
from typing import NamedTuple

import pytest

from offkilter.cli.app import main

COMMAND = [sys.executable, "-m", "offkilter"]


class Run(NamedTuple):
    code: int
    out: str
    err: str


def run_here(capfd, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["offkilter", *map(str, arguments)])
    with pytest.raises(SystemExit) as exit:
        main()
    return Run(exit.value.code or 0, *capfd.readouterr())


def run_apart(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)
    return Run(done.returncode, done.stdout, done.stderr)

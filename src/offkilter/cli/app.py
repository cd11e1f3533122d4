"""The `offkilter` command. Commands import the library only once they run, to keep --help quick."""

import atexit
import gc
import os
import sys
import warnings
from typing import Annotated
lazy from importlib.metadata import version

import typer

from offkilter import progress
from offkilter.cli import check, compare, demo, fit, inspect, scan, select, teach, terminal
from offkilter.cli.options import expand_groups
from offkilter.errors import OffkilterError

app = typer.Typer(
    help="Which rows of a table are abnormal, at the false-alarm rate you chose, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    check.check,
    fit.fit,
    teach.teach,
    scan.scan,
    compare.compare,
    inspect.inspect,
    select.select,
    demo.demo,
):
    app.command()(terminal.quiet_on_closed_pipe(expand_groups(command)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"offkilter {version('offkilter')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # BLAS's own threads are never used, and starting them costs time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting garbage among the libraries' objects, as they load and again at exit, takes a
    # fifth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    terminal.tolerate_any_text()
    try:
        with warnings.catch_warnings(), progress.shown_by(terminal.ProgressDisplay()):
            warnings.showwarning = terminal.show_warning
            app(windows_expand_args=False)  # which would split a pattern into several arguments
    except OffkilterError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("Out of memory. Use fewer rows or columns, or a lighter method such as hotelling.")
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(message: str) -> None:
    terminal.tell(f"error: {message}")
    sys.exit(2)

"""The `jaxca` command. Commands import what they need when they run, so that `--help` loads no JAX."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import typer
from platformdirs import user_cache_path

from jaxca.cli import classes, clusters, demo, duplicates, inspect, maps, models, reporting, search, topics, vectors
from jaxca.cli.bench import bench
from jaxca.cli.console import print_error
from jaxca.cli.explain import explain
from jaxca.cli.sync import sync
from jaxca.cli.typed import TextCommand
from jaxca.errors import JaxcaError

app = typer.Typer(
    help="Document vectors with a weight for every word, and the topic of a user's next query.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
TAKING_TEXTS: list[Callable[..., None]] = [search.search, search.similar, explain]
COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    *models.COMMANDS,
    sync,
    vectors.embed,
    *TAKING_TEXTS,
    search.evaluate,
    inspect.weights,
    duplicates.duplicates,
    clusters.cluster,
    vectors.export,
    maps.plot,
    bench,
]
for command in COMMANDS:
    app.command(cls=TextCommand if command in TAKING_TEXTS else None)(command)
app.add_typer(classes.app, name="classify")
app.add_typer(topics.app, name="topics")


def run(arguments: Sequence[str]) -> int:
    """Run a command in this process, and return its exit status."""
    try:
        with reporting.shown():
            app(list(arguments), prog_name="jaxca")
    except SystemExit as stop:
        return int(stop.code or 0)
    except JaxcaError as error:
        print_error(error)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print_error(where + str(error.strerror or error))
    return 2


def _healing_the_compilation_cache(show: Callable[..., None]) -> Callable[..., None]:
    """Delete a cached program that JAX cannot read. JAX only warns, and would never write over it."""

    def show_or_heal(message: Warning | str, *place: Any, **more: Any) -> None:
        if program := re.match(r"Error reading persistent compilation cache entry for '([\w.<>-]+)'", str(message)):
            for file in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{program[1]}-*"):
                file.unlink(missing_ok=True)
        else:
            show(message, *place, **more)

    return show_or_heal


def main() -> None:
    gc.set_threshold(1_000_000)  # importing JAX and tokenising make many objects and next to no cycles
    atexit.register(gc.freeze)  # nor is there a point in collecting them on the way out
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("jaxca")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # After a failed write, which it also raises, Orbax logs a traceback and its other writes find their loop closed.
    logging.getLogger("absl").disabled = True
    sys.unraisablehook = lambda lost: None if "loop is closed" in str(lost.exc_value) else sys.__unraisablehook__(lost)
    for stream in (sys.stdout, sys.stderr):  # what the encoding lacks is printed as an escape
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files are removed
    warnings.showwarning = _healing_the_compilation_cache(warnings.showwarning)
    sys.exit(run(sys.argv[1:]))

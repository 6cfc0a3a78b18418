"""The `jaxca` command. Commands import what they need when they run, so that `--help` loads no JAX."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable, Sequence

import typer
from platformdirs import user_cache_path

from jaxca.cli import demo, inspect, models, reporting, topics, vectors
from jaxca.cli.console import err, plain
from jaxca.errors import JaxcaError

app = typer.Typer(
    help="Document vectors with a weight for every word, and the topic of a user's next query.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    models.train,
    vectors.embed,
    vectors.similar,
    inspect.weights,
    vectors.evaluate,
    models.add,
    models.remove,
    vectors.duplicates,
    vectors.export,
    inspect.plot,
    models.info,
]
for command in COMMANDS:
    app.command()(command)
app.add_typer(topics.app, name="topics")


def run(arguments: Sequence[str]) -> int:
    """Run a command in this process, and return its exit status."""
    try:
        with reporting.shown():
            app(list(arguments), prog_name="jaxca")
    except SystemExit as stop:
        return int(stop.code or 0)
    except JaxcaError as error:
        err.print(f"error: {plain(error)}", soft_wrap=True)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        err.print(f"error: {plain(where + str(error.strerror or error))}", soft_wrap=True)
    return 2


def main() -> None:
    gc.set_threshold(1_000_000)  # importing JAX and tokenising make many objects and next to no cycles
    atexit.register(gc.freeze)  # nor is there a point in collecting them on the way out
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("jaxca")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # After a failed write, which it also raises, Orbax logs a traceback and its other writes find their loop closed.
    logging.getLogger("absl").disabled = True
    sys.unraisablehook = lambda lost: None if "loop is closed" in str(lost.exc_value) else sys.__unraisablehook__(lost)
    sys.exit(run(sys.argv[1:]))

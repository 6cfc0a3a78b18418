"""Printing and writing results. Users' text is never read as markup, terminal codes or formulas."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxca.data.urls import as_url, check_url
from jaxca.errors import JaxcaError

TENSORBOARD = "tensorboard:"
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_KEYWORD = re.compile(
    r"\b((?:text|keep)_columns|(?:id|user|time|text|label)_column|timezone|date_order|encoding)=(?!\w|')"
)
_SWITCH = re.compile(r"\b(force|chunk)=True\b(?! \(--)")


def plain(text: object) -> str:
    """Return one line with no control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]", " ", str(text))


def with_flags(message: object) -> str:
    """Return a message of the library as one plain line, with flags in the place of Python's keywords."""
    text = _KEYWORD.sub(lambda match: "--" + match[1].removesuffix("s").replace("_", "-"), str(message))
    return plain(_SWITCH.sub(r"--\1", text))


def print_error(message: object) -> None:
    err.print(f"error: {with_flags(message)}", soft_wrap=True)


def cell(text: str) -> str:
    """Return text for a file that a spreadsheet may open: a leading quote keeps it from running as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")


def write_lines(path: Path, records: Iterable[Any]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in records)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table, in which floats get three decimals, and None a dash."""
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(Text(plain(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("-" if v is None else f"{v:.3f}" if isinstance(v, float) else plain(v)) for v in row))
    if title:
        out.print(plain(title), style="bold")
    out.print(table)


def check_output(path: Path, inputs: Iterable[Path], suffixes: Sequence[str] = ()) -> None:
    """Refuse an output that has an unknown ending, or is an input, or would replace a file inside one."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise JaxcaError(f"cannot tell what to write to {path}: the name must end in {', '.join(suffixes)}.")
    if str(path).startswith(TENSORBOARD):  # a folder that events are added to
        return
    check_url(path, writing=True)
    if as_url(path) and as_url(path) in map(as_url, inputs := list(inputs)):
        raise JaxcaError("the output would overwrite the input at the same URL. Choose another name.")
    if path.is_dir():
        raise JaxcaError(f"{path} is a folder. Give a file name for the output.")
    for source in inputs if path.exists() else ():
        if source.exists() and (path.samefile(source) or source.resolve() in path.resolve().parents):
            raise JaxcaError(f"the output {path} would overwrite the input {source}. Choose another name.")


def check_outside(model: Path | None, *others: Path | None) -> None:
    """Refuse other outputs inside a model's folder, where they would keep the model from being saved."""
    for other in others:
        if model and other and other.resolve().is_relative_to(model.resolve()):
            raise JaxcaError(f"{other} lies inside the model's folder {model}. Put it elsewhere.")


@contextmanager
def output_file(path: Path, inputs: Iterable[Path], suffixes: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which replaces `path` only if the block succeeds."""
    check_output(path, inputs, suffixes)
    from jaxca.storage import locations

    with locations.output(path) as partial:
        yield partial

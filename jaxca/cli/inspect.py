"""`jaxca weights`, which shows or writes the weight of each word."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Option

from jaxca.cli import jobs
from jaxca.cli.console import out, plain, print_json
from jaxca.cli.models import opened
from jaxca.cli.options import (
    Device,
    Distributed,
    Encoding,
    Exclude,
    IdColumn,
    Include,
    Json,
    Model,
    TextColumns,
    choosing_files,
    reading,
)
from jaxca.cli.vectors import FOLDER_OF_SHARDS, TaskOption, check_job, parse_task, report_output
from jaxca.data.urls import as_url
from jaxca.errors import JaxcaError

if TYPE_CHECKING:
    from jaxca.analysis.pictures import Weighted

PICTURES = (".png", ".svg", ".pdf")
OUTPUTS = f"A file: .parquet, .jsonl, .html, {', '.join(PICTURES)}. Or {FOLDER_OF_SHARDS}."


def weights(
    model: Model,
    corpus: Annotated[list[Path] | None, Argument(metavar="[INPUT]...", help="Files of texts, or - for stdin.")] = None,
    texts: Annotated[list[str] | None, Option("--text", help="A text, in place of a file. May repeat.")] = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="OUT", help=OUTPUTS)] = None,
    measure: Annotated[str, Option(help="weights, raw (before the softmax), idf, or activity.")] = "weights",
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    include: Include = None,
    exclude: Exclude = None,
    device: Device = None,
    distributed: Distributed = False,
    task: TaskOption = None,
    as_json: Json = False,
) -> None:
    """Show the weight of each word of each text."""
    from jaxca.estimators.jobs import outputs
    from jaxca.runtime.devices import Devices

    corpus = corpus or []
    if bool(corpus) == bool(texts):
        raise JaxcaError("give either a file of texts or --text.")
    if len(corpus) == 1 and " " in str(corpus[0]) and not corpus[0].exists() and not as_url(corpus[0]):
        raise JaxcaError(f"there is no file '{corpus[0]}'. To weigh these words themselves, put --text before them.")
    if output is not None:
        check_job(model, corpus, output, distributed)
    elif distributed or task:
        raise JaxcaError("with --distributed or --task, the weights go to files: add -o FOLDER/.")

    options = reading(text_columns, id_column, encoding=encoding) | choosing_files(include, exclude)
    options["measure"] = measure
    with jobs.joined(distributed) as leads:
        loaded = opened(model, device)
        devices = Devices(loaded.device)
        if output is None:
            weighted = outputs.weighted_texts(loaded.model, devices, corpus or texts, **options)
            if as_json:
                print_json(list(map(outputs.as_record, weighted)))
            else:
                print_weights(weighted)
            return
        summary = outputs.write_weights(
            loaded.model, devices, corpus or texts, output, task=parse_task(task), **options
        )
        if leads:
            report_output(output, summary, "weights", as_json)


def print_weights(documents: Iterable["Weighted"]) -> None:
    """Print each word with its number, and on a terminal in a colour that deepens with its weight."""
    from jaxca.analysis.pictures import heights

    for label, tokens, values in documents:
        line = Text(f"{plain(label)}:")
        for token, value, height in zip(tokens, values, heights(values), strict=True):
            colour = f"black on rgb(255,{245 - round(130 * height)},{235 - round(215 * height)})"
            line.append(" ").append(plain(token), colour).append(f"({value:.2f})", "dim")
        out.print(line)

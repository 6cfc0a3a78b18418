"""Commands that write a document model's vectors."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from jaxca.cli import jobs
from jaxca.cli.console import check_output, check_outside, print_json
from jaxca.cli.models import opened
from jaxca.cli.options import (
    Corpus,
    Device,
    Distributed,
    Encoding,
    Exclude,
    IdColumn,
    Include,
    Json,
    KeepColumns,
    Model,
    TextColumns,
    choosing_files,
    reading,
)
from jaxca.data.urls import display_name
from jaxca.errors import JaxcaError, log

VECTOR_FILES = (".npy", ".parquet", ".txt", ".vec", ".bin", ".kv")
FOLDER_OF_SHARDS = "FOLDER/, which gets a Parquet file for each shard of the input"
Unit = Annotated[bool, Option("--unit", help="Scale each vector to length 1, so that a dot product is a cosine.")]
TaskOption = Annotated[
    str | None,
    Option(
        metavar="INDEX/COUNT", help="Write only this share of a folder, such as 0/8. [default: as in a Slurm array]"
    ),
]


def embed(
    model: Model,
    corpus: Corpus,
    output: Annotated[
        str, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(VECTOR_FILES)}. Or {FOLDER_OF_SHARDS}.")
    ],
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    include: Include = None,
    exclude: Exclude = None,
    unit: Unit = False,
    device: Device = None,
    distributed: Distributed = False,
    task: TaskOption = None,
    as_json: Json = False,
) -> None:
    """Write the vectors of texts. Row i is document i."""
    from jaxca.estimators.jobs import outputs
    from jaxca.runtime.devices import Devices

    check_job(model, corpus, output, distributed)
    options = reading(text_columns, id_column, keep_columns, encoding) | choosing_files(include, exclude)
    with jobs.joined(distributed) as leads:
        loaded = opened(model, device)
        summary = outputs.write_vectors(
            loaded.model, Devices(loaded.device), corpus, output, unit=unit, task=parse_task(task), **options
        )
        if leads:
            report_output(output, summary | {"vector_size": loaded.n_features_out}, "vectors", as_json)


def export(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(VECTOR_FILES)}.")],
    words: Annotated[bool, Option("--words", help="The word vectors, not the documents'.")] = False,
    unit: Unit = False,
    texts: Annotated[bool, Option("--texts", help="In Parquet, the texts too, beside the kept columns.")] = False,
    sparse: Annotated[
        bool, Option("--sparse", help="The documents' term weights, as .parquet or .npz, for an inverted index.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools: NumPy, Parquet, word2vec text or binary, or gensim's KeyedVectors."""
    check_output(output, [model], (".parquet", ".npz") if sparse else VECTOR_FILES)
    rows, vector_size = opened(model).export(output, words=words, unit=unit, texts=texts, sparse=sparse)
    report_output(str(output), {"rows": rows, "vector_size": vector_size}, "vectors", as_json)


def check_job(model: Path, corpus: Iterable[Path], output: str, distributed: bool) -> None:
    """Refuse, before a model is opened or other processes are joined, what `embed` or `weights` cannot do."""
    from jaxca.data.read.locations import is_pipe
    from jaxca.estimators.jobs.outputs import is_folder

    if distributed and any(map(is_pipe, corpus)):
        raise JaxcaError("with --distributed, each process would get only a part of a pipe. Save it to a file first.")
    if not is_folder(output):
        check_output(Path(output), [model, *corpus])
        return
    check_outside(model, Path(output))
    for source in corpus:
        if Path(output).resolve().is_relative_to(source.resolve()):
            raise JaxcaError(f"{output} lies inside the input {source}, and would be read with it. Put it elsewhere.")


def parse_task(text: str | None) -> tuple[int, int] | None:
    """Read the value of `--task`."""
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match:
        raise JaxcaError(f"--task takes INDEX/COUNT, such as 0/8 for the first of eight tasks, not {text!r}.")
    return int(match[1]), int(match[2])


def report_output(output: str, counts: dict[str, int], rows_are: str, as_json: bool) -> None:
    """Say what was written."""
    name = display_name(output)
    if as_json:
        print_json({"output": name, **counts})
    elif "written" in counts:
        log.info(
            f"Wrote {counts['written']:,} shard(s) to {name}, and {counts['skipped']:,} were finished already. "
            f"They hold {counts['rows']:,} {rows_are}."
        )
    elif "rows" in counts:
        log.info(f"Wrote {counts['rows']:,} {rows_are} to {name}")
    else:
        log.info(f"Wrote {name}")

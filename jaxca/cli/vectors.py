"""Commands that write a document model's vectors."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jaxca.cli import jobs
from jaxca.cli.console import check_output, output_file, print_json
from jaxca.cli.models import opened
from jaxca.cli.options import (
    Corpus,
    Device,
    Distributed,
    Encoding,
    IdColumn,
    Json,
    KeepColumns,
    Model,
    TextColumns,
    reading,
)
from jaxca.errors import JaxcaError, log

VECTOR_FILES = (".npy", ".parquet", ".txt", ".vec", ".bin", ".kv")
VectorFile = Annotated[Path, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(VECTOR_FILES)}.")]
Unit = Annotated[bool, Option("--unit", help="Scale each vector to length 1, so that a dot product is a cosine.")]


def embed(
    model: Model,
    corpus: Corpus,
    output: VectorFile,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    unit: Unit = False,
    device: Device = None,
    distributed: Distributed = False,
    as_json: Json = False,
) -> None:
    """Write the vectors of texts. Row i is document i."""
    import numpy as np

    from jaxca.data.read import iter_documents
    from jaxca.search.dense import at_unit_length
    from jaxca.search.labels import Ids
    from jaxca.storage.export import write_vectors

    check_output(output, [model, *corpus], VECTOR_FILES)
    ending, columns = output.suffix.lower(), dict[str, list[str]]()
    if keep_columns and ending != ".parquet":
        raise JaxcaError(f"only a .parquet file can hold kept columns, and not {output}.")
    with jobs.joined(distributed) as leads:
        loaded, ids = opened(model, device), Ids()
        usual = loaded.columns | ({} if ending == ".parquet" else {"keep_columns": ()})
        usual |= {"id_column": None} if ending == ".npy" else {}  # that file holds no ids, so it needs none
        documents = iter_documents(corpus, **reading(text_columns, id_column, keep_columns, encoding), usual=usual)
        blocks = _noting_columns(ids.assign(documents), columns)

        def write(file: Path, vectors: np.ndarray) -> None:
            write_vectors(file, ids.all, at_unit_length(vectors) if unit else vectors, columns)

        if distributed:
            from jaxca.cli import sharing

            with sharing.shared_output(lambda: output_file(output, [])) as file:
                array = file.with_name(f"{file.stem}.shared.npy") if unit or ending != ".npy" else file
                shape = sharing.write_shared_vectors(array, loaded, blocks, ids.all)
                if leads and array != file:
                    write(file, np.load(array, "r"))
        else:
            with output_file(output, []) as file:
                write(file, vectors := loaded.transform_blocks(blocks))
            shape = vectors.shape
        if leads:
            _wrote(output, shape, as_json)


def _noting_columns(blocks: Iterable[Any], columns: dict[str, list[str]]) -> Iterator[Any]:
    """Pass blocks on, and gather their kept columns, which are empty where an input lacks them."""
    count = 0
    for block in blocks:
        for name in columns | block.columns:
            columns.setdefault(name, [""] * count).extend(block.columns.get(name) or [""] * len(block.texts))
        count += len(block.texts)
        yield block


def export(
    model: Model,
    output: VectorFile,
    words: Annotated[bool, Option("--words", help="The word vectors, not the documents'.")] = False,
    unit: Unit = False,
    texts: Annotated[bool, Option("--texts", help="In Parquet, the texts too, beside the kept columns.")] = False,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools: NumPy, Parquet, word2vec text or binary, or gensim's KeyedVectors."""
    check_output(output, [model], VECTOR_FILES)
    _wrote(output, opened(model).export(output, words=words, unit=unit, texts=texts), as_json)


def _wrote(output: Path, shape: tuple[int, ...], as_json: bool) -> None:
    if as_json:
        print_json({"output": str(output), "rows": shape[0], "vector_size": shape[1]})
    else:
        log.info(f"Wrote {shape[0]:,} vectors to {output}")

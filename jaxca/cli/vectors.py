"""Commands that write a document model's vectors."""

from pathlib import Path
from typing import Annotated

from typer import Option

from jaxca.cli import jobs
from jaxca.cli.console import check_output, output_file, print_json
from jaxca.cli.models import opened
from jaxca.cli.options import Corpus, Device, Distributed, Encoding, IdColumn, Json, Model, TextColumns, reading
from jaxca.errors import log

VECTOR_FILES = (".npy", ".parquet", ".txt", ".vec", ".bin", ".kv")
VectorFile = Annotated[Path, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(VECTOR_FILES)}.")]


def embed(
    model: Model,
    corpus: Corpus,
    output: VectorFile,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    distributed: Distributed = False,
    as_json: Json = False,
) -> None:
    """Write the vectors of texts. Row i is document i."""
    from jaxca.data.read import iter_documents
    from jaxca.search.labels import Ids
    from jaxca.storage.export import write_vectors

    check_output(output, [model, *corpus], VECTOR_FILES)
    with jobs.joined(distributed) as leads:
        loaded, ids = opened(model, device), Ids()
        # A .npy file holds no ids, so it needs none.
        usual = loaded.columns | {"keep_columns": ()} | ({"id_column": None} if output.suffix.lower() == ".npy" else {})
        blocks = ids.assign(iter_documents(corpus, **reading(text_columns, id_column, encoding=encoding), usual=usual))
        if distributed:
            from jaxca.cli import sharing

            with sharing.shared_output(lambda: output_file(output, [])) as file:
                shape = sharing.write_shared_vectors(file, loaded, blocks, ids.all)
        else:
            with output_file(output, []) as file:
                vectors = loaded.transform_blocks(blocks)
                write_vectors(file, ids.all, vectors)
            shape = vectors.shape
        if leads:
            _wrote(output, shape, as_json)


def export(
    model: Model,
    output: VectorFile,
    words: Annotated[bool, Option("--words", help="The word vectors, not the documents'.")] = False,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools: NumPy, Parquet, word2vec text or binary, or gensim's KeyedVectors."""
    check_output(output, [model], VECTOR_FILES)
    _wrote(output, opened(model).export(output, words=words), as_json)


def _wrote(output: Path, shape: tuple[int, ...], as_json: bool) -> None:
    if as_json:
        print_json({"output": str(output), "rows": shape[0], "vector_size": shape[1]})
    else:
        log.info(f"Wrote {shape[0]:,} vectors to {output}")

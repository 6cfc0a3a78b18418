"""Commands that write or search a document model's vectors."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jaxca.cli.console import out, output_file, plain, print_json, print_table, write_lines
from jaxca.cli.models import opened
from jaxca.cli.options import Corpus, Device, IdColumn, Json, Model, TextColumns, columns
from jaxca.errors import JaxcaError
from jaxca.progress import log

VECTOR_FILES = (".npy", ".parquet", ".txt", ".vec", ".bin", ".kv")
VectorFile = Annotated[Path, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(VECTOR_FILES)}.")]
SHOWN_CHARACTERS = 200


def embed(
    model: Model,
    corpus: Corpus,
    output: VectorFile,
    text_columns: TextColumns = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Write the vectors of texts. Row i is document i."""
    from jaxca.data.read import iter_documents
    from jaxca.embed.collection import Labels
    from jaxca.embed.export import write_vectors

    with output_file(output, [model, *corpus], VECTOR_FILES) as file:
        loaded, labels = opened(model, device), Labels()
        # A .npy file holds no ids, so it needs none.
        usual = loaded.columns | {"keep_columns": ()} | ({"id_column": None} if file.suffix == ".npy" else {})
        vectors = loaded.transform_blocks(
            labels.noting(iter_documents(corpus, **columns(text_columns, id_column), usual=usual))
        )
        write_vectors(file, labels.ids, vectors)
    _wrote(output, vectors.shape, as_json)


def export(
    model: Model,
    output: VectorFile,
    words: Annotated[bool, Option("--words", help="The word vectors, not the documents'.")] = False,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools: NumPy, Parquet, word2vec text or binary, or gensim's KeyedVectors."""
    with output_file(output, [model], VECTOR_FILES) as file:
        shape = opened(model).export(file, words=words)
    _wrote(output, shape, as_json)


def similar(
    model: Model,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="What to look for.")] = None,
    label: Annotated[str | None, Option("--id", help="Look for documents like this stored one.")] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Look for each text of a file.")] = None,
    k: Annotated[int, Option("-k", min=1, help="Matches for each query.")] = 10,
    text_columns: TextColumns = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the stored documents nearest to a text, to a stored document, or to each text of a file."""
    if [text, label, queries].count(None) != 2:
        raise JaxcaError("give exactly one of TEXT, --id and --queries.")
    loaded = opened(model, device)
    if queries is None:
        if text and " " not in text and (os.path.isfile(text) or (not text.isalpha() and text in loaded.labels.ids)):  # noqa: PTH113
            log.warning(f"Searching for the words '{text}'. For a stored document use --id, and for a file --queries.")
        (matches,) = loaded.similar(None if text is None else [text], k, ids=None if label is None else [label])
        print_json(matches) if as_json else print_documents(matches)
        return
    from jaxca.data.read import read_documents

    documents = read_documents(queries, **columns(text_columns, id_column), usual=loaded.columns | {"keep_columns": ()})
    found = loaded.similar(documents.texts, k)
    names = documents.ids or map(str, range(len(found)))
    results = [{"id": i, "text": t, "matches": m} for i, t, m in zip(names, documents.texts, found, strict=True)]
    if as_json:
        print_json(results)
    for result in () if as_json else results:
        print_documents(result["matches"], f"{result['id']}: {_short(result['text'])}")  # type: ignore[arg-type]


def duplicates(
    model: Model,
    threshold: Annotated[float, Option(help="The least cosine that joins two documents.")] = 0.95,
    output: Annotated[Path | None, Option("--output", "-o", help="A .jsonl file, one group a line.")] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Group a model's identical and nearly identical documents."""
    if output is None:
        groups = opened(model, device).duplicates(threshold)
    else:
        with output_file(output, [model], (".jsonl",)) as file:
            groups = opened(model, device).duplicates(threshold)
            write_lines(file, map(_group, groups))
    if as_json:
        print_json([_group(group) for group in groups])
    for number, group in enumerate(() if as_json or output else groups, 1):
        print_documents(group, f"Group {number}: {len(group):,} documents")
    log.info(f"Groups: {len(groups):,}. Documents in them: {sum(map(len, groups)):,}")


def evaluate(
    model: Model,
    pairs: Annotated[list[Path], Argument(metavar="PAIRS...", help="Tables of two texts and a rating.")],
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Correlate the cosines of text pairs with human ratings."""
    loaded = opened(model, device)
    results: list[dict[str, Any]] = [{"file": str(file), **loaded.evaluate(file)} for file in pairs]
    if as_json:
        print_json(results)
        return
    rows = [list(result.values()) for result in results]
    if len(rows) > 1 and not any(None in row for row in rows):
        rows.append(["mean", "", *(sum(row[column] for row in rows) / len(rows) for column in (2, 3))])
    print_table(list(results[0]), rows)


def print_documents(records: list[dict[str, Any]], title: str | None = None) -> None:
    if records:
        print_table(list(records[0]), ([_short(value) for value in record.values()] for record in records), title)
    else:
        out.print(f"{plain(title)}\nNo matches." if title else "No matches.")


def _short(value: Any) -> Any:
    return value[:SHOWN_CHARACTERS] + "…" if isinstance(value, str) and len(value) > SHOWN_CHARACTERS else value


def _group(documents: list[dict[str, Any]]) -> dict[str, Any]:
    return {"ids": [document["id"] for document in documents], "documents": documents}


def _wrote(output: Path, shape: tuple[int, ...], as_json: bool) -> None:
    if as_json:
        print_json({"output": str(output), "rows": shape[0], "vector_size": shape[1]})
    else:
        log.info(f"Wrote {shape[0]:,} vectors to {output}")

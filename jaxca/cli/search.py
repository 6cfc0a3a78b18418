"""Commands that search a document model, and score its results."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jaxca.cli.console import check_output, out, output_file, print_json, print_table
from jaxca.cli.hits import HIT_FILES, STYLE_MARKS, print_documents, shortened, write_hits
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Encoding, IdColumn, Json, Model, TextColumns, reading
from jaxca.errors import JaxcaError, log

Queries = Annotated[Path | None, Option(metavar="FILE", help="Look for each text of a file.")]
Count = Annotated[int, Option("-k", min=1, help="Matches for each query.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Only documents with this value. Also != < <= > >=. May repeat."),
]
MinScore = Annotated[float | None, Option(metavar="SCORE", help="Only matches with at least this score.")]
HitFile = Annotated[Path | None, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(HIT_FILES)}.")]
Exact = Annotated[bool, Option("--exact", help="Rank every document of a large model, not only the candidates.")]


def search(
    model: Model,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help='Words, codes, a "quoted phrase", -unwanted.')] = None,
    queries: Queries = None,
    k: Count = 10,
    where: Where = None,
    min_score: MinScore = None,
    output: HitFile = None,
    syntax: Annotated[
        bool | None, Option("--syntax/--plain", help="Read quotes and dashes. [default: in TEXT, not in a file]")
    ] = None,
    exact: Exact = False,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the stored documents that best match a query, by its words and its meaning."""
    if (text is None) == (queries is None):
        raise JaxcaError("give either TEXT or --queries.")
    if output:
        check_output(output, [model, *([queries] if queries else [])], HIT_FILES)
    loaded = opened(model, device)
    if text and os.path.isfile(text):  # noqa: PTH113
        log.warning(f"Searching for the words '{text}'. For the queries in that file, use --queries.")
    styled = out.is_terminal and out.color_system and not (as_json or output)
    options: dict[str, Any] = {"where": where, "min_score": min_score, "exact": exact}
    options |= {"syntax": queries is None if syntax is None else syntax} | ({"marks": STYLE_MARKS} if styled else {})
    documents = queries and _read_queries(queries, loaded, reading(text_columns, id_column, encoding=encoding))
    _answer(lambda texts: loaded.search(texts, k, **options), text, documents, output, as_json)


def similar(
    model: Model,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="What to look for.")] = None,
    label: Annotated[str | None, Option("--id", help="Look for documents like this stored one.")] = None,
    queries: Queries = None,
    k: Count = 10,
    where: Where = None,
    min_score: MinScore = None,
    output: HitFile = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the stored documents nearest to a text, to a stored document, or to each text of a file."""
    if [text, label, queries].count(None) != 2:
        raise JaxcaError("give exactly one of TEXT, --id and --queries.")
    if output:
        check_output(output, [model, *([queries] if queries else [])], HIT_FILES)
    loaded = opened(model, device)
    if text and " " not in text and (os.path.isfile(text) or (not text.isalpha() and loaded.labels.find([text]))):  # noqa: PTH113
        log.warning(f"Searching for the words '{text}'. For a stored document use --id, and for a file --queries.")

    def find(texts: Any) -> Any:
        given = {"texts": texts} if label is None else {"ids": [label]}
        return loaded.similar(**given, k=k, where=where, min_score=min_score)

    documents = queries and _read_queries(queries, loaded, reading(text_columns, id_column, encoding=encoding))
    _answer(find, text, documents, output, as_json)


def evaluate(
    model: Model,
    pairs: Annotated[
        list[Path] | None, Argument(metavar="[PAIRS]...", help="Tables of two texts and a rating.")
    ] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Queries with ids, as of BEIR or TREC.")] = None,
    qrels: Annotated[Path | None, Option(metavar="FILE", help="The judgements of those queries.")] = None,
    exact: Exact = False,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Score search against judgements, or the cosines of text pairs against ratings."""
    if bool(pairs) == bool(queries) or bool(queries) != bool(qrels):
        raise JaxcaError("give either files of rated pairs, or both --queries and --qrels.")
    loaded = opened(model, device)
    if not pairs:
        columns: dict[str, Any] = {"text_columns": text_columns or (), "id_column": id_column, "encoding": encoding}
        scores = loaded.evaluate_search(queries, qrels, exact=exact, **columns)
        return print_json(scores) if as_json else print_table(list(scores), [list(scores.values())])
    results: list[dict[str, Any]] = [{"file": str(file), **loaded.evaluate(file, encoding=encoding)} for file in pairs]
    if as_json:
        return print_json(results)
    rows = [list(result.values()) for result in results]
    if len(rows) > 1 and not any(None in row for row in rows):
        rows.append(["mean", "", *(sum(row[column] for row in rows) / len(rows) for column in (2, 3))])
    print_table(list(results[0]), rows)


def _read_queries(path: Path, model: Any, options: dict[str, Any]) -> Any:
    """Read queries as any corpus is read. Where that fails or finds no ids, try the layouts of BEIR and TREC."""
    from jaxca.data.read import read_documents, read_queries

    def by_their_names(numbered: bool) -> Any:
        with suppress(JaxcaError):
            if path.is_file() or ":" in str(path):  # a pipe cannot be read twice
                own = {name: value for name, value in options.items() if name != "keep_columns"}
                return read_queries(path, numbered=numbered, **own)
        return None

    try:
        documents = read_documents(path, **options, usual=model.columns | {"keep_columns": ()})
    except JaxcaError:
        if (documents := by_their_names(numbered=True)) is None:
            raise
    head = [text for text in documents.texts[:20] if isinstance(text, str) and text.strip()]
    is_table = {".jsonl", ".json", ".csv", ".tsv", ".parquet", ".xlsx"} & {ending.lower() for ending in path.suffixes}
    is_marked_up = any(text.lstrip().lower().startswith("<top") for text in head)
    return (documents.ids is None and (is_table or is_marked_up) and by_their_names(numbered=False)) or documents


def _answer(find: Callable[[Any], Any], text: str | None, documents: Any, output: Path | None, as_json: bool) -> None:
    """Find the matches of one text or of a file's, and print or write them."""
    texts = [text] if documents is None else documents.texts
    names = (documents and documents.ids) or map(str, range(len(texts)))
    results = [{"id": i, "text": t, "matches": m} for i, t, m in zip(names, texts, find(texts), strict=True)]
    if output:
        with output_file(output, []) as file:
            write_hits(file, results, documents is not None)
        count = sum(len(result["matches"]) for result in results)
        report = {"output": str(output), "queries": len(results), "matches": count}
        print_json(report) if as_json else log.info(f"Wrote {count:,} matches to {output}")
    elif as_json:
        print_json(results[0]["matches"] if documents is None else results)
    else:
        for result in results:
            print_documents(result["matches"], documents and f"{result['id']}: {shortened(result['text'])}")

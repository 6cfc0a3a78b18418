"""Commands that search a document model, and score its results."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from jaxca.cli.console import check_output, out, output_file, print_json, print_table
from jaxca.cli.hits import HIT_FILES, STYLE_MARKS, Answers
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Encoding, IdColumn, Json, Model, TextColumns
from jaxca.errors import JaxcaError, log

if TYPE_CHECKING:
    from jaxca.data.read import Documents
    from jaxca.estimators.doc2vec import Doc2Vec

Queries = Annotated[Path | None, Option(metavar="FILE", help="Look for each text of a file.")]
Count = Annotated[int, Option("-k", min=1, help="Matches for each query.")]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=VALUE",
        help="Only documents with this value. Also != < <= > >=, and ^= for a prefix. May repeat.",
    ),
]
MinScore = Annotated[float | None, Option(metavar="SCORE", help="Only matches with at least this score.")]
HitFile = Annotated[Path | None, Option("--output", "-o", metavar="OUT", help=f"A file: {', '.join(HIT_FILES)}.")]
Exact = Annotated[bool, Option("--exact", help="Rank every document of a large model, not only the candidates.")]
Teacher = Annotated[bool, Option("--teacher", help="Embed the queries with the model's teacher: slower, and better.")]


def search(
    model: Model,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help='Words, codes, a "quoted phrase", -unwanted.')] = None,
    queries: Queries = None,
    k: Count = 10,
    where: Where = None,
    min_score: MinScore = None,
    distinct: Annotated[
        str | None, Option(metavar="COLUMN", help="Only the best match for each value of a kept column, such as file.")
    ] = None,
    output: HitFile = None,
    syntax: Annotated[
        bool | None, Option("--syntax/--plain", help="Read quotes and dashes. [default: in TEXT, not in a file]")
    ] = None,
    exact: Exact = False,
    teacher: Teacher = False,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the stored documents that best match a query, by its words and its meaning."""
    if (text is None) == (queries is None):
        raise JaxcaError("give either TEXT or --queries.")
    _check_hit_file(output, model, queries)
    loaded = opened(model, device)
    if text and os.path.isfile(text):  # noqa: PTH113 (unlike pathlib, it takes any string)
        log.warning(f"Searching for the words '{text}'. For the queries in that file, use --queries.")
    options: dict[str, Any] = {"where": where, "min_score": min_score, "exact": exact}
    options["syntax"] = queries is None if syntax is None else syntax
    if out.is_terminal and out.color_system and not (as_json or output):
        options["marks"] = STYLE_MARKS
    if distinct is not None:
        options["distinct"] = distinct
    if teacher:
        options["teacher"] = True
    documents = _read_queries(queries, loaded, **_reading(text_columns, id_column, encoding))
    hits = loaded.search([text] if documents is None else documents.texts, k, **options)
    _answer(Answers(hits, documents, loaded.labels), output, as_json)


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
    _check_hit_file(output, model, queries)
    loaded = opened(model, device)
    if text and " " not in text:
        is_id = not text.isalpha() and loaded.labels.find([text])
        if is_id or os.path.isfile(text):  # noqa: PTH113
            log.warning(f"Searching for the words '{text}'. For a stored document use --id, and for a file --queries.")
    documents = _read_queries(queries, loaded, **_reading(text_columns, id_column, encoding))
    if label is not None:
        hits = loaded.similar(ids=[label], k=k, where=where, min_score=min_score)
    else:
        hits = loaded.similar([text] if documents is None else documents.texts, k, where=where, min_score=min_score)
    _answer(Answers(hits, documents, loaded.labels), output, as_json)


def evaluate(
    model: Model,
    pairs: Annotated[
        list[Path] | None, Argument(metavar="[PAIRS]...", help="Tables of two texts and a rating.")
    ] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Queries with ids, as of BEIR or TREC.")] = None,
    qrels: Annotated[Path | None, Option(metavar="FILE", help="The judgements of those queries.")] = None,
    exact: Exact = False,
    teacher: Teacher = False,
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
    if pairs:
        _print_correlations(
            [{"file": str(file), **loaded.evaluate(file, encoding=encoding)} for file in pairs], as_json
        )
        return
    options = _reading(text_columns, id_column, encoding)
    if teacher:
        options["teacher"] = True
    scores = loaded.evaluate_search(queries, qrels, exact=exact, **options)
    if as_json:
        print_json(scores)
    else:
        print_table(list(scores), [list(scores.values())])


def _print_correlations(results: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(results)
        return
    rows = [list(result.values()) for result in results]
    if len(rows) > 1 and not any(None in row for row in rows):
        rows.append(["mean", "", *(sum(row[column] for row in rows) / len(rows) for column in (2, 3))])
    print_table(list(results[0]), rows)


def _read_queries(path: Path | None, model: "Doc2Vec", **options: Any) -> "Documents | None":
    if path is None:
        return None
    from jaxca.data.read import read_queries

    return read_queries(path, numbered=True, usual=model.columns, **options)


def _reading(text_columns: list[str] | None, id_column: str | None, encoding: str | None) -> dict[str, Any]:
    return {"text_columns": text_columns or (), "id_column": id_column, "encoding": encoding}


def _check_hit_file(output: Path | None, model: Path, queries: Path | None) -> None:
    if output:
        check_output(output, [model] if queries is None else [model, queries], HIT_FILES)


def _answer(answers: Answers, output: Path | None, as_json: bool) -> None:
    """Print or write the hits."""
    if output:
        with output_file(output, []) as file:
            answers.write(file)
        count = sum(map(len, answers.hits))
        if as_json:
            print_json({"output": str(output), "queries": len(answers.hits), "matches": count})
        else:
            log.info(f"Wrote {count:,} matches to {output}")
    elif as_json:
        print_json(answers.records())
    else:
        answers.print()

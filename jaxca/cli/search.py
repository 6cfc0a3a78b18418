"""Commands that search a document model, and score its results."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jaxca.cli.console import out, plain, print_json, print_table
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Encoding, IdColumn, Json, Model, TextColumns, reading
from jaxca.errors import JaxcaError, log

SHOWN_CHARACTERS = 200


def similar(
    model: Model,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="What to look for.")] = None,
    label: Annotated[str | None, Option("--id", help="Look for documents like this stored one.")] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Look for each text of a file.")] = None,
    k: Annotated[int, Option("-k", min=1, help="Matches for each query.")] = 10,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Find the stored documents nearest to a text, to a stored document, or to each text of a file."""
    if [text, label, queries].count(None) != 2:
        raise JaxcaError("give exactly one of TEXT, --id and --queries.")
    loaded = opened(model, device)
    if queries is None:
        if text and " " not in text and (os.path.isfile(text) or (not text.isalpha() and loaded.labels.find([text]))):  # noqa: PTH113
            log.warning(f"Searching for the words '{text}'. For a stored document use --id, and for a file --queries.")
        (matches,) = loaded.similar(None if text is None else [text], k, ids=None if label is None else [label])
        print_json(matches) if as_json else print_documents(matches)
        return
    from jaxca.data.read import read_documents

    documents = read_documents(
        queries, **reading(text_columns, id_column, encoding=encoding), usual=loaded.columns | {"keep_columns": ()}
    )
    found = loaded.similar(documents.texts, k)
    names = documents.ids or map(str, range(len(found)))
    results = [{"id": i, "text": t, "matches": m} for i, t, m in zip(names, documents.texts, found, strict=True)]
    if as_json:
        print_json(results)
    for result in () if as_json else results:
        print_documents(result["matches"], f"{result['id']}: {_short(result['text'])}")  # type: ignore[arg-type]


def evaluate(
    model: Model,
    pairs: Annotated[list[Path], Argument(metavar="PAIRS...", help="Tables of two texts and a rating.")],
    encoding: Encoding = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Correlate the cosines of text pairs with human ratings."""
    loaded = opened(model, device)
    results: list[dict[str, Any]] = [{"file": str(file), **loaded.evaluate(file, encoding=encoding)} for file in pairs]
    if as_json:
        print_json(results)
        return
    rows = [list(result.values()) for result in results]
    if len(rows) > 1 and not any(None in row for row in rows):
        rows.append(["mean", "", *(sum(row[column] for row in rows) / len(rows) for column in (2, 3))])
    print_table(list(results[0]), rows)


def print_documents(records: list[dict[str, Any]], title: str | None = None) -> None:
    if records:
        names = list(records[0])
        own = [name for name in names if name in ("id", "score", "text")]
        shown = names[: len(own) + max((out.width - 60) // 14, 0)]  # kept columns get the room that is left
        print_table(shown, ([_short(record[name]) for name in shown] for record in records), title)
        if len(shown) < len(names):
            out.print(f"{len(names) - len(shown)} more column(s) do not fit; --json has them all.", style="dim")
    else:
        out.print(f"{plain(title)}\nNo matches." if title else "No matches.")


def _short(value: Any) -> Any:
    return value[:SHOWN_CHARACTERS] + "…" if isinstance(value, str) and len(value) > SHOWN_CHARACTERS else value


COMMANDS: list[Any] = [similar, evaluate]

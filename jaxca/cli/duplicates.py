"""`jaxca duplicates`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from jaxca.cli.console import output_file, print_json, write_lines
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Json, Model
from jaxca.cli.search import print_documents
from jaxca.errors import log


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


def _group(documents: list[dict[str, Any]]) -> dict[str, Any]:
    return {"ids": [document["id"] for document in documents], "documents": documents}

"""`jaxca duplicates`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from jaxca.cli.console import check_output, out, output_file, print_json, write_lines
from jaxca.cli.hits import print_documents
from jaxca.cli.options import Device, Encoding, IdColumn, Json, KeepColumns, TextColumns, reading
from jaxca.cli.sources import Source, document_columns, is_model, model_among, write_table
from jaxca.errors import JaxcaError, log

if TYPE_CHECKING:
    from jaxca.estimators.deduplication import Duplicates
    from jaxca.search.labels import Labels

SHOWN_GROUPS = 20
SHOWN_MEMBERS = 5


def duplicates(
    source: Source,
    threshold: Annotated[
        float | None,
        Option(help="The least share of a copy's words that need no edit. [default: 0.85 from 50 words on, else 1]"),
    ] = None,
    against: Annotated[Path | None, Option(metavar="FILE", help="Find only the copies of this file's texts.")] = None,
    keep: Annotated[Path | None, Option(metavar="OUT", help="Write the input without its copies.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A .jsonl file, one group a line.")] = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Group the identical and nearly identical documents of a model or a corpus."""
    from jaxca.data.read.copying import check_copy, copy_rows
    from jaxca.estimators.deduplication import find_duplicates

    if against and is_model(against):
        raise JaxcaError(f"--against takes a file of texts, and {against} is a model. Give its corpus.")
    inputs = [*source, *filter(None, [against])]
    if output:
        check_output(output, inputs, (".jsonl",))
    if keep:
        check_output(keep, inputs)
        check_copy(source, keep)
        if output and keep.resolve() == output.resolve():
            raise JaxcaError(f"--keep and -o both name {keep}. Give each a file of its own.")
    model = model_among(source, device)
    options = reading(text_columns, id_column, keep_columns, encoding)
    found = find_duplicates(model or source, threshold, against, options)
    if keep:
        with output_file(keep, inputs) as file:
            if model:
                _write_kept(file, model.labels, found)
            else:
                copy_rows(source, found.kept, file, **options)
    sizes = list(map(len, found.copies.groups()))
    if output or as_json:
        groups = [{"ids": [member["id"] for member in group], "documents": group} for group in found.groups()]
        if output:
            with output_file(output, inputs) as file:
                write_lines(file, groups)
        if as_json:
            print_json(groups)
    elif not keep:
        _print_groups(found, sizes)
    log.info(f"Groups: {len(sizes):,}. Copies: {sum(sizes) - len(sizes):,} of {len(found.kept):,} documents")
    if keep:
        log.info(f"Wrote {found.kept.sum():,} documents to {keep}")


def _print_groups(found: "Duplicates", sizes: list[int]) -> None:
    for number, (group, size) in enumerate(zip(found.groups(SHOWN_GROUPS, SHOWN_MEMBERS), sizes, strict=False), 1):
        for member in group:
            if found.against and member.pop("against"):
                member["id"] = f"against: {member['id']}"
        # A text of --against can have other fields than its copies.
        blank = dict.fromkeys(name for member in group for name in member)
        print_documents([blank | member for member in group], f"Group {number}: {size:,} documents")
    if len(sizes) > SHOWN_GROUPS or max(sizes, default=0) > SHOWN_MEMBERS:
        out.print(f"At most {SHOWN_MEMBERS} of each of the {SHOWN_GROUPS} largest groups show. --json and -o have all.")


def _write_kept(file: Path, labels: "Labels", found: "Duplicates") -> None:
    """Write what a model holds of its documents that are no copies."""
    from jaxca.data.read.cells import taken

    columns = document_columns(labels.ids, labels.texts, labels.columns)
    rows = found.kept.nonzero()[0].tolist()
    write_table(file, {name: taken(cells, rows) for name, cells in columns.items()})

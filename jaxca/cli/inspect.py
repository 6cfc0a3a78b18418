"""`jaxca weights`, which looks inside a document model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, Option

from jaxca.cli import jobs
from jaxca.cli.console import check_output, out, output_file, plain, print_json, write_lines
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Distributed, Encoding, IdColumn, Json, Model, TextColumns, reading
from jaxca.errors import JaxcaError, log

if TYPE_CHECKING:
    from jaxca.analysis.pictures import Weighted

PICTURES = (".png", ".svg", ".pdf")
WEIGHT_FILES = (".jsonl", ".html", *PICTURES)


def weights(
    model: Model,
    corpus: Annotated[list[Path] | None, Argument(metavar="[INPUT]...", help="Files of texts, or - for stdin.")] = None,
    texts: Annotated[list[str] | None, Option("--text", help="A text, in place of a file. May repeat.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help=f"A file: {', '.join(WEIGHT_FILES)}.")] = None,
    measure: Annotated[str, Option(help="weights, raw (before the softmax), idf, or activity.")] = "weights",
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    device: Device = None,
    distributed: Distributed = False,
    as_json: Json = False,
) -> None:
    """Show the weight of each word of each text."""
    if bool(corpus) == bool(texts):
        raise JaxcaError("give either a file of texts or --text.")
    if len(corpus or ()) == 1 and " " in str(corpus[0]) and not corpus[0].exists():  # type: ignore[index]
        raise JaxcaError(f"there is no file '{corpus[0]}'. To weigh these words themselves, put --text before them.")  # type: ignore[index]
    from jaxca.analysis import pictures
    from jaxca.data.read import iter_documents
    from jaxca.search.labels import Ids

    if distributed and (output is None or output.suffix.lower() != ".jsonl"):
        raise JaxcaError("with --distributed, the weights go to a file: add -o NAME.jsonl.")
    if output:
        check_output(output, [model, *(corpus or ())], WEIGHT_FILES)
    with jobs.joined(distributed) as leads:
        loaded, options = opened(model, device), reading(text_columns, id_column, encoding=encoding)
        blocks = Ids().assign(iter_documents(corpus or texts, **options, usual=loaded.columns | {"keep_columns": ()}))
        if output is None:
            documents = _weighed(loaded, blocks, measure)
            return print_json(list(map(_record, documents))) if as_json else print_weights(documents)
        if distributed:
            from jaxca.cli import sharing

            with sharing.shared_output(partial(output_file, output, [])) as file:
                sharing.write_shared_lines(
                    file, lambda own: map(_record, _weighed(loaded, [own], measure, False)), blocks
                )
        else:
            with output_file(output, []) as file:
                write = {".jsonl": _write_records, ".html": pictures.write_page}.get(file.suffix, pictures.draw_weights)
                write(file, _weighed(loaded, blocks, measure))
        if leads:
            print_json({"output": str(output)}) if as_json else log.info(f"Wrote {output}")


def _weighed(model: Any, blocks: Iterable[Any], measure: str, compare: bool = True) -> Iterator["Weighted"]:
    """Yield each text's id, tokens and values. A network's own measures are then compared with IDF."""
    import numpy as np

    from jaxca.data.correlations import pearson

    values, idfs = [np.zeros(0)], [np.zeros(0)]
    for block in blocks:
        weighted = model.word_weights(block, measure)
        yield from ((label, *row) for label, row in zip(block.ids or (), weighted, strict=True))
        if compare and measure in ("raw", "activity"):
            values += [row.weights for row in weighted]
            idfs += [row.weights for row in model.word_weights(block, "idf")]
    if (correlation := pearson(np.concatenate(values), np.concatenate(idfs))) is not None:
        log.info(f"Correlation with IDF: {correlation:.3f}")


def _write_records(file: Path, documents: Iterable["Weighted"]) -> None:
    write_lines(file, map(_record, documents))


def print_weights(documents: Iterable["Weighted"]) -> None:
    """Print each word with its number, and on a terminal in a colour that deepens with its weight."""
    from jaxca.analysis.pictures import heights

    for label, tokens, values in documents:
        line = Text(f"{plain(label)}:")
        for token, value, height in zip(tokens, values, heights(values), strict=True):
            colour = f"black on rgb(255,{245 - round(130 * height)},{235 - round(215 * height)})"
            line.append(" ").append(plain(token), colour).append(f"({value:.2f})", "dim")
        out.print(line)


def _record(document: tuple[str, Sequence[str], Any]) -> dict[str, Any]:
    return {"id": document[0], "tokens": document[1], "weights": document[2].tolist()}

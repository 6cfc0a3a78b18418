"""Commands that look inside a document model: word weights, and a map."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, Option

from jaxca.cli.console import out, output_file, plain, print_json, write_lines
from jaxca.cli.models import opened
from jaxca.cli.options import Device, IdColumn, Json, Model, Seed, TextColumns, columns
from jaxca.errors import JaxcaError, suggestion
from jaxca.progress import log

if TYPE_CHECKING:
    from jaxca.embed.pictures import Weighted

PICTURES = (".png", ".svg", ".pdf")
WEIGHT_FILES = (".jsonl", ".html", *PICTURES)


def weights(
    model: Model,
    corpus: Annotated[list[Path] | None, Argument(metavar="[INPUT]...", help="Files of texts, or - for stdin.")] = None,
    texts: Annotated[list[str] | None, Option("--text", help="A text, in place of a file. May repeat.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help=f"A file: {', '.join(WEIGHT_FILES)}.")] = None,
    measure: Annotated[str, Option(help="weights (ψ), raw (before the softmax), idf, or activity.")] = "weights",
    text_columns: TextColumns = None,
    id_column: IdColumn = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Show the weight of each word of each text."""
    if bool(corpus) == bool(texts):
        raise JaxcaError("give either a file of texts or --text.")
    if len(corpus or ()) == 1 and " " in str(corpus[0]) and not corpus[0].exists():  # type: ignore[index]
        raise JaxcaError(f"there is no file '{corpus[0]}'. To weigh these words themselves, put --text before them.")  # type: ignore[index]
    from jaxca.data.read import iter_documents
    from jaxca.embed import pictures
    from jaxca.embed.collection import Labels

    def documents() -> Iterator["Weighted"]:
        import numpy as np

        from jaxca.embed.scores import pearson

        loaded, labels = opened(model, device), Labels()
        values, idfs = [np.zeros(0)], [np.zeros(0)]
        usual = loaded.columns | {"keep_columns": ()}
        for block in labels.noting(iter_documents(corpus or texts, **columns(text_columns, id_column), usual=usual)):
            weighted = loaded.word_weights(block, measure)  # type: ignore[arg-type]
            yield from ((label, *row) for label, row in zip(labels.ids[-len(weighted) :], weighted, strict=False))
            if measure in ("raw", "activity"):
                values += [row.weights for row in weighted]
                idfs += [row.weights for row in loaded.word_weights(block, "idf")]
        if (correlation := pearson(np.concatenate(values), np.concatenate(idfs))) is not None:
            log.info(f"Correlation with IDF: {correlation:.3f}")

    if output is None:
        print_json(list(map(_record, documents()))) if as_json else print_weights(documents())
        return
    with output_file(output, [model, *(corpus or ())], WEIGHT_FILES) as file:
        if file.suffix == ".jsonl":
            write_lines(file, map(_record, documents()))
        else:
            (pictures.write_page if file.suffix == ".html" else pictures.draw_weights)(file, documents())
    print_json({"output": str(output)}) if as_json else log.info(f"Wrote {output}")


def plot(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", help=f"A file: {', '.join(PICTURES)}.")],
    corpus: Annotated[list[Path] | None, Argument(metavar="[INPUT]...", help="[default: the model's own]")] = None,
    label_column: Annotated[str | None, Option(metavar="NAME", help="Colour by this column.")] = None,
    most: Annotated[int, Option(min=4, help="Draw a random sample of at most this many.")] = 3000,
    text_columns: TextColumns = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Draw a t-SNE map of documents, coloured by a label."""
    import numpy as np

    from jaxca.data.read import read_documents
    from jaxca.embed.pictures import draw_map

    with output_file(output, [model, *(corpus or ())], PICTURES) as file:
        loaded = opened(model, device)
        vectors, kept = loaded.vectors, loaded.labels.columns
        if corpus:
            chosen = columns(text_columns, keep=[label_column] if label_column else None)
            documents = read_documents(corpus, **chosen, usual={"text_columns": loaded.columns.get("text_columns", ())})
            vectors, kept = loaded.transform(documents), documents.columns
        if label_column and label_column not in kept:
            advice = suggestion(label_column, kept) if kept else "Give the table as INPUT, or train with --keep-column."
            raise JaxcaError(f"the model kept no column '{label_column}'. {advice}")
        rows = np.sort(np.random.default_rng(seed or 0).permutation(np.flatnonzero(vectors.any(1)))[:most])
        labels = [kept[label_column][row] for row in rows] if label_column else None
        draw_map(file, {f"{len(rows):,} of {len(vectors):,} documents": vectors[rows]}, labels, seed or 0)
    log.info(f"Wrote {output}")


def print_weights(documents: Iterable["Weighted"]) -> None:
    """On a terminal, the heavier a word the deeper its colour. The numbers are always there."""
    from jaxca.embed.pictures import heights

    for label, tokens, values in documents:
        line = Text(f"{plain(label)}:")
        for token, value, height in zip(tokens, values, heights(values), strict=True):
            colour = f"black on rgb(255,{245 - round(130 * height)},{235 - round(215 * height)})"
            line.append(" ").append(plain(token), colour).append(f"({value:.2f})", "dim")
        out.print(line)


def _record(document: tuple[str, Sequence[str], Any]) -> dict[str, Any]:
    return {"id": document[0], "tokens": document[1], "weights": document[2].tolist()}

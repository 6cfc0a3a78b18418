"""`jaxca plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxca.cli.clusters import ClusterCount
from jaxca.cli.console import output_file, print_json
from jaxca.cli.inspect import PICTURES
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Encoding, IdColumn, Json, Model, Seed, TextColumns, reading
from jaxca.config.documents import DocumentSettings
from jaxca.errors import JaxcaError, import_extra, log, suggestion

MAPS = (".html", *PICTURES)
NAME_WORDS = 3


def plot(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", help=f"A file: {', '.join(MAPS)}.")],
    corpus: Annotated[list[Path] | None, Argument(metavar="[INPUT]...", help="[default: the model's own]")] = None,
    count: ClusterCount = None,
    label_column: Annotated[str | None, Option(metavar="NAME", help="Colour by this column, not by cluster.")] = None,
    most: Annotated[int, Option(min=4, help="Draw a random sample of at most this many.")] = 3000,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    seed: Seed = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Draw a t-SNE map of documents with their clusters' names. As .html it zooms, and shows each text on hover."""
    import numpy as np

    from jaxca.analysis import maps
    from jaxca.analysis.clusters import find_clusters
    from jaxca.data.read import Documents, read_documents
    from jaxca.data.read.cells import elements
    from jaxca.data.read.documents import as_string
    from jaxca.estimators.clusterer import names_of_model, names_of_texts

    seed = DocumentSettings.of({"seed": seed or 0}).start.seed
    with output_file(output, [model, *(corpus or ())], MAPS) as file:
        import_extra("plotly" if file.suffix == ".html" else "matplotlib", "plot")
        loaded = opened(model, device)
        if corpus:
            chosen = reading(text_columns, id_column, [label_column] if label_column else None, encoding)
            usual = {"text_columns": loaded.columns.get("text_columns", ())}
            documents = read_documents(corpus, **chosen, usual=usual)
            vectors = loaded.transform(list(documents.texts))
        else:
            stored = loaded.labels
            documents = Documents([*(stored.texts or [""] * len(stored.ids))], stored.ids, columns=stored.columns)
            vectors = loaded.vectors
        if label_column:
            _check_kept(label_column, list(documents.columns))
        texts = list(map(as_string, documents.texts))
        rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(vectors.any(1)))[:most]).tolist()
        points = maps.layout(vectors[rows], seed)

        clusters, members = find_clusters(vectors, count, seed)
        if corpus:
            reader = loaded.model.encoder.reader
            telling = names_of_texts(reader, lambda chosen: [texts[row] for row in chosen], members, len(clusters))
        else:
            telling = names_of_model(loaded, members, len(clusters))
        names = [f"{number}: {', '.join(own[:NAME_WORDS])}".removesuffix(": ") for number, own in enumerate(telling)]
        places = [names[members[row]] for row in rows]
        labels = [", ".join(elements(documents.columns[label_column][row])) for row in rows] if label_column else places
        drawn = maps.Map(f"{len(rows):,} of {len(vectors):,} documents", points, labels, places)
        if file.suffix == ".html":
            ids = documents.ids or range(len(texts))
            maps.write_page(file, drawn, [(str(ids[row]), texts[row]) for row in rows])
        else:
            maps.draw(file, [drawn])
    if as_json:
        print_json({"output": str(output), "clusters": names})
    else:
        log.info(f"Wrote {output}")


def _check_kept(column: str, kept: list[str]) -> None:
    if column not in kept:
        advice = suggestion(column, kept) if kept else "Give the table as INPUT, or train with --keep-column."
        raise JaxcaError(f"the model kept no column '{column}'. {advice}")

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
    from jaxca.data.read import iter_documents, read_documents
    from jaxca.data.read.documents import as_string
    from jaxca.estimators.clusterer import cluster_words, model_words
    from jaxca.estimators.words import written_words

    seed = DocumentSettings.of({"seed": seed or 0}).start.seed
    with output_file(output, [model, *(corpus or ())], MAPS) as file:
        import_extra("plotly" if file.suffix == ".html" else "matplotlib", "plot")
        loaded = opened(model, device)
        reader, labels = loaded.model.encoder.reader, loaded.labels
        if corpus:
            chosen = reading(text_columns, id_column, [label_column] if label_column else None, encoding)
            read = read_documents(corpus, **chosen, usual={"text_columns": loaded.columns.get("text_columns", ())})
            vectors, ids, kept, texts = loaded.transform(read), read.ids, read.columns, list(map(as_string, read.texts))
        else:
            vectors, ids, kept, texts = loaded.vectors, labels.ids, labels.columns, labels.texts or []
        if label_column and label_column not in kept:
            advice = suggestion(label_column, kept) if kept else "Give the table as INPUT, or train with --keep-column."
            raise JaxcaError(f"the model kept no column '{label_column}'. {advice}")
        rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(vectors.any(1)))[:most]).tolist()
        points = maps.layout(vectors[rows], seed)
        clusters, members = find_clusters(vectors, count, seed)
        words = written_words(reader, iter_documents(texts)) if corpus else model_words(loaded)
        telling = cluster_words(reader, *words, members, len(clusters))
        names = [f"{number}: {', '.join(own[:NAME_WORDS])}".removesuffix(": ") for number, own in enumerate(telling)]
        places = [names[members[row]] for row in rows]
        title = f"{len(rows):,} of {len(vectors):,} documents"
        drawn = maps.Map(title, points, [kept[label_column][row] for row in rows] if label_column else places, places)
        if file.suffix == ".html":
            maps.write_page(file, drawn, [(ids[row] if ids else str(row), texts[row] if texts else "") for row in rows])
        else:
            maps.draw(file, [drawn])
    print_json({"output": str(output), "clusters": names}) if as_json else log.info(f"Wrote {output}")

"""`jaxca cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from jaxca.cli.console import check_output, check_outside, out, output_file, plain, print_json
from jaxca.cli.options import (
    Assignments,
    Device,
    Encoding,
    IdColumn,
    Json,
    KeepColumns,
    Recipe,
    Seed,
    Teacher,
    TextColumns,
    reading,
)
from jaxca.cli.sources import TABLES, Source, document_columns, model_among, write_table
from jaxca.config.settings import gather
from jaxca.errors import JaxcaError, log

if TYPE_CHECKING:
    from jaxca.estimators.clusterer import Clusterer

ClusterCount = Annotated[int | None, Option("--clusters", metavar="K", min=1, help="[default: found from the texts]")]
Columns = dict[str, list[Any]]


def cluster(
    source: Source,
    count: ClusterCount = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help=f"A table with each text's cluster: {', '.join(TABLES)}.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="FOLDER", help="Keep the clusters, for --using.")] = None,
    using: Annotated[Path | None, Option(metavar="FOLDER", help="Assign the texts to these saved clusters.")] = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    teacher: Teacher = None,
    seed: Seed = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Group the documents of a model or a corpus by subject, and name each group."""
    from jaxca.estimators.clusterer import Clusterer
    from jaxca.storage import locations

    if using and (count or save or recipe or assignments or seed is not None):
        raise JaxcaError(
            "--using takes the clusters as they were saved: leave out --clusters, --save and any settings."
        )
    settings = gather(recipe, {"n_clusters": count, "seed": seed, "device": device}, assignments or ())
    clusterer = Clusterer.load(using).set_params(**settings) if using else Clusterer(**settings)
    inputs = [*source, *filter(None, [using, recipe])]
    if output:
        if not output.suffix:
            raise JaxcaError(f"-o names a table, such as {output}.csv. To keep the clusters in a folder, use --save.")
        check_output(output, inputs, TABLES)
    if save:
        locations.check_target(save, Clusterer.kind)
        check_outside(save, output)
    model = model_among(source, device)
    options = reading(text_columns, id_column, keep_columns, encoding)
    if using:
        columns = _columns_of(model) if model else _read(source, options, clusterer)
        if "text" not in columns:
            raise JaxcaError(f"{source[0]} keeps no texts to assign. Give the corpus itself.")
        labels = clusterer.predict(columns["text"], teacher=teacher)
    else:
        if model:
            labels = clusterer.fit(model, teacher=teacher).labels_
        else:
            model = clusterer.train_vectors(source, teacher=teacher, **options)
            labels = clusterer.fit(model).labels_
        columns = _columns_of(model)
    if save:
        clusterer.save(save)
    if output:
        others = {"column_cluster" if name == "cluster" else name: values for name, values in columns.items()}
        with output_file(output, inputs) as file:
            write_table(file, {"id": columns["id"], "cluster": labels.tolist()} | others)
    members: list[list[str]] = [[] for _ in range(clusterer.n_clusters_ + 1)]  # the last is for -1
    for name, label in zip(columns["id"], labels.tolist(), strict=True):
        members[label].append(name)
    found = [own | {"size": len(ids), "ids": ids} for own, ids in zip(clusterer.clusters_, members, strict=False)]
    if as_json:
        print_json(found)
    else:
        _print_clusters(found, len(labels))
    log.info(f"Clusters: {len(found):,}. Documents in them: {len(labels) - len(members[-1]):,} of {len(labels):,}")
    for written in filter(None, [save, output]):
        log.info(f"Wrote {written}")


def _columns_of(model: Any) -> Columns:
    labels = model.labels
    return document_columns(labels.ids, labels.texts, labels.columns)


def _read(source: list[Path], options: dict[str, Any], clusterer: "Clusterer") -> Columns:
    from jaxca.data.read import read_documents

    documents = read_documents(source, **options, usual=clusterer.columns | {"keep_columns": ()})
    ids = documents.ids or list(map(str, range(len(documents.texts))))
    return document_columns(ids, documents.texts, documents.columns)


def _print_clusters(clusters: list[dict[str, Any]], documents: int) -> None:
    for own in clusters:
        if not own["size"]:
            continue
        title = f"{own['cluster']}: {', '.join(own['words'][:6])} ({own['size']:,}, {own['size'] / documents:.0%})"
        out.print(plain(title), style="bold", soft_wrap=True)
        for record in own["typical"]:
            out.print(plain(f"  {record['id']}  {record.get('text', '')}"), no_wrap=True, overflow="ellipsis")

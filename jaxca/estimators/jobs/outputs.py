"""Writing the vectors or the word weights of a corpus to a folder of shards, or to one file."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from jaxca.data.correlations import pearson
from jaxca.data.read import ListedInput, list_inputs
from jaxca.data.read.cells import cells_of
from jaxca.data.spool import Spool
from jaxca.data.urls import Location, as_url, display_name
from jaxca.embed.encoder import Measure
from jaxca.errors import JaxcaError, log
from jaxca.estimators.document_model import DocumentModel
from jaxca.estimators.jobs import single
from jaxca.estimators.jobs.sharded import write_shards
from jaxca.estimators.jobs.tables import Job, VectorJob, WeightJob, WeightListJob
from jaxca.estimators.jobs.tasks import Task
from jaxca.runtime.devices import Devices
from jaxca.storage.export import VECTOR_FILES

if TYPE_CHECKING:
    from jaxca.analysis.pictures import Weighted

WEIGHT_FILES = (".parquet", ".jsonl", ".html", ".png", ".svg", ".pdf")

Summary = dict[str, int]


def is_folder(output: Location) -> bool:
    """Tell whether an output names a folder: it ends in a slash, or has no file ending, or is one already."""
    return os.fspath(output).endswith(("/", os.sep)) or not _ending(output) or Path(output).is_dir()


def write_vectors(
    model: DocumentModel,
    devices: Devices,
    texts: Any,
    output: Location,
    *,
    unit: bool = False,
    task: tuple[int, int] | None = None,
    **reading: Any,
) -> Summary:
    """Write each text's vector, and return counts of what was written."""
    ending = ".parquet" if is_folder(output) else _checked_ending(output, VECTOR_FILES)
    usual = dict(model.record.columns)
    if ending != ".parquet":
        if reading.get("keep_columns"):
            raise JaxcaError(f"only Parquet can hold kept columns, and not {display_name(output)}.")
        usual["keep_columns"] = ()
    if ending == ".npy":  # that file holds no ids, so it needs none
        usual["id_column"] = None
    job = VectorJob(model, devices, unit)
    inputs = _inputs(texts, output, task, reading | {"usual": usual})
    if is_folder(output):
        return _write_folder(job, inputs, output, task)
    rows = single.write_file(job, inputs, output, partial(single.write_vectors, job))
    return {"rows": rows or 0}


def write_weights(
    model: DocumentModel,
    devices: Devices,
    texts: Any,
    output: Location,
    *,
    measure: Measure = "weights",
    task: tuple[int, int] | None = None,
    **reading: Any,
) -> Summary:
    """Write the weight of each word of each text. For Parquet, return counts of what was written."""
    ending = ".parquet" if is_folder(output) else _checked_ending(output, WEIGHT_FILES)
    inputs = _inputs(texts, output, task, reading | {"usual": model.record.columns | {"keep_columns": ()}})
    if ending != ".parquet":
        single.write_file(WeightListJob(model, devices, measure), inputs, output, _write_weighted_texts)
        return {}
    job = WeightJob(model, devices, measure)
    if is_folder(output):
        return _write_folder(job, inputs, output, task)
    rows = single.write_file(job, inputs, output, partial(single.write_parquet, job))
    return {"rows": rows or 0}


def weighted_texts(
    model: DocumentModel, devices: Devices, texts: Any, measure: Measure = "weights", **reading: Any
) -> Iterator["Weighted"]:
    """Yield each text's id, tokens and weights."""
    inputs = list_inputs(texts, **reading, usual=model.record.columns | {"keep_columns": ()})
    return _as_weighted_texts(single.all_tables(WeightListJob(model, devices, measure), inputs))


def as_record(text: "Weighted") -> dict[str, Any]:
    """Return a weighted text as JSON shows it."""
    label, tokens, weights = text
    return {"id": label, "tokens": tokens, "weights": weights.tolist()}


def _inputs(texts: Any, output: Location, task: tuple[int, int] | None, reading: dict[str, Any]) -> list[ListedInput]:
    """List the inputs, and refuse an output that does not go with them."""
    if task is not None and not is_folder(output):
        raise JaxcaError(f"tasks write to a folder, and {display_name(output)} names a file. End it with a slash.")
    inputs = list_inputs(texts, **reading)
    place = _comparable(display_name(output))
    for listed in inputs:
        is_stored = as_url(listed.name) or Path(listed.name).exists()  # unlike a pipe or Python data
        if is_stored and _comparable(listed.name).is_relative_to(place):
            raise JaxcaError(f"the output {display_name(output)} would overwrite or hold the input {listed.name}.")
    return inputs


def _write_folder(job: Job, inputs: Sequence[ListedInput], output: Location, task: tuple[int, int] | None) -> Summary:
    own = Task.of_slurm_array() if task is None else Task(*task)
    if own.count > 1:
        log.info(f"This is task {own.index} of {own.count}, counting from 0. It writes only its share of the shards.")
    report = write_shards(job, inputs, output, own)
    report.raise_failures("The others are finished. Run the same command again once those can be read.")
    return report.summary()


def _write_weighted_texts(file: Path, tables: Iterable[pa.Table]) -> None:
    from jaxca.analysis import pictures

    texts = _as_weighted_texts(tables)
    if file.suffix == ".jsonl":
        with file.open("w", encoding="utf-8") as stream:
            stream.writelines(json.dumps(as_record(text)) + "\n" for text in texts)
    elif file.suffix == ".html":
        pictures.write_page(file, texts)
    else:
        pictures.draw_weights(file, texts)


def _as_weighted_texts(tables: Iterable[pa.Table]) -> Iterator["Weighted"]:
    """Yield the rows of a `WeightListJob`, and then report the correlation with IDF if they come with it."""
    compared = Spool(np.float32, 2)
    for table in tables:
        weights = single.list_values(table["weights"])
        start = 0
        for label, tokens in zip(cells_of(table["id"]), table["tokens"].to_pylist(), strict=True):
            yield label, tokens, weights[start : start + len(tokens)]
            start += len(tokens)
        if "idf" in table.column_names:
            compared.append(np.column_stack([weights, single.list_values(table["idf"])]))
    correlation = pearson(*compared.finish().T)
    if correlation is not None:
        log.info(f"Correlation with IDF: {correlation:.3f}")


def _ending(output: Location) -> str:
    return Path(display_name(output)).suffix.lower()


def _checked_ending(output: Location, endings: Sequence[str]) -> str:
    if _ending(output) not in endings:
        raise JaxcaError(
            f"cannot tell what to write to {display_name(output)}: the name must end in {', '.join(endings)}, "
            "or in a slash for a folder of shards."
        )
    return _ending(output)


def _comparable(name: str) -> Path:
    return Path(name) if as_url(name) else Path(name).resolve()

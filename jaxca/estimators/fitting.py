"""Making a document model: read the corpus once, train an encoder on it, and keep its documents."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from jaxca.config.documents import DocumentSettings
from jaxca.data.read import Documents, Pairs
from jaxca.data.text import rules
from jaxca.embed.fit import pipeline
from jaxca.embed.fit.training_set import TrainingSet, Written
from jaxca.embed.fit.weights import given_weights
from jaxca.errors import JaxcaError, log
from jaxca.estimators.document_model import DocumentModel, Record, index_parts, note_empty, parts_of, word_keys
from jaxca.search.collection import Collection
from jaxca.search.labels import Ids, LabelWriter
from jaxca.search.postings import Postings
from jaxca.storage.files import TableFile
from jaxca.train import checkpoints, stages
from jaxca.train.run import Run


@dataclass(frozen=True)
class Source:
    """The documents to train on."""

    blocks: Iterable[Documents]
    ids: Ids
    columns: dict[str, Any]
    """The options with which tables are read, which the model remembers."""
    files: Any = None
    """What tells this corpus from any other without reading it, where there is such a thing: see `file_versions`."""


def fit_model(
    run: Run,
    settings: DocumentSettings,
    source: Source,
    *,
    occurrence_weights: Iterable[Sequence[float]] | None = None,
    dev: Pairs | None = None,
    regressor: Any = None,
    cache: Path | None = None,
) -> DocumentModel:
    requested = settings.given
    if regressor is not None:
        settings = _for_own_regressor(settings, regressor)
    _check_options(settings, occurrence_weights is not None, dev is not None)
    read = _read_or_reuse(run, settings, source, cache)
    notes = json.loads(read["notes"].tobytes())
    data = TrainingSet.restore(notes["training_set"], read["training_set"])
    note_empty(len(data.encoded) - data.documents)
    given = None if occurrence_weights is None else given_weights(occurrence_weights, data.encoded.lengths)
    resolved, encoder, vectors = pipeline.fit(run, pipeline.Job(settings, data, given, dev, regressor, cache))
    indexes = [Postings(**index) for index in read["indexes"].values()]
    parts = parts_of(vectors, indexes, [TableFile(content) for content in read["labels"].values()])
    record = Record(requested, resolved.flat(), run.history, data.fingerprint, source.columns)
    return DocumentModel.of(encoder, Collection(tuple(parts), notes["next_number"]), record)


def file_versions(source: Any) -> list[tuple[str, int, int, int]]:
    """Return each file's path, size and times of change; nothing where any of the source is not a local file."""
    versions = []
    for name in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(name, os.PathLike) or str(name) == "-" or not (Path(name).is_file() or Path(name).is_dir()):
            return []
        for file in filter(Path.is_file, [Path(name), *sorted(Path(name).rglob("*"))]):
            status = file.stat()
            versions.append((str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return versions


def _read_or_reuse(run: Run, settings: DocumentSettings, source: Source, cache: Path | None) -> dict[str, Any]:
    """Read the corpus, or return what that gave before if its files have not changed."""
    tags = settings.weighting.by_network and settings.shifts.substitutes == "pos"
    if not source.files:
        return _read(run, settings, tags, source)
    reading = [vars(settings.words), tags, settings.model.keep_texts, rules.CURRENT, metadata.version("jaxca")]
    with run.resumable(lambda: [source.files, reading, settings.given | {"device": None}]) as run:
        folder = cache and cache / f"corpus-{checkpoints.key(source.files, reading)}"
        return stages.cached(run, "corpus", lambda run: _read(run, settings, tags, source), folder)


def _read(run: Run, settings: DocumentSettings, tags: bool, source: Source) -> dict[str, Any]:
    """Return the training set, and each part's labels and index, all as arrays."""
    labels = LabelWriter(settings.model.keep_texts)
    written = Written.read(settings.words, tags, labels.collect(source.ids.assign(source.blocks)), run.progress)
    terms = written.reader.terms(written.words)
    indexes = index_parts(written, word_keys(written.reader, written.words, terms), [size for _, size in labels.parts])
    constants, arrays = TrainingSet.of(written, terms).stored()
    notes = json.dumps({"training_set": constants, "next_number": source.ids.next_number})
    return {
        "notes": np.frombuffer(notes.encode(), np.uint8),
        "training_set": arrays,
        "indexes": {str(number): index._asdict() for number, index in enumerate(indexes)},
        "labels": {str(number): file.content for number, (file, _) in enumerate(labels.parts)},
    }


def _for_own_regressor(settings: DocumentSettings, regressor: Any) -> DocumentSettings:
    from jaxca.models.regressor import Regressor

    if not isinstance(regressor, Regressor) or regressor.size != settings.start.vector_size:
        raise JaxcaError(
            f"regressor must be a jaxca.models.regressor.Regressor whose size is {settings.start.vector_size}, "
            f"the vector_size, not {regressor!r:.60}."
        )
    if "weights" in settings.given and not settings.weighting.by_network:
        raise JaxcaError(f"weights={settings.weighting.weights!r} uses no network. Leave it out to use your regressor.")
    return settings if settings.weighting.by_network else settings.replace(weights="cnn")


def _check_options(settings: DocumentSettings, own_weights: bool, dev: bool) -> None:
    form = settings.weighting
    if notice := settings.notice():
        log.warning(notice)
    if own_weights and (form.by_network or dev):
        raise JaxcaError("occurrence_weights replace the model's own, and so go with neither a network nor dev pairs.")
    if form.weights == "none" and (dev or form.temperature):
        log.warning("With weights='none' there is no temperature: it and the dev pairs are ignored.")
    if settings.shifts.substitutes == "pos" and not form.by_network:
        log.warning("Only weights='cnn' and 'gru' substitute words: substitutes='pos' is ignored.")

"""Making a document model: tokenise the corpus, train an encoder on it, and add its documents."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from jaxca.config.documents import DocumentSettings
from jaxca.data.read import InputShard, Pairs
from jaxca.data.text.reader import TextReader
from jaxca.embed.fit import pipeline
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.fit.weights import given_weights
from jaxca.embed.pooling import Pooled
from jaxca.embed.teacher import Teacher
from jaxca.errors import JaxcaError, log
from jaxca.estimators import parts
from jaxca.estimators.document_model import DocumentModel, Record
from jaxca.runtime import processes
from jaxca.search.collection import Collection
from jaxca.search.labels import given_ids
from jaxca.shards.tokenised import TokenShard, fingerprint
from jaxca.shards.workspace import key
from jaxca.train.run import Run


@dataclass(frozen=True)
class Source:
    """The documents to train on."""

    shards: Iterable[InputShard]
    ids: Iterable[Any] | None
    """Given beside the texts."""
    columns: dict[str, Any]
    """The options with which tables are read, which the model remembers."""


def fit_model(
    run: Run,
    settings: DocumentSettings,
    source: Source,
    *,
    occurrence_weights: Iterable[Sequence[float]] | None = None,
    dev: Pairs | None = None,
    regressor: Any = None,
    cache: Path | None = None,
    teacher: Any = None,
) -> DocumentModel:
    """Train a model. Each stage goes on from whatever checkpoints and the cache hold."""
    requested = settings.given
    if teacher is not None:
        if occurrence_weights is not None or dev is not None or regressor is not None:
            raise JaxcaError("a teacher decides the weights, and so goes with no occurrence_weights, dev or regressor.")
        return _taught_model(run, settings, source, cache, Teacher.of(teacher, settings.model.device))
    if regressor is not None:
        settings = _for_own_regressor(settings, regressor)
    _check_options(settings, occurrence_weights is not None, dev is not None)
    shards, labelled, data = _read(run, settings, source, cache)
    psi = None if occurrence_weights is None else given_weights(occurrence_weights, data)
    job = pipeline.Job(settings, data, psi, dev, regressor, cache)
    pipeline.require_memory_for(run, job)
    with run.resumable(job.identity) as run:
        trained = pipeline.train_encoder(run, job.resolved(run.first_platform))
        embedded = _add_corpus(run, trained, shards, labelled, own_weights=psi is not None)
    encoder = trained.encoder
    if psi is None:
        encoder = encoder.with_mean_factor(embedded.total_weight / data.tokens)
    record = Record(requested, trained.settings.flat(), run.history, data.fingerprint, source.columns)
    return DocumentModel.of(encoder, Collection(tuple(embedded.parts), labelled.next_number), record)


def _taught_model(
    run: Run, requested: DocumentSettings, source: Source, cache: Path | None, teacher: Teacher
) -> DocumentModel:
    from jaxca.estimators import teaching

    settings = teaching.settings_with(teacher, requested)
    shards, labelled, data = _read(run, settings, source, cache, for_teacher=True)
    settings = settings.replace(language=data.reader.settings.language)
    encoder, embedded = teaching.teach(run, settings, teacher, shards, labelled, data, cache)
    encoder = encoder.with_mean_factor(embedded.total_weight / data.tokens)
    in_use = {name: value for name, value in settings.flat().items() if name in teaching.USED_SETTINGS}
    record = Record(requested.given, in_use, run.history, data.fingerprint, source.columns)
    return DocumentModel.of(encoder, Collection(tuple(embedded.parts), labelled.next_number), record)


def _read(
    run: Run, settings: DocumentSettings, source: Source, cache: Path | None, for_teacher: bool = False
) -> tuple[list[TokenShard], parts.Labelled, TrainingSet]:
    """Take the stages before training: tokenise, label and count."""
    wants_tags = settings.weighting.by_network and settings.shifts.substitutes == "pos"
    reader = TextReader.new(settings.words, tags=wants_tags, tagger=wants_tags)
    reading = key(reader.stored(), settings.model.keep_texts, for_teacher, metadata.version("jaxca"))
    ids = None if source.ids is None else given_ids(source.ids)
    inputs = iter(source.shards)
    first = list(itertools.islice(inputs, 1))
    is_versioned = all(shard.version for shard in first)
    with _resumable_reading(run, settings, first, is_versioned) as run:
        work = run.workspace(f"corpus-{reading}", cache if is_versioned else None)
        with run.progress.stage("reading", 0) as stage:
            inputs = itertools.chain(first, inputs)
            shards = parts.tokenise(work, reader, inputs, settings.model.keep_texts, stage, for_teacher)
        names = [shard.array("name") for shard in shards]
        labelled = parts.label(run.workspace(f"labels-{key(ids, *names)}"), shards, ids)
        tags = [shard.tags for shard in shards]
        counting = key(reading, fingerprint(shards), list(map(len, shards)), *tags)
        return shards, labelled, TrainingSet.of(run.workspace(f"counts-{counting}", cache), reader, shards)


@contextmanager
def _resumable_reading(
    run: Run, settings: DocumentSettings, first: list[InputShard], is_versioned: bool
) -> Iterator[Run]:
    """Open checkpoints for reading. They are apart from those of training, which are named by what was read.

    Python data and pipes get none, because a later run cannot know that they are the same without reading them.
    """
    with ExitStack() as stack:
        if is_versioned or processes.count() > 1:  # processes need a folder to meet in
            identity = [[shard.input_name for shard in first], settings.given | {"device": None}]
            run = stack.enter_context(run.resumable(lambda: identity))
        yield run


def _add_corpus(
    run: Run, trained: pipeline.Trained, shards: list[TokenShard], labelled: parts.Labelled, own_weights: bool
) -> parts.Embedded:
    """Embed and index the corpus as `add` would, but with the weights that training has already measured."""
    encoder, data = trained.encoder, trained.corpus_weights.data
    if own_weights:  # which take the place of the context factors too
        encoder = dataclasses.replace(encoder, pooling=dataclasses.replace(encoder.pooling, temperature=None))
    devices = run.devices if run.devices.accelerated else None

    def embed(number: int, shard: TokenShard) -> Iterator[Pooled]:
        encoded = data.shards[number].encoded
        for rows in encoded.blocks(1 if devices is None else 8):
            bags = trained.corpus_weights.bags(number, rows)
            yield encoder.pool(bags, encoded.unseen, trained.settings.model.storage, devices)

    with run.reporting("embedding", data.tokens) as stage:
        return parts.embed_and_index(run.workspace("parts"), encoder, shards, labelled, embed, stage)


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
    notice = settings.notice()
    if notice:
        log.warning(notice)
    if own_weights and (form.by_network or dev):
        raise JaxcaError("occurrence_weights replace the model's own, and so go with neither a network nor dev pairs.")
    if form.weights == "none" and (dev or form.temperature):
        log.warning("With weights='none' there is no temperature: it and the dev pairs are ignored.")
    if settings.shifts.substitutes == "pos" and not form.by_network:
        log.warning("Only weights='cnn' and 'gru' substitute words: substitutes='pos' is ignored.")

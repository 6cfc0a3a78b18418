"""The method from end to end. `train_encoder` has one call for each of its steps."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxca.config.documents import DocumentSettings
from jaxca.data import corpus
from jaxca.data.correlations import correlations
from jaxca.data.read import Documents, Pairs
from jaxca.data.vectors import Rounded
from jaxca.embed.encoder import Encoder
from jaxca.embed.fit import weights
from jaxca.embed.fit.passages import count_passages
from jaxca.embed.fit.start import Start, starting_vectors
from jaxca.embed.fit.tables import train_table
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.fit.weights import CorpusWeights, PerShard
from jaxca.embed.pooling import Pooling
from jaxca.embed.table import WordTable
from jaxca.embed.weighting import Occurrences
from jaxca.errors import log
from jaxca.models.solver import Solver
from jaxca.runtime import processes
from jaxca.runtime.memory import require_memory
from jaxca.shards.workspace import key
from jaxca.storage.files import ArrayFile
from jaxca.train import stages
from jaxca.train.run import Run

if TYPE_CHECKING:
    from jaxca.embed.context.shifts import ShiftModel
    from jaxca.models.regressor import Regressor

CONTEXT_TEMPERATURE = 0.83
"""Of the closed-form context weights."""
CONTEXT_DEVIATION = 0.2 * CONTEXT_TEMPERATURE
"""About the standard deviation of the closed-form shifts."""
SPREADS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.1, 1.6)
"""What a search for the temperature tries, as the standard deviation of `raw / T`."""
DOCUMENT_BYTES = 40
"""What a process may hold for each document: its id's key, its template's key, and a place in the epoch's order."""
SHIFT_RUNS = 8
"""A shard's shifts are measured in up to about this many runs, so that even one shard divides and resumes."""


@dataclass(frozen=True)
class Job:
    """What one training run is given."""

    settings: DocumentSettings
    data: TrainingSet
    given_psi: PerShard | None = None
    """A user's own weights, which replace the model's for the corpus."""
    dev: Pairs | None = None
    """Rated pairs that choose the temperature."""
    regressor: "Regressor | None" = None
    """A user's own network."""
    cache: Path | None = None

    @cached_property
    def start(self) -> Start:
        return starting_vectors(self.settings.start, self.data)

    def key(self, *stages_so_far: Any) -> str:
        """Name a result by the data, the start and the settings of the stages that lead to it."""
        pretrained = None if self.settings.start.init_vectors is None else self.start.fingerprint
        settings = [vars(stage) for stage in (self.settings.words, self.settings.start, *stages_so_far)]
        shard_sizes = [len(shard) for shard in self.data.shards]
        data = [self.data.fingerprint, shard_sizes, self.data.vocabulary.term_keys, self.data.vocabulary.word_rows]
        return key(metadata.version("jaxca"), *data, pretrained, settings, self.settings.model.storage)

    def identity(self) -> list[Any]:
        """Return all that decides the result, apart from the device."""
        dev = None if self.dev is None else [self.dev.first, self.dev.second, np.asarray(self.dev.scores).tolist()]
        given = self.settings.given | {"device": None}
        tags = [shard.tags for shard in self.data.shards]
        return [self.key(), given, dev, self.describe_regressor(), *tags, *(self.given_psi or ())]

    def describe_regressor(self) -> str:
        """Return the fields of a user's own network and, where Python can find it, its code."""
        if self.regressor is not None:
            with suppress(OSError, TypeError):
                return repr(self.regressor) + inspect.getsource(type(self.regressor))
        return repr(self.regressor)

    def resolved(self, platform: str) -> "Job":
        """Return the job with the automatic settings at the values that suit its corpus and this kind of device."""
        settings, data = self.settings, self.data
        if settings.weighting.weights != "none" and (data.frequencies == data.documents).all():
            log.warning("Every document has the same words, so no word stands out: all weights are 1.")
            settings = settings.replace(weights="none")
        settings = settings.replace(language=data.reader.settings.language).for_corpus(
            median_length=data.median_length,
            tokens=data.tokens,
            passages=count_passages(data, settings.training.passage)[0],
            platform=platform,
        )
        job = dataclasses.replace(self, settings=settings)
        if "start" in vars(self):  # naming the checkpoints took the starting vectors, which need not be made twice
            vars(job)["start"] = self.start
        return job


class Trained(NamedTuple):
    settings: DocumentSettings
    encoder: Encoder
    corpus_weights: CorpusWeights


def train_encoder(run: Run, job: Job) -> Trained:
    """Take the paper's four steps. Weights that need no network take only the last."""
    settings = job.settings
    shift_model = None
    shifts = None
    if settings.weighting.by_network:
        first_round = train_first_round(run, job)
        shift_model = train_regressor(run, job, first_round)
        shifts = measure_shifts(run, job, shift_model)
    if job.dev is not None and settings.weighting.weights != "none":
        return search_temperature(run, job, job.dev, shift_model, shifts)
    name = settings.training.objective if shifts is None else f"weighted {settings.training.objective}"
    return train_weighted_round(run, job, settings, name, shift_model, shifts)


def train_first_round(run: Run, job: Job) -> Encoder:
    """Step 1: train without a network's weights. The network then learns this model's document vectors."""
    settings = _first_round_settings(job.settings)
    name = settings.training.objective
    if name == "dbow":  # more steps of the solver give vectors that depend more on each word
        dbow = settings.dbow
        settings = settings.replace(infer_steps=dbow.target_steps, infer_negative=dbow.target_negative)
    corpus_weights = CorpusWeights(job.data, weights.prior_weighting(settings, job.data))
    arrays = _cached(run, job, name, lambda run: train_table(run, name, settings, job.start, corpus_weights))
    return _encoder(job, settings, arrays, corpus_weights)


def train_regressor(run: Run, job: Job, first_round: Encoder) -> "ShiftModel":
    """Step 2: fit a network from a document's word vectors to its vector, and draw the substitutes."""
    from jaxca.embed.context.shifts import Samples, ShiftModel, network_for
    from jaxca.embed.fit.regressor import fit_regressor

    settings = job.settings
    kind, size, seed = settings.weighting.weights, settings.start.vector_size, settings.start.seed
    network = job.regressor or network_for(kind, size, settings.regressor, settings.shifts)
    params = _cached(run, job, "regressor", lambda run: fit_regressor(run, settings, network, first_round, job.data))
    blocks = (shard.encoded[rows] for shard in job.data.shards for rows in shard.encoded.blocks())
    samples = Samples.draw(settings.shifts, seed, blocks, first_round.table.word_vectors)
    return ShiftModel(first_round, network, params, samples, settings.training.passage)


def measure_shifts(run: Run, job: Job, model: "ShiftModel") -> PerShard:
    """Step 3: measure how far replacing each word of the corpus moves its document's vector."""
    shards = job.data.shards
    runs = [
        (number, documents)
        for number, shard in enumerate(shards)
        for documents in shard.encoded.blocks(max(shard.size // (SHIFT_RUNS * corpus.BLOCK_TOKENS), 1))
    ]

    def measure(_: int, place: tuple[int, slice]) -> ArrayFile:
        number, documents = place
        return ArrayFile({"shifts": model.measure(shards[number].encoded[documents], run.devices)})

    work = run.workspace(_stage_name(job, "shifts"), job.cache)
    with run.reporting("shifts", job.data.tokens) as stage:
        files = work.map(
            "shifts",
            measure,
            runs,
            on_finished=lambda _, file: stage.advance(len(file.arrays["shifts"])),
            threads=False,
        )
    of_shards: list[list[Occurrences]] = [[] for _ in shards]
    for (number, _), file in zip(runs, files, strict=True):
        of_shards[number].append(file.arrays["shifts"])
    return _Joined(of_shards)


class _Joined(Sequence[Occurrences]):
    """The runs of each shard, which are put end to end only while that shard is worked on."""

    def __init__(self, runs: list[list[Occurrences]]) -> None:
        self._runs = runs

    def __len__(self) -> int:
        return len(self._runs)

    def __getitem__(self, number: Any) -> Any:
        return np.concatenate(self._runs[number])


def train_weighted_round(
    run: Run, job: Job, settings: DocumentSettings, name: str, model: "ShiftModel | None", shifts: PerShard | None
) -> Trained:
    """Step 4: turn the raw weights into ψ, and train with it from the same start as step 1."""
    if shifts is None:
        corpus_weights = CorpusWeights(job.data, weights.prior_weighting(settings, job.data), job.given_psi)
    else:
        weighting = weights.shift_weighting(settings, job.data, shifts)
        work = run.workspace(f"weights-{key(settings.weighting.temperature)}")
        corpus_weights = CorpusWeights.with_shifts(work, job.data, weighting, shifts)
    arrays = stages.cached(run, name, lambda run: train_table(run, name, settings, job.start, corpus_weights))
    encoder = dataclasses.replace(_encoder(job, settings, arrays, corpus_weights), shift_model=model)
    return Trained(settings, encoder, corpus_weights)


def search_temperature(run: Run, job: Job, dev: Pairs, model: "ShiftModel | None", shifts: PerShard | None) -> Trained:
    """Take step 4 at each candidate temperature, and keep the model whose cosines best match the ratings."""
    closed_form = job.settings.weighting.weights == "context"
    deviation = CONTEXT_DEVIATION if closed_form else weights.raw_deviation(job.settings, job.data, shifts)
    best = None
    best_pearson = -np.inf
    for temperature in (job.settings.weighting.temperature, *(deviation / spread for spread in SPREADS)):
        settings = job.settings.replace(temperature=temperature)
        label = f"{temperature:.4g}" if temperature else "default"
        if closed_form and best:  # these weights act in pooling alone, so the table stays
            pooling = dataclasses.replace(best.encoder.pooling, temperature=temperature)
            trained = Trained(settings, dataclasses.replace(best.encoder, pooling=pooling), best.corpus_weights)
        else:
            name = f"{settings.training.objective} at T={label}"
            trained = train_weighted_round(run, job, settings, name, model, shifts)
        reads = trained.encoder.read([Documents([*dev.first, *dev.second])])
        vectors = np.concatenate([block.codes for block in trained.encoder.embed_all(reads, "float32", run.devices)])
        pearson = correlations(vectors, dev.scores)["pearson"] or 0.0
        run.history.append({"stage": "search", "temperature": temperature, "pearson": pearson})
        log.info(f"Temperature {label}: Pearson {pearson:.4f} on the development pairs")
        if pearson > best_pearson:
            best, best_pearson = trained, pearson
    assert best is not None
    log.info(f"Keeping the temperature {best.settings.weighting.temperature or 'default'}")
    return best


def _first_round_settings(settings: DocumentSettings) -> DocumentSettings:
    """Return the settings of step 1. The paper's is plain DBOW, but the passage objective needs IDF."""
    own = {"weights": "idf"} if settings.training.objective == "passages" else {"weights": "none", "levelled": 1}
    return settings.replace(temperature=None, **own)


def _encoder(job: Job, settings: DocumentSettings, arrays: dict[str, Any], corpus_weights: CorpusWeights) -> Encoder:
    dbow, form, objective = settings.dbow, settings.weighting, settings.training.objective
    words = Rounded(**arrays["skipgram_rows"]) if "skipgram_rows" in arrays else None
    table = WordTable(
        Rounded(**arrays["rows"]), job.start.spelling, 1 if objective == "passages" else dbow.start_norm, words
    )
    solver = Solver(dbow.infer_steps, dbow.infer_rate, dbow.infer_negative, dbow.bias) if objective == "dbow" else None
    temperature = None
    if form.weights == "context":
        temperature = form.temperature or CONTEXT_TEMPERATURE
    elif form.by_network and form.prior == "context":  # a given temperature is then that of the network's shifts
        temperature = CONTEXT_TEMPERATURE
    pooling = Pooling(temperature, solver=solver, negatives=arrays.get("negatives"))
    return Encoder(job.data.reader, job.data.vocabulary, table, corpus_weights.weighting, pooling)


def _cached(run: Run, job: Job, name: str, compute: Callable[[Run], dict[str, Any]]) -> dict[str, Any]:
    """Run step 1 or 2, or reuse it from a run whose settings differ only in later stages."""
    folder = job.cache / _stage_name(job, name) if job.cache else None
    return stages.cached(run, name, compute, folder)


def _stage_name(job: Job, stage: str) -> str:
    """Name the result of one of steps 1 to 3 by all that decides it, and by nothing that comes later."""
    settings = job.settings
    used: list[Any] = [_first_round_settings(settings).training, settings.passages, settings.dbow]
    further: list[Any] = []
    if stage in ("regressor", "shifts"):
        used.append(settings.regressor)
        further += [settings.weighting.weights, job.describe_regressor()]
    if stage == "shifts":
        used.append(settings.shifts)
        further += [shard.tags for shard in job.data.shards]
    return f"{stage}-{key(job.key(*used), *further)}"


def require_memory_for(run: Run, job: Job) -> None:
    """Refuse a job whose tables cannot fit, before any training."""
    settings = job.settings
    documents = sum(len(shard) for shard in job.data.shards)
    words = len(job.data.vocabulary)
    row_bytes = 4 * (settings.start.vector_size + 1)
    tables = 1 + settings.dbow.dbow_words
    document_rows = documents if settings.training.objective == "dbow" else 0
    table_bytes = row_bytes * tables * words
    # Each process holds its share of the rows and of their moves, and later the whole of each finished table.
    shared_bytes = (2 * table_bytes + row_bytes * document_rows) // processes.count()
    finished_bytes = table_bytes * (1 + settings.weighting.by_network) // 2
    require_memory(
        run.devices,
        table_bytes,
        f"{documents:,} documents and {words:,} words at {settings.start.vector_size} dimensions",
        "Lower vector_size or max_vocab_size, use more processes, or train on a sample and then embed the rest",
        on_host=shared_bytes + finished_bytes + DOCUMENT_BYTES * documents,
    )

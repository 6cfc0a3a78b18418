"""The method from end to end. `train_encoder` has one call for each of its steps."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxca.config.documents import DocumentSettings
from jaxca.data.correlations import correlations
from jaxca.data.read import Documents, Pairs
from jaxca.data.spool import Spool
from jaxca.data.vectors import Rounded
from jaxca.embed.encoder import Encoder
from jaxca.embed.fit import weights
from jaxca.embed.fit.passages import passages_of
from jaxca.embed.fit.start import Start, starting_vectors
from jaxca.embed.fit.tables import train_table
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.fit.weights import CorpusWeights
from jaxca.embed.pooling import Pooled, Pooling
from jaxca.embed.table import WordTable
from jaxca.embed.weighting import Occurrences
from jaxca.errors import log
from jaxca.models.solver import Solver
from jaxca.runtime.memory import require_memory
from jaxca.train import checkpoints, stages
from jaxca.train.run import Run

if TYPE_CHECKING:
    from jaxca.embed.context.shifts import ShiftModel
    from jaxca.models.regressor import Regressor

CONTEXT_TEMPERATURE = 0.83
"""Of the closed-form context weights."""
SPREADS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.1, 1.6)
"""What a search for the temperature tries, as the standard deviation of `raw / T`."""
DOCUMENT_BYTES = 120
"""What every process holds for a document besides its text: an id, offsets, and a place in the epoch's order."""
LEAST_COMPILED_TOKENS = 1 << 21
"""From this size on, even a CPU embeds the corpus with a compiled program."""


@dataclass(frozen=True)
class Job:
    """What one training run is given."""

    settings: DocumentSettings
    data: TrainingSet
    given_psi: Occurrences | None = None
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
        pretrained = None if self.settings.start.init_vectors is None else self.start.vectors
        settings = [vars(stage) for stage in (self.settings.words, self.settings.start, *stages_so_far)]
        return checkpoints.key(self.data.fingerprint, pretrained, settings, self.settings.model.storage)

    def identity(self) -> list[Any]:
        """Return all that decides the result, apart from the device."""
        dev = self.dev and [self.dev.first, self.dev.second, np.asarray(self.dev.scores).tolist()]
        given = self.settings.given | {"device": None}
        return [self.key(), given, self.data.encoded.tags, dev, self.given_psi, repr(self.regressor)]


class Trained(NamedTuple):
    settings: DocumentSettings
    encoder: Encoder
    corpus_weights: CorpusWeights


def fit(run: Run, job: Job) -> tuple[DocumentSettings, Encoder, Rounded]:
    """Return the settings as resolved, the encoder, and the corpus's vectors. Goes on from any checkpoints."""
    _require_memory(run, job)
    with run.resumable(job.identity) as run:
        settings = _resolved(job.settings, job.data, run.first_platform)
        resolved = dataclasses.replace(job, settings=settings)
        if "start" in vars(job):  # naming the checkpoints took the starting vectors, which need not be made twice
            vars(resolved)["start"] = job.start
        trained = train_encoder(run, resolved)
        return trained.settings, *embed_corpus(run, resolved, trained.encoder, trained.corpus_weights)


def train_encoder(run: Run, job: Job) -> Trained:
    """Take the paper's four steps. Weights that need no network take only the last."""
    settings, shift_model, shifts = job.settings, None, None
    if settings.weighting.by_network:
        first_round = train_first_round(run, job)
        shift_model = train_regressor(run, job, first_round)
        shifts = measure_shifts(run, job, shift_model)
    if job.dev is not None and settings.weighting.weights != "none":
        return search_temperature(run, job, job.dev, shift_model, shifts)
    name = settings.training.objective if shifts is None else f"weighted {settings.training.objective}"
    return train_weighted_round(run, job, settings, name, shift_model, shifts)


def train_first_round(run: Run, job: Job) -> Encoder:
    """Step 1: train without a network's weights. In w-DBOW, targets that are solved further tell words apart better."""
    settings, dbow = _first_round_settings(job.settings), job.settings.dbow
    if settings.training.objective == "dbow":
        settings = settings.replace(infer_steps=dbow.target_steps, infer_negative=dbow.target_negative)
    corpus_weights, name = (
        CorpusWeights(job.data, weights.prior_weighting(settings, job.data)),
        settings.training.objective,
    )
    arrays = _cached(run, job, name, lambda run: train_table(run, name, settings, job.start, corpus_weights))
    return _encoder(job, settings, arrays, corpus_weights)


def train_regressor(run: Run, job: Job, first_round: Encoder) -> "ShiftModel":
    """Step 2: fit a network from a document's word vectors to its vector, and draw the substitutes."""
    from jaxca.embed.context.shifts import Samples, ShiftModel, network_for
    from jaxca.embed.fit.regressor import fit_regressor

    settings, encoded = job.settings, job.data.encoded
    kind, size, seed = settings.weighting.weights, settings.start.vector_size, settings.start.seed
    network = job.regressor or network_for(kind, size, settings.regressor, settings.shifts)
    params = _cached(run, job, "regressor", lambda run: fit_regressor(run, settings, network, first_round, encoded))
    samples = Samples.draw(settings.shifts, seed, encoded, first_round.table.word_vectors)
    return ShiftModel(first_round, network, params, samples, settings.training.passage)


def measure_shifts(run: Run, job: Job, model: "ShiftModel") -> Occurrences:
    """Step 3: measure how far replacing each word of the corpus moves its document's vector."""

    def of_block(rows: slice) -> tuple[Occurrences]:
        return (model.measure(job.data.encoded[rows], run.devices),)

    def measure(run: Run) -> dict[str, Any]:
        return {"raw": _over_blocks(run, job, "shifts", 1, of_block, Spool(np.float32))[0]}

    return _cached(run, job, "shifts", measure)["raw"]


def train_weighted_round(
    run: Run, job: Job, settings: DocumentSettings, name: str, model: "ShiftModel | None", shifts: Occurrences | None
) -> Trained:
    """Step 4: turn the raw weights into ψ, and train with it from the same start as step 1."""
    if shifts is None:
        corpus_weights = CorpusWeights(job.data, weights.prior_weighting(settings, job.data), job.given_psi)
    else:
        corpus_weights = CorpusWeights.with_shifts(
            job.data, weights.shift_weighting(settings, job.data, shifts), shifts
        )
    arrays = stages.cached(run, name, lambda run: train_table(run, name, settings, job.start, corpus_weights))
    encoder = dataclasses.replace(_encoder(job, settings, arrays, corpus_weights), shift_model=model)
    return Trained(settings, encoder, corpus_weights)


def search_temperature(
    run: Run, job: Job, dev: Pairs, model: "ShiftModel | None", shifts: Occurrences | None
) -> Trained:
    """Take step 4 at each candidate temperature, and keep the model whose cosines best match the ratings."""
    closed_form, best, best_pearson = job.settings.weighting.weights == "context", None, -np.inf
    for temperature in (job.settings.weighting.temperature, *(_raw_std(job, shifts) / spread for spread in SPREADS)):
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


def embed_corpus(run: Run, job: Job, encoder: Encoder, corpus_weights: CorpusWeights) -> tuple[Encoder, Rounded]:
    """Pool the corpus as new text will be pooled, and note the mean of its context factors in the encoder."""
    encoded, dtype, pooler = job.data.encoded, job.settings.model.storage, encoder
    if job.given_psi is not None:
        pooler = dataclasses.replace(encoder, pooling=dataclasses.replace(encoder.pooling, temperature=None))
    devices = run.devices if run.devices.accelerated or len(encoded.tokens) >= LEAST_COMPILED_TOKENS else None

    def pool(rows: slice) -> Pooled:
        psi = None if corpus_weights.psi is None else corpus_weights.psi[encoded.places(rows)]
        return pooler.pool(corpus_weights.weighting.bags(encoded[rows], psi), encoded.unseen, dtype, devices)

    spools = Spool(dtype, encoder.table.vector_size), Spool(np.float32), Spool(np.float32)
    pooled = Pooled(*_over_blocks(run, job, "embedding", 8, pool, *spools))
    if pooler.pooling.temperature is not None:
        pooling = dataclasses.replace(
            encoder.pooling, mean_factor=float(pooled.totals.sum(dtype=float)) / len(encoded.tokens)
        )
        encoder = dataclasses.replace(encoder, pooling=pooling)
    return encoder, pooled.vectors


def _resolved(settings: DocumentSettings, data: TrainingSet, platform: str) -> DocumentSettings:
    if settings.weighting.weights != "none" and (data.frequencies == data.documents).all():
        log.warning("Every document has the same words, so no word stands out: all weights are 1.")
        settings = settings.replace(weights="none")
    lengths = data.encoded.lengths
    return settings.replace(language=data.reader.settings.language).for_corpus(
        median_length=float(np.median(lengths[lengths > 0])),
        tokens=len(data.encoded.tokens),
        passages=len(passages_of(data, settings.training.passage)[0]),
        platform=platform,
    )


def _first_round_settings(settings: DocumentSettings) -> DocumentSettings:
    """The paper's first round is plain DBOW. The passage objective learns next to nothing without IDF."""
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
    if form.weights == "context" or (form.by_network and form.prior == "context"):
        temperature = (form.weights == "context" and form.temperature) or CONTEXT_TEMPERATURE
    pooling = Pooling(temperature, solver=solver, negatives=arrays.get("negatives"))
    return Encoder(job.data.reader, job.data.vocabulary, table, corpus_weights.weighting, pooling)


def _cached(run: Run, job: Job, name: str, compute: Callable[[Run], dict[str, Any]]) -> dict[str, Any]:
    """Run one of steps 1 to 3, or reuse it from a run whose settings differ only in later stages."""
    settings, folder = job.settings, None
    if job.cache:
        used: list[Any] = [_first_round_settings(settings).training, settings.passages, settings.dbow]
        used += [settings.regressor] * (name in ("regressor", "shifts")) + [settings.shifts] * (name == "shifts")
        network = name in ("regressor", "shifts") and [settings.weighting.weights, repr(job.regressor)]
        tags = job.data.encoded.tags if name == "shifts" else None
        folder = job.cache / f"{name}-{checkpoints.key(job.key(*used), network, tags)}"
    return stages.cached(run, name, compute, folder)


def _over_blocks(
    run: Run, job: Job, name: str, scale: int, compute: Callable[[slice], Any], *spools: Spool
) -> list[np.ndarray]:
    """Join the arrays of each run of documents. The processes share the runs, and checkpoints keep them."""
    encoded = job.data.encoded
    with run.reporting(name, len(encoded.tokens)) as stage:
        for rows in stages.spool_blocks(run, name, compute, encoded.blocks(scale), spools):
            stage.advance(int(encoded.offsets[rows.stop] - encoded.offsets[rows.start]))
    return [spool.finish() for spool in spools]


def _raw_std(job: Job, shifts: Occurrences | None) -> float:
    """Return the standard deviation of the raw weights, which sets the scale for a temperature."""
    if job.settings.weighting.weights == "context":
        return CONTEXT_TEMPERATURE * SPREADS[2]
    encoded, idf = job.data.encoded, weights.flat_weighting(job.settings, job.data).idf
    idfs = (idf.take(encoded[rows].tokens, mode="clip") for rows in encoded.blocks())
    return weights.moments(idfs if shifts is None else (part for _, part in weights.in_blocks(encoded, shifts)))[1]


def _require_memory(run: Run, job: Job) -> None:
    settings, documents, words = job.settings, len(job.data.encoded), len(job.data.vocabulary)
    row, tables = 4 * (settings.start.vector_size + 1), 1 + settings.dbow.dbow_words
    require_memory(
        run.devices,
        row * (tables * words + documents * (settings.training.objective == "dbow")),
        f"{documents:,} documents and {words:,} words at {settings.start.vector_size} dimensions",
        "Lower vector_size or max_vocab_size, use more devices, or train on a sample and then embed the rest",
        on_host=row * (1 + tables * (1 + settings.weighting.by_network)) * words + DOCUMENT_BYTES * documents,
    )

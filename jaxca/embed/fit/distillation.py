"""Teaching a word table to stand in for a pretrained encoder.

Each row starts from the teacher's vector of its word. The table then learns to give the teacher's vectors of some
documents, and of short runs of their words, which stand in for queries.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32

from jaxca.config.documents import DocumentSettings
from jaxca.data.bags import Bags
from jaxca.data.read import Documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import Vocabulary
from jaxca.data.vectors import Rounded, unit
from jaxca.embed.encoder import Encoder
from jaxca.embed.fit import weights
from jaxca.embed.fit.bag_training import Members, Schedule, batches_of, train_on_bags
from jaxca.embed.fit.pipeline import CONTEXT_TEMPERATURE
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.pieces import Pieces
from jaxca.embed.pooling import Pooling
from jaxca.embed.table import WordTable
from jaxca.embed.teacher import Teacher, TeacherRecord, Vectors
from jaxca.runtime.random import random
from jaxca.train.run import Run

DEFAULTS = {"epochs": 4, "saturation": 2.0}
"""The settings that differ with a teacher. To a transformer, a repeated word adds little."""
RANKING = {"lexical": 0.03, "feedback": 0.3}
"""A teacher's cosines say more than those of vectors from the corpus alone, so search leans less on the words."""

SHORTEST_RUN, LONGEST_RUN = 3, 12
LEAST_RUNS, MOST_RUNS = 6_000, 100_000
WORDS_PER_RUN = 200
"""Between those bounds, the corpus gives one run for this many words, which adds a few percent to its reading."""
NETWORK_RUNS = 3
"""A network learns from this many times more runs."""
BATCH = 256
RATE, DAMPING = 0.4, 0.05

LARGEST_SHARED = 0.75
"""Some teachers put all texts in a narrow cone. What they share is cut to this length, against what differs."""
KEPT_SHARED = 0.2
"""The same for the table's targets. The rest would only favour the documents that are close to every query."""
DAMPED_SHARE = 1 / 6
DAMPING_POWER = 0.25
LEAST_FACTOR = 0.5
"""The targets are damped along this share of their main directions, so that broad topics do not drown details."""


class Examples(NamedTuple):
    """Texts with the teacher's unit vectors."""

    texts: list[str]
    vectors: Vectors


def distil(
    run: Run,
    settings: DocumentSettings,
    data: TrainingSet,
    teacher: Teacher,
    documents: Examples,
    read_queries: Callable[[str, list[str]], Vectors],
) -> Encoder:
    """Return an encoder that stands in for the teacher. `read_queries(stage, texts)` has the teacher read texts."""
    seed = settings.start.seed
    encoder = _untrained(settings, data, documents.vectors.shape[1]).with_words(_single_words(data.reader, teacher))
    word_vectors = read_queries("teacher on words", _commonest_words(encoder.vocabulary))
    run_count = min(max(data.tokens // WORDS_PER_RUN, LEAST_RUNS), MOST_RUNS)
    run_texts = runs_of(data.reader, documents.texts, run_count, random(seed, 30))
    runs = Examples(run_texts, read_queries("teacher on phrases", run_texts))

    every_vector = np.concatenate([teacher.probes, runs.vectors, documents.vectors])
    record = TeacherRecord.of(teacher, _excess_mean(every_vector, LARGEST_SHARED))
    damping = _damping(record.centred(np.concatenate([teacher.probes, runs.vectors])))
    centre = _excess_mean(record.centred(every_vector), KEPT_SHARED)

    def as_targets(examples: Examples) -> Examples:
        return Examples(examples.texts, unit((record.centred(examples.vectors) - centre) @ damping))

    # All lone words share a direction that says only that they are short.
    word_centre = word_vectors.sum(axis=0) / (len(word_vectors) + 1)
    start = Rounded.of(unit((word_vectors - word_centre) @ damping), settings.model.storage)
    table = WordTable(start, spelling=None, pieces=Pieces(encoder.vocabulary, encoder.weighting.word_logits))
    encoder = dataclasses.replace(encoder, table=table, ranking=dict(RANKING), teacher=record)
    examples = [as_targets(runs), as_targets(documents)]
    trained = _with_trained_table(run, "distillation", settings, encoder, examples)
    if not settings.weighting.by_network:
        return trained

    from jaxca.embed.fit.network import with_network

    more_texts = runs_of(data.reader, documents.texts, NETWORK_RUNS * run_count, random(seed, 36))
    more_runs = as_targets(Examples(more_texts, read_queries("teacher on more phrases", more_texts)))
    trained = with_network(run, settings.weighting.weights, trained, *more_runs, seed)
    return _with_trained_table(run, "weighted distillation", settings, trained, [*examples, more_runs])


def _with_trained_table(
    run: Run, name: str, settings: DocumentSettings, encoder: Encoder, examples: list[Examples]
) -> Encoder:
    """Train the table on, so that the texts' weighted sums point along their target vectors."""
    reads = encoder.read(Documents([*some.texts]) for some in examples)
    bags = Bags.join(encoder.weigh(read.encoded, run.devices) for read in reads)
    targets = np.concatenate([some.vectors for some in examples])

    def targets_of(members: Members) -> Vectors:
        return targets[members] * (members >= 0)[:, None]

    seed = settings.start.seed
    orders = (random(seed, 31, epoch).permutation(len(bags)) for epoch in range(settings.training.epochs))
    schedule = Schedule([batches_of(order, BATCH) for order in orders], targets_of, cosine_loss, RATE, DAMPING)
    rows = train_on_bags(run, name, encoder.table.rows.floats(), bags, schedule)
    table = dataclasses.replace(encoder.table, rows=Rounded.of(rows, settings.model.storage))
    return dataclasses.replace(encoder, table=table)


def cosine_loss(vectors: Float[Array, "texts dim"], targets: Float[Array, "texts dim"]) -> tuple[Array, Array]:
    """Return the sum of `1 − cosine`, and the number of texts. A zero target is padding."""
    count = jnp.count_nonzero(targets.any(axis=1))
    return count - (vectors * targets).sum(), count


def runs_of(reader: TextReader, texts: list[str], count: int, rng: np.random.Generator) -> list[str]:
    """Draw runs of a few words as they are written, and return the distinct ones."""
    cut = reader.cut(texts, offsets=True)
    assert cut.starts is not None and cut.ends is not None
    chances = np.sqrt(cut.lengths)  # so that neither long nor short documents take all the runs
    owners = rng.choice(len(texts), count, p=chances / chances.sum())
    available = cut.lengths[owners]
    lengths = np.minimum(rng.integers(SHORTEST_RUN, LONGEST_RUN + 1, count), available)
    # A document's first words, often its title, are the most like a query, and so are drawn more often.
    firsts = cut.offsets[owners] + rng.integers(-2, available - lengths + 1).clip(0)
    spans = zip(owners.tolist(), cut.starts[firsts].tolist(), cut.ends[firsts + lengths - 1].tolist(), strict=True)
    return list(dict.fromkeys(texts[owner][start:end] for owner, start, end in spans))


def _untrained(settings: DocumentSettings, data: TrainingSet, size: int) -> Encoder:
    """Return an encoder that reads and weighs, with a table of zeros."""
    form = settings.weighting
    rows = Rounded(np.zeros((len(data.vocabulary), size), np.int8), np.zeros(len(data.vocabulary), np.float32))
    uses_context = form.weights == "context" or (form.by_network and form.prior == "context")
    pooling = Pooling((form.temperature or CONTEXT_TEMPERATURE) if uses_context else None)
    weighting = weights.prior_weighting(settings, data)
    return Encoder(data.reader, data.vocabulary, WordTable(rows, spelling=None), weighting, pooling)


def _single_words(reader: TextReader, teacher: Teacher) -> list[str]:
    """Return the teacher's own words, as the reader spells them."""
    return reader.cut([word for word in teacher.list_words() if not word.startswith(("##", "[", "<"))]).words


def _commonest_words(vocabulary: Vocabulary) -> list[str]:
    """Return a word for each row: its commonest in the corpus, or else its shortest."""
    words = vocabulary.words
    order = np.lexsort((np.array([len(word) for word in words]), -vocabulary.word_counts, vocabulary.word_rows))
    firsts = np.unique(vocabulary.word_rows[order], return_index=True)[1]
    return [words[word] for word in order[firsts].tolist()]


def _excess_mean(vectors: Vectors, allowed: float) -> Float32[np.ndarray, " dim"]:
    """Return the part of the mean that is longer than `allowed` times the vectors' distance from it."""
    mean = vectors.mean(axis=0)
    spread = np.sqrt(vectors.var(axis=0).sum())
    if spread < 1e-4:  # without the mean, nothing would be left
        return np.zeros_like(mean)
    return mean * np.float32(max(1 - allowed * spread / max(np.linalg.norm(mean), 1e-9), 0))


def _damping(vectors: Vectors) -> Float32[np.ndarray, "dim dim"]:
    """Return the matrix that damps the directions in which the vectors vary most."""
    variances, directions = np.linalg.eigh(np.cov(vectors.T))
    level = max(variances[-max(int(len(variances) * DAMPED_SHARE), 1)], 1e-9)
    factors = (level / np.maximum(variances, level)) ** DAMPING_POWER
    return (directions * np.maximum(factors, LEAST_FACTOR) @ directions.T).astype(np.float32)

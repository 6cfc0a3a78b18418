"""Training a word table on pairs, so that each past query finds its document among others that are near it."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, bucket
from jaxca.data.read import Documents
from jaxca.data.vectors import Rounded, segment_sum
from jaxca.embed.encoder import Encoder
from jaxca.embed.fit.bag_training import Members, Schedule, batches_of, train_on_bags
from jaxca.embed.teacher import Vectors, blended
from jaxca.runtime.random import random
from jaxca.train.run import Run

BATCH = 128
NEGATIVES = 2
"""For each query of a batch, drawn from its nearest wrong documents. The other queries' documents count too."""
TEMPERATURE = 0.07
EPOCHS = 10
MOST_QUERIES_SEEN = 2_000_000
"""A long log gets fewer epochs."""
RATE, DAMPING = 0.4, 0.1
"""For rows whose mean length is 1."""


class PairExamples(NamedTuple):
    """Queries, and the documents that are right or nearly right for any of them."""

    queries: list[str]
    documents: list[str]
    right: Corpus
    """For each query, the numbers of its right documents."""
    near: Corpus
    """The same for the wrong documents that are nearest to it."""
    teacher_vectors: Vectors | None
    """Of the documents, in a taught model."""


class _Targets(NamedTuple):
    """A batch holds its queries, then a right document for each, and then their wrong ones."""

    is_query: Bool[np.ndarray, " queries"]
    competes: Bool[np.ndarray, "queries documents"]
    """False for padding, and for a further right document of the query."""
    teacher_vectors: Vectors | None


def pair_loss(vectors: Float[Array, "texts dim"], targets: _Targets) -> tuple[Array, Array]:
    """Return the summed cross-entropy of a softmax over the batch's documents, and the number of queries."""
    queries, documents = jnp.split(vectors, [len(targets.is_query)])
    if targets.teacher_vectors is not None:
        documents = blended(targets.teacher_vectors, documents)
    logits = jnp.where(targets.competes, queries @ documents.T / TEMPERATURE, -1e9)
    losses = -jnp.diagonal(jax.nn.log_softmax(logits))
    return jnp.where(targets.is_query, losses, 0).sum(), targets.is_query.sum()


def train_on_pairs(run: Run, name: str, encoder: Encoder, examples: PairExamples, seed: int) -> Encoder:
    """Return the encoder with its table trained further. The queries' unseen words get rows."""
    if encoder.shift_model is None:  # a network's own arrays are tied to the vocabulary
        encoder = encoder.with_words(encoder.reader.cut(examples.queries).words)
    reads = encoder.read([Documents([*examples.queries, *examples.documents])])
    bags = Bags.join(encoder.in_context(encoder.weigh(one.encoded, run.devices), one.encoded.unseen) for one in reads)
    count = len(examples.queries)
    size = min(bucket(count, 16), BATCH)
    right_pairs = examples.right.owners * len(examples.documents) + examples.right.tokens
    right_pairs.sort()

    def epoch(number: int) -> list[Members]:
        rng = random(seed, 33, number)
        batches = []
        for queries in batches_of(rng.permutation(count), size):
            wrong = _drawn(examples.near, np.tile(queries, NEGATIVES), rng)
            documents = np.concatenate([_drawn(examples.right, queries, rng), wrong])
            batches.append(np.concatenate([queries, np.where(documents >= 0, count + documents, -1)]))
        return batches

    def targets_of(members: Members) -> _Targets:
        queries = members[:size]
        documents = members[size:] - count
        pairs = queries[:, None] * len(examples.documents) + documents
        is_right = right_pairs.take(right_pairs.searchsorted(pairs), mode="clip") == pairs
        competes = (documents >= 0) & (~is_right | np.eye(*pairs.shape, dtype=np.bool_))
        known = examples.teacher_vectors
        return _Targets(queries >= 0, competes, None if known is None else known[documents.clip(0)])

    epochs = min(max(MOST_QUERIES_SEEN // count, 1), EPOCHS)
    schedule = Schedule([epoch(number) for number in range(epochs)], targets_of, pair_loss, RATE, DAMPING)
    rows = encoder.table.rows.floats().astype(np.float32)
    length = np.float32(max(np.linalg.norm(rows, axis=1).mean(), 1e-9))
    start = _with_blanks_filled(run, encoder, rows / length, bags[:count], examples)
    trained = length * train_on_bags(run, name, start, bags, schedule)
    table = dataclasses.replace(encoder.table, rows=Rounded.of(trained, str(encoder.table.rows.codes.dtype)))
    return dataclasses.replace(encoder, table=table)


def _with_blanks_filled(run: Run, encoder: Encoder, rows: Vectors, queries: Bags, examples: PairExamples) -> Vectors:
    """Start each query word that has no vector at the mean of its queries' documents. Zero has no gradient."""
    is_blank = np.isin(queries.tokens, np.flatnonzero(~rows.any(axis=1)))
    if not is_blank.any():
        return rows
    words = queries.tokens[is_blank]
    first_right = examples.right.tokens[examples.right.offsets[queries.owners[is_blank]]]
    documents, places = np.unique(first_right, return_inverse=True)
    (read,) = encoder.read([Documents([examples.documents[number] for number in documents.tolist()])])
    vectors = encoder.embed(read.encoded, "float32", run.devices).codes
    shares = 1 / np.bincount(words)[words, None].astype(np.float32)
    return rows + segment_sum(shares * vectors[places], words, len(rows))


def _drawn(choices: Corpus, queries: Members, rng: np.random.Generator) -> Int[np.ndarray, " queries"]:
    """Draw one of each query's choices. Padding, and a query that has none, get -1."""
    counts = np.where(queries >= 0, choices.offsets[queries + 1] - choices.offsets[queries], 0)
    places = choices.offsets[queries] + rng.integers(np.maximum(counts, 1))
    drawn = np.full(len(queries), -1)
    drawn[counts > 0] = choices.tokens[places[counts > 0]]
    return drawn

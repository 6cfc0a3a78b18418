"""The paper's objective: w-DBOW, alone or jointly with skip-gram."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxca.config.documents import DbowSettings, DocumentSettings
from jaxca.data.bags import Bags
from jaxca.data.corpus import offsets_of, ranges, rounded_up
from jaxca.data.sampling import Sampler
from jaxca.data.spool import release
from jaxca.data.threads import mapped
from jaxca.embed.fit.examples import Examples, Room, Runs, Spans
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.fit.weights import CorpusWeights
from jaxca.models.dbow import attraction, repulsion
from jaxca.runtime import processes
from jaxca.runtime.processes import summed_over_processes
from jaxca.runtime.random import random
from jaxca.train import lanes, loop
from jaxca.train.plans import Block, Page, Plan, rounds_for
from jaxca.train.run import Run
from jaxca.train.skipgram import MERGE, SkipGramStep, Stream, Streams, rates_of
from jaxca.train.sparse import Pieces, Slots, Table, Tables, accumulate, move, piece_size, take

LEAST_STEPS = 32
"""Batches shrink, down to `LEAST_SLOTS`, until a page takes this many steps: a small corpus needs its updates too."""
LEAST_SLOTS = 1024
WIDTHS = (8, 12, 16, 24, 32, 64)
CHUNK_COST = 6
"""What a chunk's row and negatives cost, in slots."""
SAMPLED_SHARDS = 8
"""Enough to choose the width of a chunk."""


class Batch(NamedTuple):
    """What one step trains on."""

    chunks: Spans
    """Runs of a document's bag of words, each labelled with that document's row."""
    negatives: Int[Any, "*steps negatives"]
    stream: Stream | None
    """The text for skip-gram."""


@dataclass(frozen=True)
class DbowStep:
    """A step on the tables `documents` and `contexts`, and with skip-gram on `words` too."""

    width: int
    piece: int
    skipgram: SkipGramStep | None = None

    def __call__(self, tables: Tables, batch: Batch, fixed: dict[str, Any]) -> tuple[Tables, Array, Array]:
        (starts, lengths, rows), negatives, stream = batch
        documents, contexts = tables["documents"], tables["contexts"]
        columns = jnp.arange(self.width, dtype=jnp.int32)[None]
        tokens, weights = fixed["text"].at(starts[:, None] + columns, columns < lengths[:, None])
        d, c = take(documents.vectors, rows), take(contexts.vectors, tokens)

        def total(logits: Array, d: Array, noise: Array) -> Array:
            pushed = fixed["negative"] * weights.sum(1) @ repulsion(d, noise, fixed["bias"])
            return attraction(logits, weights).sum() + pushed

        # A word's gradient is the slope at its logit times `d`, so it never has to be written out.
        logits = jnp.einsum("cwd,cd->cw", c, d) + fixed["bias"]
        noise = take(contexts.vectors, negatives)
        loss, (slopes, for_d, for_noise) = jax.value_and_grad(total, (0, 1, 2))(logits, d, noise)
        for_d += jnp.einsum("cw,cwd->cd", slopes, c)
        # The barrier keeps every read of a table before its first write, so that XLA needs no copy of it.
        documents, contexts, d, slopes, for_d, for_noise = jax.lax.optimization_barrier(
            (documents, contexts, d, slopes, for_d, for_noise)
        )

        words = Pieces(Slots(tokens, slopes, jnp.arange(len(rows))), len(rows), self.piece)
        contexts = words.descend(accumulate(contexts, negatives, for_noise), d, fixed["context_rate"])
        contexts = move(contexts, negatives, for_noise, fixed["context_rate"])
        documents = move(accumulate(documents, rows, for_d), rows, for_d, fixed["document_rate"])
        tables = tables | {"documents": documents, "contexts": contexts}
        if self.skipgram and stream:
            tables, _, _ = self.skipgram(tables, stream, fixed)
        return tables, loss, weights.sum()


def corpus_noise(settings: DbowSettings, weights: CorpusWeights) -> Sampler:
    """Return the whole corpus's distribution of negatives. Every process has to call this."""
    data, rows = weights.data, len(weights.data.vocabulary)
    if settings.noise == "counts":
        return _noise(settings, data.vocabulary.row_counts)

    def totals(number: int) -> Float[np.ndarray, " rows"]:
        return _bags(weights, Block.whole(number, data.shards[number].encoded)).word_totals(rows + 1)[:-1]

    own = range(processes.index(), len(data.shards), processes.count())
    return _noise(settings, summed_over_processes(sum(mapped(totals, own), np.zeros(rows))))


def dbow_objective(run: Run, name: str, settings: DocumentSettings, weights: CorpusWeights) -> lanes.Objective:
    """Return w-DBOW on the weighted corpus. A page's negatives are its own words, so a lane needs no other rows."""
    data, training, own = weights.data, settings.training, settings.dbow
    shards, vocabulary = [shard.encoded for shard in data.shards], len(data.vocabulary)
    size = sum(len(shard.tokens) for shard in shards)
    rounds = rounds_for(size, training.lanes, training.resident_tokens)
    plan = Plan.of(shards, vocabulary, settings.start.seed, rounds, whole_documents=True)
    width = _best_width(data)
    room = Room.of(plan, lambda block: _chunks(data.shards[block.shard].counted[block.documents].lengths, width)[0])

    chunks = max(training.batch_size // width, 1)
    while chunks * width > LEAST_SLOTS and room.examples < chunks * LEAST_STEPS:
        chunks //= 2
    # `shared_negatives` for every 4,096 slots, up to 16 times. With fewer, a large batch learns worse vectors.
    negatives = own.shared_negatives * min(max(round(chunks * width / 4096), 1), 16)
    skipgram = SkipGramStep(own.window) if own.dbow_words else None
    step = DbowStep(width, piece_size(chunks, width, run.devices.platform), skipgram)
    fixed: dict[str, Any] = {
        key: np.float32(getattr(own, key)) for key in ("document_rate", "context_rate", "negative", "bias")
    }
    fixed["skipgram"] = rates_of(own.word_rate, own.context_rate, own.negative, own.bias)

    def task(page: Page) -> loop.Task:
        examples = _read(weights, page, width, room)
        if own.noise == "counts":
            mass = data.vocabulary.row_counts[page.rows]
        else:
            mass = np.bincount(*examples.text, len(page.rows))
        noise = _noise(own, mass if len(mass) else np.ones(1))
        streams = Streams.of_page(shards, page, vocabulary, own.word_sample, negatives) if own.dbow_words else None

        def epoch(number: int) -> loop.Epoch:
            rng = random(page.seed, 2, number)
            order = examples.shuffled(rng, chunks)
            drawn = noise.draw(rng, len(order), negatives)
            text = streams.epoch(number, len(order), streams.slots_for(len(order))) if streams else None

            def batches(start: int, stop: int) -> Batch:
                stream = text.take(start, stop) if text else None
                return Batch(examples.take(order[start:stop]), drawn[start:stop], stream)

            return loop.Epoch(len(order), batches)

        return loop.Task(name, step, epoch, training.epochs, size, fixed=fixed | {"text": examples.text})

    def documents(page: Page) -> Tables:
        shape = rounded_up(max(room.documents, 1)), settings.start.vector_size
        return {"documents": Table.of(np.zeros(shape, np.float32))}

    return lanes.Objective(name, plan, training.epochs, size, task, MERGE, documents)


def _noise(settings: DbowSettings, mass: Float[np.ndarray, " rows"]) -> Sampler:
    """Return what negatives are drawn from. Following the weighted counts cancels what all documents have in common."""
    return Sampler(mass.astype(np.float64) ** settings.noise_power)


def _best_width(data: TrainingSet) -> int:
    """Return the width of chunk that makes the least work of the documents' bags."""
    sampled = range(0, len(data.shards), max(len(data.shards) // SAMPLED_SHARDS, 1))
    lengths = np.concatenate([data.shards[number].counted.lengths for number in sampled])
    return min(WIDTHS, key=lambda width: (-(-lengths // width)).sum() * (width + CHUNK_COST))


def _chunks(lengths: Int[np.ndarray, " bags"], width: int) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """Cut bags of these lengths into chunks, and return each chunk's length and bag."""
    counts = -(-lengths // width)
    bags = np.arange(len(lengths)).repeat(counts)
    return np.minimum(lengths[bags] - width * ranges(np.zeros_like(counts), counts), width), bags


def _bags(weights: CorpusWeights, block: Block) -> Bags:
    bags, shard = weights.bags(block.shard, block.documents), weights.data.shards[block.shard]
    release(shard.encoded.tokens, shard.counted.tokens, shard.counted.weights)
    return bags


def _read(weights: CorpusWeights, page: Page, width: int, room: Room) -> Examples:
    """Return the chunks of a page's documents. A word that has no row weighs 0."""
    vocabulary = len(weights.data.vocabulary)
    numbering = page.numbering(vocabulary)
    first_rows = offsets_of(np.array([block.documents.stop - block.documents.start for block in page.blocks], int))

    def read_block(number: int) -> Runs:
        bags = _bags(weights, page.blocks[number])
        known = bags.tokens < vocabulary
        lengths, documents = _chunks(bags.lengths, width)
        tokens = numbering.take(bags.tokens, mode="clip") * known
        return Runs(tokens, bags.weights * known, lengths, first_rows[number] + documents)

    return Examples.join(mapped(read_block, range(len(page.blocks))), room)

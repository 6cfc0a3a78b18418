"""The default objective: train the word table so that a run of words finds the rest of its passage."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxca.config.documents import DocumentSettings
from jaxca.data.corpus import Corpus, rounded_up
from jaxca.data.spool import release
from jaxca.data.threads import mapped
from jaxca.embed.fit.examples import Examples, Room, Runs, Spans, Text
from jaxca.embed.fit.training_set import TrainingSet, TrainingShard
from jaxca.embed.fit.weights import CorpusWeights
from jaxca.models.passages import passage_loss
from jaxca.runtime import processes
from jaxca.runtime.processes import summed_over_processes
from jaxca.runtime.random import random
from jaxca.train import lanes, loop
from jaxca.train.merging import Merge
from jaxca.train.plans import Block, Page, Plan, rounds_for
from jaxca.train.run import Run
from jaxca.train.sparse import Pieces, Slots, Tables, piece_size, take

GROUP_SIZE = 512
"""The passages in one softmax. A larger batch holds several such groups, so its size does not change the objective."""
LEAST_STEPS = 128
"""A batch holds more than one group only where a page still takes this many steps."""
SHORTEST_RUN = 0.15
"""A run is between this share of its passage and half of it."""
LENGTH_POWER = 1.85
"""A passage counts by this power of its length, up to `full_length`: a few words say little about each other."""
LIGHT = 0.4
"""In a corpus of several pages, a word that weighs less than this share of its passage's mean is sampled.

It is kept with a chance in proportion to its weight, and then weighs this much. That leaves the views as they were in
expectation, and saves a third of the work on long documents."""
MERGE = Merge(curvature=5.0, directions=16)
"""Without the curvature, lanes lose several points of neighbours. Without the whitening, several rounds diverge."""
FEW_TOKENS, SOME_TOKENS = 100_000, 1_200_000
"""Over all epochs. Shorter runs are compiled with less effort."""
WIDTH = 4
"""The slots in a chunk."""


class View(NamedTuple):
    """Part of a passage: `size` slots from `start` on, which skip `gap` slots after the first `before_gap`."""

    start: Int[Any, "*views"]
    size: Int[Any, "*views"]
    before_gap: Int[Any, "*views"]
    gap: Int[Any, "*views"]
    first_chunk: Int[Any, "*views"]
    """Where the view lies in its batch."""


class Batch(NamedTuple):
    """The runs of a step's passages, and then their rests."""

    views: Int[Any, "*steps views 5"]
    """The fields of `View`, side by side so that one gather reads them."""
    importance: Float[Any, "*steps passages"]
    used: Int[Any, "*steps"]
    """The chunks that the views fill."""


@dataclass(frozen=True)
class PassageStep:
    """A step on the table `words`."""

    groups: int
    chunks: int
    """The room in a batch."""
    piece: int

    def __call__(self, tables: Tables, batch: Batch, fixed: dict[str, Any]) -> tuple[Tables, Array, Array]:
        table = tables["words"]
        pieces = Pieces(slots_of(fixed["text"], batch, self.chunks), batch.used, self.piece)
        # On a CPU, XLA transposes the operands of a batched product even where the batch is one group.
        shape = (self.groups, -1) if self.groups > 1 else (-1,)

        def loss(views: Float[Array, "views dim"]) -> Array:
            runs, rests = views.reshape(2, *shape, views.shape[1])
            return passage_loss(runs, rests, batch.importance.reshape(shape), fixed["temperature"]).sum()

        value, gradients = jax.value_and_grad(loss)(pieces.pool(jnp.asarray(table.vectors), len(batch.views)))
        # Without the temperature's factor, the rate need not follow it.
        table = pieces.descend(table, gradients * fixed["temperature"], fixed["rate"])
        return {"words": table}, value, 2 * batch.importance.sum()


def draw_batches(passages: Spans, chances: Float[np.ndarray, "2 steps passages"], chunks: int, full: float) -> Batch:
    """Split each passage into a run and the rest. The two `chances` choose the run's length and its place.

    A passage's label is its length before any word was left out, and from the length `full` on it counts in full.
    """
    starts, lengths, labels = passages
    shares = SHORTEST_RUN + (0.5 - SHORTEST_RUN) * chances[0]
    runs = np.maximum((lengths * shares).astype(np.int32), lengths > 0)
    before = np.minimum(((lengths - runs + 1) * chances[1]).astype(np.int32), lengths - runs)

    def both(of_runs: np.ndarray, of_rests: np.ndarray) -> Int[np.ndarray, "steps views"]:
        return np.concatenate([of_runs, of_rests], axis=1)

    sizes = both(runs, lengths - runs)
    counts = (sizes + WIDTH - 1) // WIDTH
    ends = counts.cumsum(axis=1, dtype=np.int32)
    views = View(both(starts + before, starts), sizes, both(runs, before), both(runs, runs), ends - counts)
    # The rare passage whose rest does not fit in the batch is left out of this epoch.
    counted = (lengths >= 2) & (ends[:, lengths.shape[1] :] <= chunks)
    importance = np.minimum(labels / full, 1).astype(np.float32) ** LENGTH_POWER * counted
    return Batch(np.stack(views, axis=-1), importance, np.minimum(ends[:, -1], chunks))


def slots_of(text: Text, batch: Batch, chunks: int) -> Slots:
    """Lay out the tokens of one step's views in chunks."""
    numbers = jnp.arange(chunks, dtype=jnp.int32)
    owners = jnp.searchsorted(View(*jnp.unstack(batch.views, axis=1)).first_chunk, numbers, side="right") - 1
    view = View(*jnp.unstack(take(batch.views, owners[:, None]), axis=2))
    positions = (numbers[:, None] - view.first_chunk) * WIDTH + jnp.arange(WIDTH, dtype=jnp.int32)[None]
    places = view.start + positions + jnp.where(positions < view.before_gap, 0, view.gap)
    return Slots(*text.at(places, positions < view.size), owners)


def count_passages(data: TrainingSet, longest: int) -> tuple[int, int]:
    """Return the number of passages that take part in training, and their tokens. Every process has to call this."""
    totals = np.zeros(2, np.int64)
    for number in range(processes.index(), len(data.shards), processes.count()):
        shard = data.shards[number]
        passages, usable = _passages(shard, Block.whole(number, shard.encoded), longest)
        totals += usable.sum(), passages.lengths[usable].sum()
    count, tokens = summed_over_processes(totals).tolist()
    return count, tokens


def passage_objective(run: Run, name: str, settings: DocumentSettings, weights: CorpusWeights) -> lanes.Objective:
    """Return the passage objective on the weighted corpus."""
    data, training, own = weights.data, settings.training, settings.passages
    vocabulary, size = len(data.vocabulary), count_passages(data, training.passage)[1]
    rounds = rounds_for(size, training.lanes, training.resident_tokens)
    plan = Plan.of([shard.encoded for shard in data.shards], vocabulary, settings.start.seed, rounds)

    def lengths_of(block: Block) -> Int[np.ndarray, " passages"]:
        passages, usable = _passages(data.shards[block.shard], block, training.passage)
        return passages.lengths[usable]

    room = Room.of(plan, lengths_of)
    groups, group_size, chunks = _batch_shape(room, training.batch_size)
    step = PassageStep(groups, chunks, piece_size(chunks, WIDTH, run.devices.platform))
    fixed = {"rate": np.float32(own.passage_rate), "temperature": np.float32(own.passage_temperature)}
    seen = training.epochs * size
    effort: Any = "least" if seen < FEW_TOKENS else "some" if seen < SOME_TOKENS else "full"

    def task(page: Page) -> loop.Task:
        numbering, seed = page.numbering(vocabulary), None if plan.single else page.seed
        blocks = mapped(lambda block: _read(weights, block, training.passage, numbering, seed), page.blocks)
        examples = Examples.join(blocks, room)

        def epoch(number: int) -> loop.Epoch:
            rng = random(page.seed, 2, number)
            order = examples.shuffled(rng, groups * group_size)
            chances = rng.random((2, *order.shape), np.float32)

            def batches(start: int, stop: int) -> Batch:
                return draw_batches(examples.take(order[start:stop]), chances[:, start:stop], chunks, own.full_length)

            return loop.Epoch(len(order), batches)

        return loop.Task(name, step, epoch, training.epochs, size, fixed=fixed | {"text": examples.text}, effort=effort)

    return lanes.Objective(name, plan, training.epochs, size, task, MERGE)


def _passages(shard: TrainingShard, block: Block, longest: int) -> tuple[Corpus, Bool[np.ndarray, " passages"]]:
    """Return a block's passages, and which of them can be split and belong to no copy."""
    passages, documents = block.of(shard.encoded).passages(longest)
    return passages, shard.originals[block.documents][documents] & (passages.lengths >= 2)


def _read(
    weights: CorpusWeights, block: Block, longest: int, numbering: Int[np.ndarray, " vocabulary+1"], seed: int | None
) -> Runs:
    """Return a block's usable passages, without the words that have no row. With a `seed`, light words are sampled."""
    shard = weights.data.shards[block.shard]
    passages, usable = _passages(shard, block, longest)
    lengths, psi = passages.lengths, weights.at(block.shard, block.places)
    wanted = usable.repeat(lengths) & (passages.tokens < len(numbering) - 1)
    if seed is not None:
        least = (LIGHT * passages.sums(psi) / lengths).astype(np.float32).repeat(lengths)
        draws = random(seed, 8, block.shard, block.places.start).random(len(psi), np.float32)
        wanted &= psi > least * draws
        psi = np.maximum(psi, least)
    kept = np.flatnonzero(wanted)
    tokens = numbering.take(passages.tokens.take(kept))
    release(shard.encoded.tokens, shard.repeats)
    return Runs(tokens, psi.take(kept), np.diff(kept.searchsorted(passages.offsets))[usable], lengths[usable])


def _batch_shape(room: Room, batch_size: int) -> tuple[int, int, int]:
    """Return the groups in a batch of at most `batch_size` slots, the passages in a group, and the chunks needed."""
    if not room.examples:
        return 1, 2, 2
    mean, deviation = room.mean + WIDTH - 1, room.deviation + 2  # each view ends in a partly filled chunk
    size = int(np.clip(batch_size // mean, 2, GROUP_SIZE))
    groups = int(max(min(batch_size // (mean * size), room.examples // (size * LEAST_STEPS)), 1))
    if groups == 1:  # steps of equal size, rather than a small last one
        steps = math.ceil(room.examples / size)
        size = min(rounded_up(math.ceil(room.examples / steps)), size)
    slots = groups * size * mean + 4 * deviation * math.sqrt(groups * size)
    return groups, size, rounded_up(math.ceil(slots / WIDTH))

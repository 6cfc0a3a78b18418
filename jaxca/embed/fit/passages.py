"""The default objective: train the word table so that a run of words finds the rest of its passage."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxca.config.documents import DocumentSettings
from jaxca.data.corpus import Corpus, rounded_up
from jaxca.data.spool import release
from jaxca.data.threads import mapped
from jaxca.embed.fit.examples import Draw, Examples, Room, Runs
from jaxca.embed.fit.training_set import TrainingSet, TrainingShard
from jaxca.embed.fit.weights import CorpusWeights
from jaxca.models.draws import chunked, uniform
from jaxca.models.passages import passage_loss
from jaxca.runtime import processes
from jaxca.runtime.random import random
from jaxca.train import lanes, loop
from jaxca.train.plans import Block, Page, Plan, rounds_for
from jaxca.train.run import Run
from jaxca.train.sparse import Pieces, Slots, Tables, piece_size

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
CURVATURE = 2.0
"""Of the merge. Without it, 8 lanes lose 2 points of neighbours on the shared sets mixed; 6 is no better."""
FEW_TOKENS, SOME_TOKENS = 100_000, 1_200_000
"""Over all epochs. Shorter runs are compiled with less effort."""
WIDTH = 4
"""The slots in a chunk."""


@dataclass(frozen=True)
class PassageStep:
    """A step on the table `words`. An example is a passage, and its label is its length before words were left out."""

    groups: int
    group_size: int
    chunks: int
    """The room in a batch. The rare passage that does not fit is left out of this epoch."""
    piece: int

    def __call__(self, tables: Tables, draw: Draw, fixed: dict[str, Any]) -> tuple[Tables, Array, Array]:
        table, passages = tables["words"], self.groups * self.group_size
        slots, used, lengths = draw_views(fixed["examples"], draw, passages, self.chunks)
        weights = jnp.minimum(lengths / fixed["full_length"], 1) ** LENGTH_POWER

        def group_loss(views: Float[Array, "passages 2 dim"], weights: Float[Array, " passages"]) -> Array:
            return passage_loss(views[:, 0], views[:, 1], weights, fixed["temperature"]).sum()

        def loss(views: Float[Array, "views dim"]) -> Array:
            shape = self.groups, self.group_size
            return jax.vmap(group_loss)(views.reshape(*shape, 2, -1), weights.reshape(shape)).sum()

        pieces = Pieces(slots, used, self.piece)
        value, gradients = jax.value_and_grad(loss)(pieces.pool(jnp.asarray(table.vectors), 2 * passages))
        # Without the temperature's factor, the rate need not follow it.
        table = pieces.descend(table, gradients * fixed["temperature"], fixed["rate"])
        return {"words": table}, value, 2 * weights.sum()


def draw_views(examples: Examples, draw: Draw, passages: int, chunks: int) -> tuple[Slots, Array, Int[Array, " n"]]:
    """Split each of a step's passages into a random run and the rest, which are texts `2i` and `2i + 1`.

    Returns the slots, the number of chunks in use, and the passages' full lengths, 0 for those left out.
    """
    starts, lengths, full_lengths = examples.batch(draw, passages)
    size, offset = uniform(jnp.arange(2 * passages).reshape(2, -1), draw.step_key)
    runs = jnp.maximum((lengths * (SHORTEST_RUN + (0.5 - SHORTEST_RUN) * size)).astype(jnp.int32), lengths > 0)
    firsts = ((lengths - runs + 1) * offset).astype(jnp.int32)
    sizes = jnp.stack([runs, lengths - runs], 1).ravel()

    texts, positions, ends = chunked(sizes, chunks, WIDTH)
    start, first, run = (x[texts >> 1, None] for x in (starts, firsts, runs))
    is_rest = texts[:, None] & 1
    places = start + positions + jnp.where(is_rest, jnp.where(positions < first, 0, run), first)
    tokens, weights = examples.slots(places, positions < sizes[texts, None])
    counted = (lengths >= 2) & (ends[1::2] <= chunks)
    return Slots(tokens, weights, texts), jnp.minimum(ends[-1], chunks), jnp.where(counted, full_lengths, 0)


def count_passages(data: TrainingSet, longest: int) -> tuple[int, int]:
    """Return the number of passages that take part in training, and their tokens. Every process has to call this."""
    totals = np.zeros(2, np.int64)
    for number in range(processes.index(), len(data.shards), processes.count()):
        shard = data.shards[number]
        passages, usable = _passages(shard, Block.whole(number, shard.encoded), longest)
        totals += usable.sum(), passages.lengths[usable].sum()
    count, tokens = loop.summed_over_processes(totals).tolist()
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
    step = PassageStep(groups, group_size, chunks, piece_size(chunks, WIDTH, run.devices.platform))
    numbers = {"rate": own.passage_rate, "temperature": own.passage_temperature, "full_length": own.full_length}
    fixed = {key: np.float32(value) for key, value in numbers.items()}
    seen = training.epochs * size
    effort: Any = "least" if seen < FEW_TOKENS else "some" if seen < SOME_TOKENS else "full"

    def task(page: Page) -> loop.Task:
        numbering, seed = page.numbering(vocabulary), None if plan.single else page.seed
        blocks = mapped(lambda block: _read(weights, block, training.passage, numbering, seed), page.blocks)
        examples = Examples.join(blocks, room)
        return loop.Task(
            name,
            step,
            lambda number: examples.epoch(page.seed, number, groups * group_size),
            training.epochs,
            size,
            fixed=fixed | {"examples": examples},
            steps_per_call=32 * run.devices.batch_factor,
            effort=effort,
        )

    return lanes.Objective(name, plan, training.epochs, size, task, CURVATURE)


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

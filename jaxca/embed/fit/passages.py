"""The default objective: train the word table so that a run of words finds the rest of its passage."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Float32, Int

from jaxca.config.documents import DocumentSettings
from jaxca.data.corpus import rounded_up
from jaxca.embed.fit.pages import Draw, Page, Pages, Places
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.models.draws import chunked, uniform
from jaxca.models.passages import passage_loss
from jaxca.runtime.devices import AXIS
from jaxca.runtime.mesh import ROWS, WHOLE
from jaxca.train import loop
from jaxca.train.run import Run
from jaxca.train.sparse import Share, Slots, Table, pieces_for

RIVALS = 512
"""The passages in one softmax. A larger batch holds several such groups, so its size does not change the objective."""
LEAST_STEPS = 128
"""A batch holds more than one group only where an epoch still has this many steps."""
SHORTEST_RUN = 0.15
"""A run is between this share of its passage and half of it."""
LENGTH_POWER = 1.85
"""A passage counts by this power of its length, up to `full_length`: a few words say little about each other."""
FEW_TOKENS, SOME_TOKENS = 100_000, 1_200_000
"""Over all epochs. Shorter runs are compiled with less effort."""
WIDTH = 4


@dataclass(frozen=True)
class PassageStep:
    mesh: Mesh
    groups: int
    rivals: int
    chunks: int
    """The room in a batch. The rare passage that does not fit is left out of this epoch."""
    pieces: int

    def __call__(self, table: Table, draw: Draw, fixed: dict[str, Any]) -> tuple[Table, Array, Array]:
        specs: Any = {"in_specs": (ROWS, WHOLE, WHOLE), "out_specs": (ROWS, WHOLE, WHOLE)}
        return jax.shard_map(self._on_device, mesh=self.mesh, check_vma=False, **specs)(table, draw, fixed)

    def _on_device(self, table: Table, draw: Draw, fixed: dict[str, Any]) -> tuple[Table, Array, Array]:
        """Each device pools the words that it holds, and then takes the softmax for its share of the passages."""
        slots, used, lengths = draw_views(fixed["page"], draw, self.rivals * self.groups, self.chunks, fixed["rows"])
        share, own = Share.of(slots, used, len(table.vectors), self.pieces), -(-self.rivals // self.mesh.size)
        shape = own * self.mesh.size, self.groups
        weights = jnp.minimum(lengths / fixed["full_length"], 1) ** LENGTH_POWER
        weights = jnp.pad(weights, (0, math.prod(shape) - len(weights))).reshape(shape)
        own_weights = jax.lax.dynamic_slice_in_dim(weights, jax.lax.axis_index(AXIS) * own, own)

        def loss(views: Float[Array, "own groups 2 dim"]) -> Array:
            def of_group(views: Array, weights: Array) -> Array:
                return passage_loss(views[:, 0], views[:, 1], weights, fixed["temperature"], AXIS).sum()

            return jax.vmap(of_group, 1)(views, own_weights).sum()

        parts = share.pool(jnp.asarray(table.vectors), 2 * math.prod(shape)).reshape(*shape, 2, -1)
        value, gradients = jax.value_and_grad(loss)(jax.lax.psum_scatter(parts, AXIS, tiled=True))
        # Without the temperature's factor, the rate need not follow it.
        gradients = jax.lax.all_gather(gradients * fixed["temperature"], AXIS, tiled=True)
        table = share.descend(table, gradients.reshape(-1, gradients.shape[-1]), fixed["rate"])
        return table, jax.lax.psum(value, AXIS), 2 * weights.sum()


def draw_views(page: Page, draw: Draw, passages: int, chunks: int, rows: Array) -> tuple[Slots, Array, Int[Array, "n"]]:
    """Split each of a step's passages into a random run and the rest, which are texts `2i` and `2i + 1`.

    Returns the slots, the number of chunks in use, and the passages' lengths, 0 for those left out.
    """
    starts, lengths, _ = page.batch(draw, passages)
    size, offset = uniform(jnp.arange(2 * passages).reshape(2, -1), draw.step_key)
    runs = jnp.maximum((lengths * (SHORTEST_RUN + (0.5 - SHORTEST_RUN) * size)).astype(jnp.int32), lengths > 0)
    firsts = ((lengths - runs + 1) * offset).astype(jnp.int32)
    sizes = jnp.stack([runs, lengths - runs], 1).ravel()
    texts, positions, ends = chunked(sizes, chunks, WIDTH)
    start, first, run = (x[texts >> 1, None] for x in (starts, firsts, runs))
    places = start + positions + jnp.where(texts[:, None] & 1, jnp.where(positions < first, 0, run), first)
    tokens, weights = page.slots(places, positions < sizes[texts, None], rows)
    return Slots(tokens, weights, texts), jnp.minimum(ends[-1], chunks), jnp.where(ends[1::2] <= chunks, lengths, 0)


def passages_of(data: TrainingSet, longest: int) -> tuple[Int[np.ndarray, " passages"], ...]:
    """Return the starts, lengths and documents of the passages that can be split, leaving out those of copies."""
    passages, documents = data.encoded.passages(longest)
    kept = data.originals[documents] & (passages.lengths >= 2)
    return passages.offsets[:-1][kept], passages.lengths[kept], documents[kept]


def passage_task(
    run: Run,
    name: str,
    settings: DocumentSettings,
    data: TrainingSet,
    psi: Callable[[Places], Float32[np.ndarray, "n"]],
) -> loop.Task:
    training, own = settings.training, settings.passages
    starts, lengths, documents = passages_of(data, training.passage)
    groups, rivals, slots = _batch_shape(lengths, training.batch_size)
    examples, seed = groups * rivals, settings.start.seed
    pages = Pages(data.encoded.tokens, psi, starts, lengths, documents, examples, training.resident_tokens, seed)
    step = PassageStep(run.devices.mesh, groups, rivals, slots // WIDTH, pieces_for(slots, run.devices.platform))
    numbers = {"rate": own.passage_rate, "temperature": own.passage_temperature, "full_length": own.full_length}
    fixed = {key: np.float32(value) for key, value in numbers.items()} | {"rows": np.int32(len(data.vocabulary))}
    size, per_call = int(lengths.sum()), 32 * run.devices.batch_factor
    seen = training.epochs * size
    effort: Any = "least" if seen < FEW_TOKENS else "some" if seen < SOME_TOKENS else "full"
    return loop.Task(
        name, step, pages.epoch, training.epochs, size, "tokens", fixed | pages.resident(), per_call, effort=effort
    )


def _batch_shape(lengths: Int[np.ndarray, " passages"], batch_size: int) -> tuple[int, int, int]:
    """Return the groups in a batch of at most `batch_size` slots, the passages in a group, and the slots needed."""
    if not len(lengths):
        return 1, 2, 2 * WIDTH
    mean, deviation = lengths.mean() + WIDTH - 1, lengths.std() + 2  # each view ends in a partly filled chunk
    rivals = int(np.clip(batch_size // mean, 2, RIVALS))
    groups = int(max(min(batch_size // (mean * rivals), len(lengths) // (rivals * LEAST_STEPS)), 1))
    if groups == 1:  # steps of equal size, rather than a small last one
        rivals = min(rounded_up(math.ceil(len(lengths) / math.ceil(len(lengths) / rivals))), rivals)
    slots = groups * rivals * mean + 4 * deviation * math.sqrt(groups * rivals)
    return groups, rivals, WIDTH * rounded_up(math.ceil(slots / WIDTH))

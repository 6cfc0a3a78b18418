"""The paper's objective: w-DBOW, alone or jointly with skip-gram."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int

from jaxca.config.documents import DbowSettings, DocumentSettings
from jaxca.data.bags import Bags
from jaxca.data.corpus import bucket, ranges
from jaxca.data.sampling import Sampler
from jaxca.embed.fit.pages import Draw, Pages
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.models.dbow import attraction, repulsion
from jaxca.models.draws import uniform
from jaxca.runtime.devices import AXIS
from jaxca.runtime.mesh import ROWS, WHOLE
from jaxca.train import loop
from jaxca.train.run import Run
from jaxca.train.skipgram import SkipGramStep, Stream, Streams, rates_of
from jaxca.train.sparse import Share, Slots, Table, accumulate, add_rows, gather_rows, move, pieces_for, take

LEAST_STEPS = 32
"""Batches shrink, down to a floor, until an epoch has this many: a small corpus needs its share of updates."""
_WIDTHS = (8, 12, 16, 24, 32, 64)
_CHUNK_COST = 6
"""What a chunk's row and negatives cost, in slots."""


class Tables(NamedTuple):
    documents: Table
    contexts: Table
    words: Table | None


@dataclass(frozen=True)
class DbowStep:
    """An example is a chunk of one document's bag of words."""

    mesh: Mesh
    chunks: int
    width: int
    negatives: int
    pieces: int
    skipgram: SkipGramStep | None = None

    def __call__(self, tables: Tables, batch: tuple[Draw, Stream | None], fixed: Any) -> tuple[Tables, Array, Array]:
        (draw, stream), words = batch, tables.words
        specs: Any = {"in_specs": (ROWS, ROWS, WHOLE, WHOLE), "out_specs": (ROWS, ROWS, WHOLE, WHOLE)}
        step = jax.shard_map(self._on_device, mesh=self.mesh, check_vma=False, **specs)
        documents, contexts, loss, weight = step(tables.documents, tables.contexts, draw, fixed)
        if self.skipgram and words and stream:
            (words, contexts), _, _ = self.skipgram((words, contexts), stream, fixed)
        return Tables(documents, contexts, words), loss, weight

    def _on_device(self, documents: Table, contexts: Table, draw: Draw, fixed: Any) -> tuple[Any, ...]:
        """Each device takes the attraction of the words that it holds, and the repulsion of its share of the chunks."""
        page, devices, columns = fixed["page"], self.mesh.size, jnp.arange(self.width, dtype=jnp.int32)[None]
        starts, lengths, rows = page.batch(draw, self.chunks)
        tokens, weights = page.slots(starts[:, None] + columns, columns < lengths[:, None], fixed["rows"])
        negatives, texts = draw_negatives(fixed["noise"], self.negatives, draw.step_key), jnp.arange(self.chunks)
        words = Share.of(Slots(tokens, weights, texts), self.chunks, len(contexts.vectors), self.pieces)
        chunks = Share.of(
            Slots(rows[:, None], (lengths > 0).astype(jnp.float32)[:, None], texts),
            self.chunks,
            len(documents.vectors),
            1,
        )
        own = -(-self.chunks // devices)
        d = jax.lax.psum(chunks.pool(jnp.asarray(documents.vectors), own * devices), AXIS)
        noise = jax.lax.psum(gather_rows(contexts, negatives), AXIS)

        pulled, slopes, for_d = _attract(words, jnp.asarray(contexts.vectors), d, fixed["bias"])
        first, masses = jax.lax.axis_index(AXIS) * own, jnp.pad(weights.sum(1), (0, own * devices - self.chunks))
        own_d, own_masses = (jax.lax.dynamic_slice_in_dim(x, first, own) for x in (d, masses))

        def repel(d: Array, noise: Array) -> Array:
            return fixed["negative"] * own_masses @ repulsion(d, noise, fixed["bias"])

        pushed, (for_own_d, for_noise) = jax.value_and_grad(repel, (0, 1))(own_d, noise)
        for_d = jax.lax.all_gather(jax.lax.psum_scatter(for_d, AXIS, tiled=True) + for_own_d, AXIS, tiled=True)
        loss, for_noise = jax.lax.psum((pulled + pushed, for_noise), AXIS)
        # The barrier keeps every read of the table before its first write, so that XLA needs no copy of it.
        contexts, slopes, for_noise = jax.lax.optimization_barrier((contexts, slopes, for_noise))
        words, rate = words._replace(slots=words.slots._replace(weights=slopes)), fixed["context_rate"]
        contexts = move(words.descend(accumulate(contexts, negatives, for_noise), d, rate), negatives, for_noise, rate)
        return chunks.descend(documents, for_d, fixed["document_rate"]), contexts, loss, weights.sum()


def _attract(
    words: Share, contexts: Float[Array, "rows dim"], d: Float[Array, "chunks dim"], bias: Array
) -> tuple[Float[Array, ""], Float[Array, "slots width"], Float[Array, "chunks dim"]]:
    """Return the attraction of a share of the words, its slope at each one's logit, and its gradient for `d`."""

    def step(state: tuple[Array, Array, Array], piece: Slots, start: Array) -> tuple[Array, Array, Array]:
        c = take(contexts, piece.rows)
        logits = jnp.einsum("cwd,cd->cw", c, take(d, piece.texts)) + bias
        loss, slopes = jax.value_and_grad(lambda logits: attraction(logits, piece.weights).sum())(logits)
        for_d = add_rows(state[2], piece.texts, jnp.einsum("cw,cwd->cd", slopes, c))
        return state[0] + loss, jax.lax.dynamic_update_slice_in_dim(state[1], slopes, start, 0), for_d

    return words.fold(step, (jnp.zeros((), d.dtype), jnp.zeros_like(words.slots.weights), jnp.zeros_like(d)))


def draw_negatives(quantiles: Int[Array, " quantiles"], count: int, key: Any) -> Int[Array, " count"]:
    """Draw one word from each of `count` equally likely strata of the noise."""
    strata = jnp.arange(count, dtype=jnp.int32)
    places = (strata + uniform(strata, key)) * (len(quantiles) / count)
    return quantiles.take(places.astype(jnp.int32), mode="clip")


def noise_for(settings: DbowSettings, data: TrainingSet, bags: Bags) -> Sampler:
    """Return what negatives are drawn from. Following the weighted counts cancels what all documents have in common."""
    mass = data.vocabulary.row_counts if settings.noise == "counts" else bags.word_totals(len(data.vocabulary) + 1)[:-1]
    return Sampler(mass.astype(np.float64) ** settings.noise_power)


def dbow_task(
    run: Run, name: str, settings: DocumentSettings, data: TrainingSet, bags: Bags, noise: Sampler
) -> loop.Task:
    training, own, seed, mesh = settings.training, settings.dbow, settings.start.seed, run.devices.mesh
    lengths, rows = bags.lengths, len(data.vocabulary)
    width = min(_WIDTHS, key=lambda width: (-(-lengths // width)).sum() * (width + _CHUNK_COST))
    counts = -(-lengths // width)
    documents, within = np.arange(len(bags)).repeat(counts), width * ranges(np.zeros_like(counts), counts)
    size = max(training.batch_size // width, 1)
    while size * width > 1024 and len(documents) < size * LEAST_STEPS:
        size //= 2
    examples = bags.offsets[documents] + within, np.minimum(lengths[documents] - within, width), documents
    pages = Pages(bags.tokens, bags.weights.__getitem__, *examples, size, training.resident_tokens, seed)
    # `shared_negatives` for every 4,096 slots, up to 16 times. With fewer, a large batch learns worse vectors.
    shared = own.shared_negatives * min(max(round(size * width / 4096), 1), 16)
    streams = (
        Streams(data.encoded, rows, seed=seed, sample=own.word_sample, negatives=shared) if own.dbow_words else None
    )

    def epoch(number: int) -> loop.Epoch:
        draws, text = (
            pages.epoch(number),
            streams and streams.epoch(number, pages.steps, streams.slots_for(pages.steps)),
        )
        return draws._replace(take=lambda start, stop: (draws.take(start, stop), text and text.take(start, stop)))

    skipgram = SkipGramStep(mesh, own.window) if own.dbow_words else None
    step = DbowStep(mesh, size, width, shared, pieces_for(size * width, run.devices.platform), skipgram)
    fixed: dict[str, Any] = {
        n: np.float32(getattr(own, n)) for n in ("document_rate", "context_rate", "negative", "bias")
    }
    fixed |= {"skipgram": rates_of(own.word_rate, own.context_rate, own.negative, own.bias), "rows": np.int32(rows)}
    fixed |= {"noise": noise.quantiles(min(bucket(32 * rows, 1 << 14), 1 << 22))} | pages.resident()
    per_call = 32 * run.devices.batch_factor
    return loop.Task(name, step, epoch, training.epochs, len(data.encoded.tokens), "tokens", fixed, per_call)

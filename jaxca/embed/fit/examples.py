"""A page of the corpus on a device, from which compiled steps draw their own batches."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from jaxca.data.corpus import offsets_of, padded, rounded_up
from jaxca.data.threads import mapped
from jaxca.models.draws import shuffled
from jaxca.runtime import processes
from jaxca.runtime.random import random
from jaxca.train.loop import Epoch
from jaxca.train.plans import Block, Page, Plan


class Draw(NamedTuple):
    """All that the host tells a step."""

    number: Int[Array | np.ndarray, "*steps"]
    order_key: UInt32[Array | np.ndarray, "*steps"]
    """Shuffles the page."""
    step_key: UInt32[Array | np.ndarray, "*steps"]


class Room(NamedTuple):
    """The largest figures of any page. All pages are padded to them, and so share one compiled program."""

    examples: int
    slots: int
    documents: int
    mean: float
    """Of the lengths of a page's examples."""
    deviation: float

    @classmethod
    def of(cls, plan: Plan, lengths_of: Callable[[Block], Int[np.ndarray, " examples"]]) -> "Room":
        """Measure the pages of all processes, given the lengths of a block's examples."""

        def measure(page: Page) -> list[float]:
            lengths = np.concatenate([np.zeros(0, int), *map(lengths_of, page.blocks)])
            if not len(lengths):
                return [0] * len(cls._fields)
            documents = sum(block.documents.stop - block.documents.start for block in page.blocks)
            return [len(lengths), lengths.sum(), documents, lengths.mean(), lengths.std()]

        own = np.array(list(mapped(measure, plan.pages.values())), float).reshape(-1, len(cls._fields))
        everyones = np.concatenate([figures for (figures,) in processes.exchange(own)])
        examples, slots, documents, mean, deviation = everyones.max(0).tolist()
        return cls(int(examples), int(slots), int(documents), mean, deviation)


class Runs(NamedTuple):
    """The examples of one block, on the host: runs of weighted tokens, end to end."""

    tokens: Int[np.ndarray, " slots"]
    weights: Float[np.ndarray, " slots"]
    lengths: Int[np.ndarray, " examples"]
    labels: Int[np.ndarray, " examples"]


class Examples(NamedTuple):
    """The examples of a page. Tokens are the lane's own rows."""

    tokens: Int[Any, " slots"]
    weights: Float[Any, " slots"]
    starts: Int[Any, " examples"]
    lengths: Int[Any, " examples"]
    labels: Int[Any, " examples"]
    """A number that the objective keeps with each example."""
    size: Int[Any, ""]
    """The number of examples, and at least 1. The rest is padding."""

    @classmethod
    def join(cls, blocks: Iterable[Runs], room: Room) -> "Examples":
        """Put blocks end to end, padded to one of a few sizes so that like corpora share compiled programs."""
        slots, examples = rounded_up(max(room.slots, 1)), rounded_up(max(room.examples, 1))
        tokens, weights = np.zeros(slots, np.int32), np.zeros(slots, np.float32)
        filled, lengths, labels = 0, list[np.ndarray](), list[np.ndarray]()
        for block in blocks:
            places = slice(filled, filled + len(block.tokens))
            tokens[places], weights[places] = block.tokens, block.weights
            filled = places.stop
            lengths.append(block.lengths)
            labels.append(block.labels)
        all_lengths = _column(lengths, examples)
        starts = offsets_of(all_lengths)[:-1].astype(np.int32)
        size = np.int32(max(sum(map(len, lengths)), 1))
        return cls(tokens, weights, starts, all_lengths, _column(labels, examples), size)

    def epoch(self, seed: int, number: int, batch: int) -> Epoch:
        """Return the draws that take each example once, `batch` of them in a step."""
        steps = math.ceil(int(self.size) / batch)
        keys = random(seed, 2, number).integers(2**32, size=steps + 1, dtype=np.uint32)
        draws = Draw(np.arange(steps, dtype=np.int32), np.full(steps, keys[-1]), keys[:-1])
        return Epoch(steps, lambda start, stop: Draw(*(column[start:stop] for column in draws)))

    def batch(self, draw: Draw, size: int) -> tuple[Int[Array, " size"], Int[Array, " size"], Int[Array, " size"]]:
        """Return the starts, lengths and labels of a step's examples. Past the page's end they have length 0."""
        places = draw.number * size + jnp.arange(size, dtype=jnp.int32)
        chosen = shuffled(places, self.size, jnp.asarray(draw.order_key))
        return self.starts[chosen], jnp.where(places < self.size, self.lengths[chosen], 0), self.labels[chosen]

    def slots(self, places: Int[Array, "*n"], real: Array) -> tuple[Int[Array, "*n"], Float[Array, "*n"]]:
        """Return the tokens and weights at these places. What is not `real` weighs 0."""
        return self.tokens.take(places, mode="clip"), jnp.where(real, self.weights.take(places, mode="clip"), 0)


def _column(parts: Sequence[np.ndarray], size: int) -> Int[np.ndarray, " size"]:
    return padded(np.concatenate([np.zeros(0, np.int32), *parts], dtype=np.int32), size)

"""A corpus on the devices, from which compiled steps draw their own batches. One that is too large streams in pages."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, Int, UInt32

from jaxca.data.corpus import offsets_of, padded, ranges, rounded_up
from jaxca.data.spool import release
from jaxca.models.draws import shuffled
from jaxca.runtime.random import random
from jaxca.train.loop import Epoch

Places = slice | Int[np.ndarray, " n"]


class Draw(NamedTuple):
    """All that the host tells a step."""

    number: Int[Array | np.ndarray, "*steps"]
    """Within its page."""
    order_key: UInt32[Array | np.ndarray, "*steps"]
    """Shuffles the page."""
    step_key: UInt32[Array | np.ndarray, "*steps"]


class Page(NamedTuple):
    """Weighted tokens, and the examples that are runs of them."""

    tokens: Int[Any, " slots"]
    weights: Float[Any, " slots"]
    starts: Int[Any, " examples"]
    lengths: Int[Any, " examples"]
    documents: Int[Any, " examples"]
    count: Int[Any, ""]
    """Of the examples; the rest is padding."""

    def batch(self, draw: Draw, size: int) -> tuple[Int[Array, " size"], Int[Array, " size"], Int[Array, " size"]]:
        """Return the starts, lengths and documents of a step's examples. Past the page's end they have length 0."""
        places = draw.number * size + jnp.arange(size, dtype=jnp.int32)
        chosen = shuffled(places, self.count, jnp.asarray(draw.order_key))
        return self.starts[chosen], jnp.where(places < self.count, self.lengths[chosen], 0), self.documents[chosen]

    def slots(self, places: Int[Array, "*n"], real: Array, rows: Array) -> tuple[Int[Array, "*n"], Float[Array, "*n"]]:
        """Return the tokens and weights at these places. Padding, and words that have no row, weigh 0."""
        tokens, weights = self.tokens.take(places, mode="clip"), self.weights.take(places, mode="clip")
        return jnp.minimum(tokens, rows - 1), jnp.where(real & (tokens < rows), weights, 0)


@dataclass(frozen=True)
class Pages:
    tokens: Int[np.ndarray, " occurrences"]
    weights_at: Callable[[Places], Float32[np.ndarray, " n"]]
    starts: Int[np.ndarray, " examples"]
    lengths: Int[np.ndarray, " examples"]
    documents: Int[np.ndarray, " examples"]
    batch: int
    """Examples in a step."""
    most_tokens: int
    """In a page, give or take the chance of the draw."""
    seed: int

    @cached_property
    def page_steps(self) -> int:
        steps, pages = math.ceil(len(self.starts) / self.batch), math.ceil(self.lengths.sum() / self.most_tokens)
        return max(math.ceil(steps / max(pages, 1)), 1)

    @property
    def steps(self) -> int:
        return max(math.ceil(len(self.starts) / self.batch), 1)

    def resident(self) -> dict[str, Page]:
        """Return the part of `Task.fixed` that holds the whole corpus, if it is one page."""
        if self.steps > self.page_steps:
            return {}
        if len(self.tokens) > self.most_tokens:  # most of it is copies, which are no examples
            return {"page": self._gathered(np.arange(len(self.starts)), int(self.lengths.sum()))}
        examples = self.starts, self.lengths, self.documents
        return {"page": _page(self.tokens, self.weights_at(slice(None)), *examples, len(self.tokens), len(self.starts))}

    def epoch(self, number: int) -> Epoch:
        """Deal the examples to the pages at random, so that a sorted corpus is mixed as well as a shuffled one."""
        rng, size = random(self.seed, 2, number), self.page_steps * self.batch
        keys, steps = rng.integers(2**32, size=self.steps + 1, dtype=np.uint32), np.arange(self.steps, dtype=np.int32)
        draws = Draw(steps % self.page_steps, np.full(self.steps, keys[-1]), keys[:-1])

        def take(start: int, stop: int) -> Draw:
            return Draw(*(x[start:stop] for x in draws))

        if self.steps <= self.page_steps:
            return Epoch(self.steps, take)
        order = rng.permutation(len(self.starts))
        room = rounded_up(int(np.add.reduceat(self.lengths[order], np.arange(0, len(order), size)).max()))
        return Epoch(
            self.steps, take, lambda n: self._gathered(np.sort(order[n * size :][:size]), room), self.page_steps
        )

    def _gathered(self, examples: Int[np.ndarray, " n"], room: int) -> Page:
        starts, lengths = self.starts[examples], self.lengths[examples]
        offsets, tokens, weights = offsets_of(lengths), np.zeros(room, np.int32), np.zeros(room, np.float32)
        for first in range(0, len(examples), 1 << 15):
            places = ranges(starts[first : first + (1 << 15)], lengths[first : first + (1 << 15)])
            here = slice(offsets[first], offsets[first] + len(places))
            tokens[here], weights[here] = self.tokens[places], self.weights_at(places)
            release(self.tokens)
        return _page(
            tokens, weights, offsets[:-1], lengths, self.documents[examples], room, self.page_steps * self.batch
        )


def _page(tokens: np.ndarray, weights: np.ndarray, *rest: Any) -> Page:
    """Pad a small page to one of a few sizes, so that like corpora share compiled programs."""
    *examples, slots, room = rest
    slots, room = (rounded_up(max(size, 1)) if size < 1 << 20 else size for size in (slots, room))
    columns = (padded(column.astype(np.int32), room) for column in examples)
    return Page(padded(tokens, slots), padded(weights, slots), *columns, np.int32(max(len(examples[0]), 1)))  # type: ignore[call-arg]

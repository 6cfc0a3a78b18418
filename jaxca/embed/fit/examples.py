"""A page's examples. Its tokens stay on the device, and the host only tells each step where its examples lie."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxca.data.corpus import offsets_of, padded, rounded_up
from jaxca.data.threads import mapped
from jaxca.runtime import processes
from jaxca.train.plans import Block, Page, Plan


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


class Text(NamedTuple):
    """The weighted tokens of a page, which are the lane's own rows."""

    tokens: Int[Any, " slots"]
    weights: Float[Any, " slots"]

    def at(self, places: Int[Array, "*n"], real: Array) -> tuple[Int[Array, "*n"], Float[Array, "*n"]]:
        """Return the tokens and weights at these places. What is not `real` weighs 0."""
        return self.tokens.take(places, mode="clip"), jnp.where(real, self.weights.take(places, mode="clip"), 0)


class Spans(NamedTuple):
    """Examples as runs of a page's text. One of length 0 is padding."""

    starts: Int[Any, "*examples"]
    lengths: Int[Any, "*examples"]
    labels: Int[Any, "*examples"]
    """A number that the objective keeps with each example."""


class Examples(NamedTuple):
    """A page's text and its examples."""

    text: Text
    spans: Int[np.ndarray, "examples+1 3"]
    """The fields of `Spans`, side by side so that one read finds them. The last row is padding."""

    @classmethod
    def join(cls, blocks: Iterable[Runs], room: Room) -> "Examples":
        """Put blocks end to end. The text is padded to one of a few sizes, so that like corpora share programs."""
        slots = rounded_up(max(room.slots, 1))
        text = Text(np.zeros(slots, np.int32), np.zeros(slots, np.float32))
        filled, spans = 0, []
        for block in blocks:
            places = slice(filled, filled + len(block.tokens))
            text.tokens[places], text.weights[places] = block.tokens, block.weights
            spans.append(np.stack([filled + offsets_of(block.lengths)[:-1], block.lengths, block.labels], axis=1))
            filled = places.stop
        return cls(text, np.concatenate([*spans, np.zeros((1, 3), np.int32)], dtype=np.int32))

    def shuffled(self, rng: np.random.Generator, batch: int) -> Int[np.ndarray, "steps batch"]:
        """Deal the examples to at least one step in a random order, and fill the last step with padding."""
        count = len(self.spans) - 1
        steps = max(math.ceil(count / batch), 1)
        return padded(rng.permutation(count), steps * batch, count).reshape(steps, batch)

    def take(self, chosen: Int[np.ndarray, "steps batch"]) -> Spans:
        """Return these examples."""
        return Spans(*np.moveaxis(self.spans.take(chosen, axis=0), -1, 0))

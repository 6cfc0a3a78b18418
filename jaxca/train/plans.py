"""Dividing a corpus among lanes. The division follows from the corpus and the settings, never from the hardware.

A *lane* trains a copy of the rows that it uses. In a *round*, each lane trains on one *page* of the corpus, and then
the lanes merge. A page is made of *blocks*, which are runs of a shard's tokens from all over the corpus.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Int32, Int64

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.spool import release
from jaxca.data.threads import mapped
from jaxca.runtime import processes
from jaxca.runtime.random import random

PAGE_TOKENS = 1 << 21
"""The least in a page, unless lanes are asked for. Merging a page's rows then costs a tenth of training them."""
FEW_LANES, MOST_LANES = 8, 64
"""A growing corpus gets more lanes up to the first number, and beyond it only while it keeps its `ROUNDS`."""
ROUNDS = 4
"""The most in an epoch, unless pages would pass their limit. Larger pages spend less of their time on merging."""
WARM_UP_LANES, WARM_UP_TOKENS, LARGEST_WARM_UP = 2, 1 << 20, 1 / 8
"""A short first round has few lanes. The first steps move every word far, and many lanes would each repeat them."""
BLOCKS_PER_PAGE = 128
"""One from each of this many stretches of the corpus, so that the pages of a sorted corpus are alike."""
LEAST_BLOCK_TOKENS = 512
"""A small page has fewer blocks, so that few documents are cut."""


class Block(NamedTuple):
    """A run of one shard's tokens, and the documents that it overlaps."""

    shard: int
    places: slice
    documents: slice

    @classmethod
    def whole(cls, shard: int, corpus: Corpus) -> "Block":
        """Return the block that holds all of a shard."""
        return cls(shard, slice(0, len(corpus.tokens)), slice(0, len(corpus)))

    def of(self, corpus: Corpus) -> Corpus:
        """Return this block of the shard's `corpus`. A document that it cuts counts as the part inside."""
        start, stop = self.places.start, self.places.stop
        offsets = corpus.offsets[self.documents.start : self.documents.stop + 1]
        return Corpus(corpus.tokens[self.places], offsets.clip(start, stop) - start)


class Page(NamedTuple):
    """What one lane trains on in one round."""

    round: int
    blocks: list[Block]
    rows: Int32[np.ndarray, " rows"]
    """The rows of the whole table that the lane holds, in order."""
    seed: int

    def numbering(self, vocabulary: int) -> Int32[np.ndarray, " vocabulary+1"]:
        """Return the lane's own row for each row of the whole table, and a last entry, past them, for unseen words."""
        numbers = np.full(vocabulary + 1, len(self.rows), np.int32)
        numbers[self.rows] = np.arange(len(self.rows))
        return numbers


class Round(NamedTuple):
    """Lanes that start from the same tables."""

    lanes: int
    share: float
    """Of the corpus, for all of them together."""


@dataclass(frozen=True)
class Plan:
    """The rounds of an epoch, and the pages that fall to this process."""

    rounds: list[Round]
    pages: dict[int, Page]
    """By their number in the epoch. Where there is only one, every process has it."""

    @classmethod
    def of(
        cls, shards: Sequence[Corpus], vocabulary: int, seed: int, rounds: list[Round], whole_documents: bool = False
    ) -> "Plan":
        """Deal the shards' tokens to pages, and find the rows that this process's pages use."""
        turns = [(number, lane) for number, (lanes, _) in enumerate(rounds) for lane in range(lanes)]
        if len(turns) == 1:
            blocks = [Block.whole(number, shard) for number, shard in enumerate(shards)]
            return cls(rounds, {0: Page(0, blocks, np.arange(vocabulary, dtype=np.int32), seed)})

        rng = random(seed, 9)
        offsets = offsets_of(np.array([len(shard.tokens) for shard in shards]))
        shares = np.array([rounds[number].share / rounds[number].lanes for number, _ in turns])
        stretches = np.clip(offsets[-1] // (len(turns) * LEAST_BLOCK_TOKENS), 1, BLOCKS_PER_PAGE)
        owners = np.concatenate([rng.permutation(len(turns)) for _ in range(stretches)])
        ends = np.cumsum([0, *shares[owners]])
        bounds = np.rint(ends / ends[-1] * offsets[-1]).astype(np.int64)
        seeds = rng.integers(2**32, size=len(turns)).tolist()

        def page(number: int) -> Page:
            spans = [(int(bounds[span]), int(bounds[span + 1])) for span in np.flatnonzero(owners == number)]
            blocks = [block for span in spans for block in _blocks(shards, offsets, *span, whole_documents)]
            return Page(turns[number][0], blocks, _rows_used(shards, blocks, vocabulary), seeds[number])

        own = [number for number, (_, lane) in enumerate(turns) if lane % processes.count() == processes.index()]
        return cls(rounds, dict(zip(own, mapped(page, own), strict=True)))

    @property
    def single(self) -> bool:
        """Whether the corpus is one page, which needs no merging."""
        return sum(lanes for lanes, _ in self.rounds) == 1


def rounds_for(
    tokens: int, lanes: int = 0, most_page_tokens: int = 1 << 29, warm_up_lanes: int = WARM_UP_LANES
) -> list[Round]:
    """Return the rounds of an epoch. Unless the lanes are given, their number follows from the corpus too."""
    pages = max(tokens // PAGE_TOKENS, 1)
    if not lanes:
        most = min(max(min(pages, FEW_LANES), pages // ROUNDS), MOST_LANES)
        lanes = 1 << (most.bit_length() - 1)  # a power of two divides evenly over most machines
    count = max(min(pages // lanes, ROUNDS), math.ceil(tokens / (lanes * most_page_tokens)), 1)
    if lanes == 1:
        return [Round(1, 1 / count)] * count
    warm_up = min(WARM_UP_TOKENS / max(tokens, 1), LARGEST_WARM_UP, 1 / (count + 1))
    return [Round(warm_up_lanes, warm_up), *[Round(lanes, (1 - warm_up) / count)] * count]


def _blocks(
    shards: Sequence[Corpus], offsets: Int64[np.ndarray, " shards+1"], start: int, stop: int, whole_documents: bool
) -> list[Block]:
    """Return a span of the corpus's tokens as a block for each shard. Whole documents go where they start."""
    blocks = []
    for number in range(int(offsets.searchsorted(start, "right")) - 1, int(offsets.searchsorted(stop))):
        starts = shards[number].offsets
        places = np.clip([start - offsets[number], stop - offsets[number]], 0, starts[-1])
        if whole_documents:
            places = starts[starts.searchsorted(places)]
        first, last = places.tolist()
        if first < last:
            documents = slice(int(starts.searchsorted(first, "right")) - 1, int(starts.searchsorted(last)))
            blocks.append(Block(number, slice(first, last), documents))
    return blocks


def _rows_used(shards: Sequence[Corpus], blocks: list[Block], vocabulary: int) -> Int[np.ndarray, " rows"]:
    used = np.zeros(vocabulary + 1, bool)
    for block in blocks:
        tokens = shards[block.shard].tokens
        used[np.minimum(tokens[block.places], vocabulary, dtype=np.intp)] = True
        release(tokens)
    return np.flatnonzero(used[:-1]).astype(np.int32)

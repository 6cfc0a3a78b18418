"""Hashes of runs of words, and MinHash buckets that bring texts with many common runs together."""

import numpy as np
from jaxtyping import Bool, Int, Int64, UInt32, UInt64

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus
from jaxca.data.threads import mapped
from jaxca.runtime.random import random

HASHES = 48
_ODD = 0x9E3779B97F4A7C15


def shingles(corpus: Corpus, width: int) -> UInt64[np.ndarray, " occurrences"]:
    """Hash the `width` tokens that start at each place. Near its end, a document's runs go on into the next one."""
    hashes = np.concatenate([corpus.tokens, np.zeros(width, corpus.tokens.dtype)]).astype(np.uint64)
    covered = 1
    while covered < width:
        step = min(covered, width - covered)
        mixed = hashes[:-step] * np.uint64(_ODD)
        mixed ^= mixed >> np.uint64(29)
        mixed += hashes[step:]
        hashes, covered = mixed, covered + step
    return hashes[:-1] * np.uint64(_ODD)


def fitting(corpus: Corpus, width: int) -> Bool[np.ndarray, " occurrences"]:
    """Tell at which places `width` tokens of one document start."""
    starts = np.maximum(corpus.lengths - width + 1, 0)
    return np.tile([True, False], len(corpus)).repeat(np.column_stack([starts, corpus.lengths - starts]).ravel())


def buckets(corpus: Corpus, used: Bool[np.ndarray, " occurrences"], rows: int) -> Int64[np.ndarray, "documents bands"]:
    """Return each document's bucket in each band of `rows` MinHashes of its `used` word pairs; -1 where it is alone.

    Two documents meet in a band with the chance `J ** rows`, where `J` is the Jaccard index of their pairs.
    """
    multipliers = random(0, 21).integers(2**32, size=HASHES, dtype=np.uint32) | np.uint32(1)

    def band_keys(run: slice) -> UInt32[np.ndarray, "bands n"]:
        block = corpus[run]
        kept = fitting(block, 2) & used[corpus.places(run)]
        pairs = (shingles(block, 2)[kept] >> np.uint64(32)).astype(np.uint32)
        bags = Bags(pairs, np.append(0, block.sums(kept.astype(np.int32)).cumsum()), np.empty(0, np.float32))
        minima = np.tile(np.arange(run.start, run.stop, dtype=np.uint32), (HASHES, 1))  # those with no pair meet none
        for members, places in bags.by_length(1 << 15):
            values = pairs[np.where(places < 0, places[:, :1], places).T.copy()]
            minima[:, members] = [(values * multiplier).min(0) for multiplier in multipliers]
        return (minima * multipliers[:, None]).reshape(-1, rows, len(block)).sum(1, dtype=np.uint32)

    keys = np.concatenate([np.empty((HASHES // rows, 0), np.uint32), *mapped(band_keys, corpus.blocks(4))], axis=1)
    found = np.stack(list(mapped(_first_with_key, keys)), axis=1)
    return np.where(found < 0, -1, found * len(keys) + np.arange(len(keys)))


def _first_with_key(keys: UInt32[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Return the first place of each key, or -1 for one that occurs once."""
    packed = np.sort(keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64))
    repeats = np.flatnonzero((packed[1:] ^ packed[:-1]) >> np.uint64(32) == 0)
    places, firsts = packed.astype(np.uint32), np.full(len(keys), -1)
    starts = np.maximum.accumulate(np.where(np.diff(repeats, prepend=-2) > 1, repeats, 0))
    firsts[places[repeats]] = firsts[places[repeats + 1]] = places[starts]
    return firsts

"""Hashes of runs of words, and MinHash buckets that bring texts with many common runs together."""

import numpy as np
from jaxtyping import Bool, Int, Int64, UInt32, UInt64

from jaxca.data.corpus import Corpus, offsets_of, split
from jaxca.data.text.hashing import ODD, mix
from jaxca.data.threads import mapped
from jaxca.runtime.random import random

HASHES = 48
_CACHED_PAIRS = 1 << 12
"""So many word pairs are hashed together, because their products stay in the processor's cache."""


def shingles(corpus: Corpus, width: int) -> UInt64[np.ndarray, " occurrences"]:
    """Hash the `width` tokens that start at each place. Near its end, a document's runs go on into the next one."""
    hashes = np.concatenate([corpus.tokens, np.zeros(width, corpus.tokens.dtype)]).astype(np.uint64)
    covered = 1
    while covered < width:  # each round joins the hashes of two runs, and so can double their width
        step = min(covered, width - covered)
        hashes = mix(hashes[:-step]) + hashes[step:]
        covered += step
    return hashes[:-1] * ODD


def fitting(corpus: Corpus, width: int) -> Bool[np.ndarray, " occurrences"]:
    """Tell at which places `width` tokens of one document start."""
    starts = np.maximum(corpus.lengths - width + 1, 0)
    return np.tile([True, False], len(corpus)).repeat(np.column_stack([starts, corpus.lengths - starts]).ravel())


def buckets(
    corpus: Corpus, band_size: int, used: Bool[np.ndarray, " occurrences"] | None = None
) -> Int64[np.ndarray, "documents bands"]:
    """Return each document's bucket in each band of MinHashes of its `used` word pairs; -1 where it is alone.

    Two documents meet in a band with the chance `J ** band_size`, where `J` is the Jaccard index of their pairs.
    """
    multipliers = random(0, 21).integers(2**32, size=HASHES, dtype=np.uint32) | np.uint32(1)

    def band_keys(rows: slice) -> UInt32[np.ndarray, "bands n"]:
        block = corpus[rows]
        kept = fitting(block, 2)
        if used is not None:
            kept &= used[corpus.places(rows)]
        pairs = (shingles(block, 2)[kept] >> np.uint64(32)).astype(np.uint32)
        pairs |= np.uint32(1)  # a hash of zero would be the least under every multiplier
        # A document without pairs keeps its own number, and so meets no other.
        minima = np.tile(np.arange(rows.start, rows.stop, dtype=np.uint32), (HASHES, 1))
        counts = block.sums(kept)
        if len(pairs):
            minima[:, counts > 0] = _min_hashes(Corpus(pairs, offsets_of(counts)), multipliers)
        return (minima * multipliers[:, None]).reshape(-1, band_size, len(block)).sum(1, dtype=np.uint32)

    bands = HASHES // band_size
    keys = np.concatenate([np.empty((bands, 0), np.uint32), *mapped(band_keys, corpus.blocks(4))], axis=1)
    firsts = np.stack(list(mapped(_first_with_key, keys)), axis=1)
    return np.where(firsts < 0, -1, firsts * bands + np.arange(bands))


def _min_hashes(pairs: Corpus, multipliers: UInt32[np.ndarray, " hashes"]) -> UInt32[np.ndarray, "hashes filled"]:
    """Return the least product with each multiplier, for each document that has pairs."""
    passages, documents = pairs.passages(_CACHED_PAIRS)
    runs = (passages[rows] for rows in split(passages.offsets, _CACHED_PAIRS))
    minima = [np.minimum.reduceat(multipliers[:, None] * run.tokens, run.offsets[:-1], axis=1) for run in runs]
    first_passages = np.flatnonzero(np.diff(documents, prepend=-1))
    return np.minimum.reduceat(np.concatenate(minima, axis=1), first_passages, axis=1)


def _first_with_key(keys: UInt32[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Return the first place of each key, or -1 for one that occurs once."""
    packed = np.sort(keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64))
    places = packed.astype(np.uint32)
    repeats = np.flatnonzero((packed[1:] ^ packed[:-1]) >> np.uint64(32) == 0)
    starts = np.maximum.accumulate(np.where(np.diff(repeats, prepend=-2) > 1, repeats, 0))
    firsts = np.full(len(keys), -1)
    firsts[places[repeats]] = places[starts]
    firsts[places[repeats + 1]] = places[starts]
    return firsts

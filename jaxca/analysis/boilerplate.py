"""Footers, headers and templates: long runs of words in documents that are otherwise unlike."""

import numpy as np
from jaxtyping import Bool, Int, Int64

from jaxca.analysis.shingles import fitting, shingles
from jaxca.data.corpus import Corpus, offsets_of, split
from jaxca.data.threads import mapped

RUN, LEAST_HOLDERS = 12, 3
"""Boilerplate is at least this many words long, and stands in at least this many documents."""
LONG, COMMON, COMMON_SHARE = 28, 50, 0.01
"""It is also this long, or in this number or share of the documents. Anything less is a stock phrase."""
LEAST_SHARE = 0.15
"""Of a document. Less than this cannot make it look like a copy, and is not examined."""
OWN_STRETCH = 3.5
"""Documents are unlike if they differ in stretches of this many word pairs on average. One changed word makes two."""


def boilerplate(corpus: Corpus) -> Bool[np.ndarray, " occurrences"]:
    """Mark the boilerplate of distinct documents.

    A text with many edited copies also has runs that many documents hold. But copies differ in scattered words,
    whereas the documents that share a footer each have a stretch of their own.
    """
    places, runs = _shared_runs(corpus)
    owners = corpus.offsets.searchsorted(places, "right") - 1
    large = corpus.sums(_covered(places, len(corpus.tokens)).astype(np.int32)) >= LEAST_SHARE * corpus.lengths
    holders = np.unique(runs * len(corpus) + owners, return_counts=True)[0]  # which sorts, and is then much faster
    sizes = np.bincount(holders // len(corpus))
    examined = np.flatnonzero((sizes >= LEAST_HOLDERS) & (np.bincount(runs, large[owners]) > 0))
    # The first, middle and last holder of each run are compared, and two of the three pairs decide.
    first, middle, last = (holders[offsets_of(sizes)[examined] + (sizes[examined] - 1) * n // 2] for n in range(3))
    pairs = np.stack([first, middle, first]) % len(corpus) * len(corpus) + np.stack([middle, last, last]) % len(corpus)
    distinct, inverse = np.unique(pairs, return_inverse=True)
    unlike = _unlike(corpus, *np.divmod(distinct, len(corpus)))[inverse].sum(0) >= 2
    kept, size = np.isin(runs, examined[unlike]), len(corpus.tokens)
    common = sizes[runs] >= min(COMMON, COMMON_SHARE * len(corpus))
    starts, step = np.sort(places[kept]), LONG - RUN
    long = starts[:-step][starts[step:] - starts[:-step] == step]
    return _covered(places[kept & common], size) | _covered(long, size, LONG)


def _shared_runs(corpus: Corpus) -> tuple[Int64[np.ndarray, " n"], Int64[np.ndarray, " n"]]:
    """Return the places at which a run starts that occurs often enough, and a number for each such run."""
    bits = np.uint64(len(corpus.tokens).bit_length())

    def keyed_places(run: slice) -> np.ndarray:
        places = np.flatnonzero(fitting(block := corpus[run], RUN))
        return shingles(block, RUN)[places] >> bits << bits | (places + corpus.offsets[run.start]).astype(np.uint64)

    packed = np.concatenate([np.empty(0, np.uint64), *mapped(keyed_places, corpus.blocks())])
    packed.sort()
    keys = packed >> bits
    starts = np.flatnonzero(keys[LEAST_HOLDERS - 1 :] == keys[: 1 - LEAST_HOLDERS])
    shared = np.flatnonzero(_covered(starts, len(keys), LEAST_HOLDERS))
    runs = np.cumsum(np.diff(keys[shared], prepend=keys[shared[:1]]) != 0)
    return (packed[shared] - (keys[shared] << bits)).astype(np.int64), runs


def _covered(starts: Int[np.ndarray, " n"], size: int, width: int = RUN) -> Bool[np.ndarray, " size"]:
    covered = np.zeros(size, bool)
    for step in range(width):
        covered[starts + step] = True
    return covered


def _unlike(corpus: Corpus, first: Int[np.ndarray, " n"], second: Int[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
    """Tell for each pair of documents whether the word pairs that only one of them has come in long stretches."""

    def of_run(run: slice) -> np.ndarray:
        both = corpus.take(np.column_stack([first[run], second[run]]).ravel())
        owners, fits = both.owners.astype(np.uint64), fitting(both, 2)
        keys = shingles(both, 2) >> np.uint64(32) << np.uint64(1) | owners >> np.uint64(1) << np.uint64(33)
        keys |= owners & np.uint64(1)
        held, wanted = np.sort(keys[fits]), keys ^ np.uint64(1)
        missing = fits & (held.take(held.searchsorted(wanted), mode="clip") != wanted)
        opens = missing & ~np.roll(missing, 1)
        pairs, stretches = (both.sums(x.astype(np.int32)).reshape(-1, 2).sum(1) for x in (missing, opens))
        return pairs >= OWN_STRETCH * np.maximum(stretches, 1)

    runs = split(offsets_of(corpus.lengths[first] + corpus.lengths[second]), 1 << 16)
    return np.concatenate([np.empty(0, bool), *mapped(of_run, runs)])

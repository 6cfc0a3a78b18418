"""Footers, headers and templates: passages that documents share, while each says something of its own.

The versions of one text share passages too. They differ by scattered words or a byline, and not by a message.
"""

import enum
import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Bool, Float, Int64

from jaxca.analysis.edits import Edits
from jaxca.analysis.shingles import fitting, shingles
from jaxca.data.corpus import Corpus, offsets_of

RUN = 16
"""Boilerplate is found in runs of this many words. Unrelated texts share shorter ones as stock phrases."""
BYLINE = 16
"""The most words of a byline, a credit or a greeting."""
PHRASE = 3
"""The most words in a row that an ordinary edit replaces."""
MUCH = 0.3
"""Documents that differ in this share of their words are not worth aligning."""
WORDS_PER_HOLDER = 40
"""The longer a passage is, the more documents have to hold it before it is boilerplate and not a reprinted text."""
HEADER_WORDS_PER_HOLDER = 5
"""Short messages under a header look just like a text with other bylines. Only their number tells them apart."""
CROWD = 50
"""So many documents make boilerplate of a passage of any length. Fewer can be the rewrites of one story."""
_PLACES_AT_ONCE = 1 << 20

Places = Int64[np.ndarray, " places"]


class Difference(enum.Enum):
    """How two documents differ that share a passage."""

    EDITS = "scattered words, or an addition to one of them"
    FIRST_WORDS = "only a few words at the start"
    LINE = "a line after the start, which is no longer than a byline"
    MESSAGE = "a message of their own"
    MUCH = "too much to pass for copies"


def boilerplate(corpus: Corpus, edits: Edits) -> Bool[np.ndarray, " occurrences"]:
    """Mark the boilerplate of distinct documents.

    The shortest holder of a run has least of its own, so it is the likeliest to pass for a copy. It is compared with
    the next shortest, and with one that is longer than nine in ten.
    """
    lengths = corpus.lengths
    by_length = np.argsort(lengths, kind="stable")
    ranks = by_length.argsort()
    difference = functools.cache(functools.partial(_difference, edits))

    @functools.cache
    def needed(shortest: int, next_shortest: int, long: int) -> float:
        differences = {difference(shortest, next_shortest), difference(shortest, long)}
        return _holders_needed(differences, edits.length(shortest))

    starts = np.zeros(len(corpus.tokens), bool)
    for places, runs in _shared_runs(corpus):
        owners = corpus.offsets.searchsorted(places, "right") - 1
        pairs = np.sort(runs * len(corpus) + ranks[owners])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        holders = by_length[pairs % len(corpus)]
        counts = np.bincount(pairs // len(corpus))

        # Most runs have too few holders, however those differ, and need no comparison.
        first = offsets_of(counts)[:-1]
        shared = np.flatnonzero(counts >= np.clip(lengths[holders[first]] / WORDS_PER_HOLDER, 2, CROWD))
        first = first[shared]
        last = counts[shared] - 1
        long = np.clip(last * 9 // 10, 2, last)
        least = _of_triples(needed, holders[first], holders[first + 1], holders[first + long])
        marked = np.zeros(len(counts), bool)
        marked[shared] = counts[shared] >= least
        starts[places[marked[runs]]] = True

    covered = starts.copy()
    for step in range(1, RUN):
        covered[step:] |= starts[:-step]
    return covered


def _holders_needed(differences: set[Difference], length: int) -> float:
    """Return how many documents that differ in these ways make boilerplate of a passage. For versions, none do."""
    if Difference.MESSAGE in differences:
        holders = 2
    elif differences == {Difference.FIRST_WORDS}:
        holders = 3  # in only two documents, that could be an ordinary edit
    elif Difference.LINE in differences:
        return min(CROWD, length / HEADER_WORDS_PER_HOLDER)
    elif Difference.MUCH in differences:
        return CROWD
    else:
        return math.inf
    return min(CROWD, max(holders, length / WORDS_PER_HOLDER))


def _difference(edits: Edits, shorter: int, longer: int) -> Difference:
    most = int(MUCH * edits.length(longer))
    if edits.count(shorter, longer, most) > most:
        return Difference.MUCH
    stretches = edits.stretches(shorter, longer)
    found = Difference.EDITS
    for start, removed, added in stretches:
        replaced = min(removed, added)
        at_start = start < BYLINE
        if replaced > BYLINE or (at_start and (replaced > PHRASE or added > BYLINE)):
            return Difference.MESSAGE
        if replaced and max(removed, added) > PHRASE and not at_start:
            found = Difference.LINE
        elif at_start and replaced and len(stretches) == 1:
            found = Difference.FIRST_WORDS
    return found


def _of_triples(function: Callable[..., float], *documents: Places) -> Float[np.ndarray, " places"]:
    """Call a function once for each distinct triple of documents, and return its value for every triple."""
    first, second, third = documents
    pairs = np.unique(first << 32 | second, return_inverse=True)[1]
    _, chosen, inverse = np.unique(pairs << 32 | third, return_index=True, return_inverse=True)
    return np.array(list(map(function, *(own[chosen].tolist() for own in documents))))[inverse]


def _shared_runs(corpus: Corpus) -> Iterator[tuple[Places, Places]]:
    """Yield the places at which a repeated run starts and a number for each run, some runs at a time."""
    # One sort of plain integers, with the hash above the place, needs no second array.
    bits = np.uint64(len(corpus.tokens).bit_length())
    packed = np.empty(np.maximum(corpus.lengths - RUN + 1, 0).sum(), np.uint64)
    filled = 0
    for rows in corpus.blocks():
        block = corpus[rows]
        places = np.flatnonzero(fitting(block, RUN))
        hashes = shingles(block, RUN)[places] >> bits << bits
        packed[filled : filled + len(places)] = hashes | (places + corpus.offsets[rows.start]).astype(np.uint64)
        filled += len(places)
    packed.sort()

    edges = packed.searchsorted(packed[::_PLACES_AT_ONCE] >> bits << bits)
    for start, stop in itertools.pairwise([*edges.tolist(), len(packed)]):
        keys = packed[start:stop] >> bits
        repeats = keys[1:] == keys[:-1]
        if repeats.any():
            follows = np.append(False, repeats)
            shared = follows | np.append(repeats, False)
            places = packed[start:stop][shared] - (keys[shared] << bits)
            yield places.astype(np.int64), np.cumsum(~follows[shared]) - 1

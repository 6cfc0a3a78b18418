"""Batches for the regressors. A long document is read as passages, so that cost is linear and memory constant."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int64

from jaxca.data.corpus import Corpus, bucket, offsets_of, padded, split
from jaxca.data.vectors import unit
from jaxca.embed.table import Lookup
from jaxca.models.regressor import Texts

INPUT_NORM = 8
"""The length of a word's vector as a regressor reads it."""


class Shape(NamedTuple):
    """The room in a batch: for words, for texts, and for the words of one text."""

    slots: int
    texts: int
    longest: int


def plan(
    corpus: Corpus, chosen: Int64[np.ndarray, " n"], slots: int, recurrent: bool
) -> list[tuple[Shape, Int64[np.ndarray, " texts"]]]:
    """Group passages into batches. The CNN takes them end to end; a recurrent network wants similar lengths."""
    lengths = corpus.offsets[chosen + 1] - corpus.offsets[chosen]
    bounds = 2 ** np.ceil(np.log2(lengths.clip(8))).astype(np.int64) if recurrent else np.zeros_like(lengths)
    batches = []
    for longest in np.unique(bounds).tolist():
        members = chosen[bounds == longest]
        offsets = offsets_of(lengths[bounds == longest])
        needed = len(members) * longest if recurrent else int(offsets[-1])
        least_size = max(min(needed, slots), longest, int(lengths.max()))
        size = bucket(least_size, 32, growth=4 if needed < slots / 2 else 2)
        texts = size // longest if recurrent else _texts_for(size, len(members) / max(offsets[-1], size))
        batches += [(Shape(size, texts, longest), members[run]) for run in split(offsets, size, texts)]
    return batches


def pack(lookup: Lookup, texts: Corpus, shape: Shape, words: int) -> Texts:
    """Build one batch, with room for `words` distinct words."""
    ids, tokens = np.unique(texts.tokens, return_inverse=True)
    vectors = padded(scaled(lookup(ids)), words)
    lengths = padded(texts.lengths.astype(np.int32), shape.texts)
    return Texts(vectors, padded(tokens.astype(np.int32), shape.slots), lengths, shape.longest)  # type: ignore[arg-type]


def scaled(vectors: Float32[np.ndarray, "*words dim"]) -> Float32[np.ndarray, "*words dim"]:
    """Give word vectors the one length at which the regressors read them, whatever the scale of the table."""
    return INPUT_NORM * unit(vectors)


def room_for_words(corpus: Corpus, batches: list[tuple[Shape, np.ndarray]]) -> dict[Shape, int]:
    """Return, for each shape, the most distinct words in any of its batches, rounded up to one of a few sizes."""
    room: dict[Shape, int] = {}
    for shape, members in batches:
        step = shape.slots // 4 if shape.slots >= 512 else shape.slots
        distinct = len(np.unique(corpus.take(members).tokens))
        room[shape] = max(room.get(shape, 0), math.ceil(distinct / step) * step)
    return room


def _texts_for(slots: int, texts_per_slot: float) -> int:
    """Return room for the expected number of texts, in one of a few sizes."""
    expected = slots * texts_per_slot
    power = bucket(math.ceil(expected), max(slots // 64, 4))
    smaller = power * 3 // 4
    is_large = slots >= 512 and power > slots // 64  # and so worth a size in between
    return smaller if is_large and smaller >= expected else power

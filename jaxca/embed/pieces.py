"""Vectors for unseen words from the known words inside them, as `strikethrough` from `strike` and `through`."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Float64

from jaxca.data.text.hashing import keys_of
from jaxca.data.text.vocabulary import Vocabulary, find_keys
from jaxca.data.vectors import Rounded

SHORTEST_PIECE = 3
"""Nearly any one or two letters are some word, and say nothing of a longer one."""
LONGEST_PIECE = 20
LONGEST_WORD = 64
"""Letters after these are ignored, which bounds the work for a blob of encoded data."""


class Pieces(NamedTuple):
    """The known words, and what each counts as a piece of another."""

    vocabulary: Vocabulary
    word_logits: Float64[np.ndarray, " rows+1"]
    """The log of each row's prior weight. The last entry is that of an unseen word."""

    def vectors(self, terms: list[str], rows: Rounded) -> Float32[np.ndarray, "terms dim"]:
        """Add up the rows of each term's pieces, so that unrelated pieces make a vector as long as one word's."""
        vectors = np.zeros((len(terms), rows.codes.shape[1]), np.float32)
        for vector, term in zip(vectors, terms, strict=True):
            for row, share in pieces_of(term[:LONGEST_WORD], self.vocabulary):
                # The whole will be weighed as a rare word, and a common piece must not gain by that.
                prior = math.exp(self.word_logits[row] - self.word_logits[-1])
                vector += prior * math.sqrt(share) * rows.take(np.array([row]))[0]
        return vectors


def pieces_of(term: str, vocabulary: Vocabulary) -> list[tuple[int, float]]:
    """Cut a term from the left into the longest known words. Returns each one's row and its share of the letters."""
    if term.isdigit():  # the parts of a number are other numbers
        return []
    pieces = []
    start = 0
    while start + SHORTEST_PIECE <= len(term):
        ends = range(min(start + LONGEST_PIECE, len(term)), start + SHORTEST_PIECE - 1, -1)
        places = find_keys(vocabulary.word_keys, keys_of([term[start:end] for end in ends]))
        found = np.flatnonzero(places >= 0)
        if not len(found):
            start += 1
            continue
        end = ends[found[0]]
        pieces.append((int(vocabulary.word_rows[places[found[0]]]), (end - start) / len(term)))
        start = end
    return pieces

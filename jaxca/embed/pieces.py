"""Vectors for unseen words from the known words inside them, as `strikethrough` from `strike` and `through`."""

from collections.abc import Container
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
TERMS_TOGETHER = 1024


class Pieces(NamedTuple):
    """The known words, and what each counts as a piece of another."""

    vocabulary: Vocabulary
    word_logits: Float64[np.ndarray, " rows+1"]
    """The log of each row's prior weight. The last entry is that of an unseen word."""

    def vectors(self, terms: list[str], rows: Rounded) -> Float32[np.ndarray, "terms dim"]:
        """Add up the rows of each term's pieces, so that unrelated pieces make a vector as long as one word's."""
        vectors = np.zeros((len(terms), rows.codes.shape[1]), np.float32)
        for first in range(0, len(terms), TERMS_TOGETHER):
            some = [term[:LONGEST_WORD] for term in terms[first : first + TERMS_TOGETHER]]
            row_of = self._known_within(some)
            found = [(number, piece) for number, term in enumerate(some) for piece in pieces_of(term, row_of)]
            owners = np.array([first + number for number, _ in found], np.int64)
            piece_rows = np.array([row_of[piece] for _, piece in found], np.int64)
            shares = np.array([len(piece) / len(some[number]) for number, piece in found])
            # The whole will be weighed as a rare word, and a common piece must not gain by that.
            priors = np.exp(self.word_logits[piece_rows] - self.word_logits[-1])
            weighted = rows.take(piece_rows) * (priors * np.sqrt(shares)).astype(np.float32)[:, None]
            for owner, vector in zip(owners.tolist(), weighted, strict=True):
                vectors[owner] += vector
        return vectors

    def _known_within(self, terms: list[str]) -> dict[str, int]:
        """Return the row of every known word that could be a piece of these terms."""
        candidates = list(
            {piece for term in terms for start in range(len(term)) for piece in _longest_first(term, start)}
        )
        places = find_keys(self.vocabulary.word_keys, keys_of(candidates))
        known = np.flatnonzero(places >= 0)
        rows = self.vocabulary.word_rows[places[known]]
        return {candidates[number]: row for number, row in zip(known.tolist(), rows.tolist(), strict=True)}


def pieces_of(term: str, known: Container[str]) -> list[str]:
    """Cut a term from the left into the longest known words, and skip the letters that begin none."""
    if term.isdigit():  # the parts of a number are other numbers
        return []
    pieces = []
    start = 0
    while start < len(term):
        piece = next((piece for piece in _longest_first(term, start) if piece in known), None)
        if piece is None:
            start += 1
        else:
            pieces.append(piece)
            start += len(piece)
    return pieces


def _longest_first(term: str, start: int) -> list[str]:
    return [term[start:end] for end in range(min(start + LONGEST_PIECE, len(term)), start + SHORTEST_PIECE - 1, -1)]

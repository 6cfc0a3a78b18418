"""Looking up a query's words in a table that holds only some, and adding up their rows."""

import sys

import numpy as np
from jaxtyping import Float, Float32, Int, Int32

from jaxca.data.corpus import Corpus
from jaxca.topics.queries import known

LEAST_FOR_SCIPY = 1 << 19
"""Numbers to add up, below which NumPy has finished before SciPy is imported."""


def positions_of(words: Int[np.ndarray, " words"]) -> Int32[np.ndarray, " tokens"]:
    """Return where each token is among `words`, or -1. The last entry answers for all higher tokens."""
    positions = np.full(words.max(initial=0) + 2, -1, np.int32)
    positions[words] = np.arange(len(words))
    return positions


def within(corpus: Corpus, positions: Int32[np.ndarray, " tokens"]) -> Corpus:
    """Return the corpus with positions in the place of tokens, and without the tokens that have none."""
    return known(Corpus(positions.take(corpus.tokens, mode="clip"), corpus.offsets))


def summed_rows(
    table: Float32[np.ndarray, "words size"], corpus: Corpus, weights: Float[np.ndarray, " occurrences"] | None = None
) -> Float32[np.ndarray, "queries size"]:
    """Add up the rows of each query's words."""
    weights = np.ones(len(corpus.tokens), np.float32) if weights is None else weights
    if len(corpus.tokens) * table.shape[1] >= LEAST_FOR_SCIPY or "scipy.sparse" in sys.modules:
        from scipy.sparse import csr_array

        return csr_array((weights, corpus.tokens, corpus.offsets), (len(corpus), len(table))) @ table
    sums = np.zeros((len(corpus), table.shape[1]), np.float32)
    filled = corpus.lengths > 0
    sums[filled] = np.add.reduceat(table[corpus.tokens] * weights[:, None], corpus.offsets[:-1][filled])
    return sums

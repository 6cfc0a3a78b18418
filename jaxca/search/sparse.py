"""Term weights for other engines: a query's row times a document's row is their lexical score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int, UInt64

from jaxca.data.read.documents import Text
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.reader import TextReader
from jaxca.data.text.variants import LOOSE
from jaxca.data.text.vocabulary import find_keys
from jaxca.data.vectors import Rounded
from jaxca.search.bm25 import Bm25
from jaxca.search.postings import Postings
from jaxca.search.query_terms import count_terms

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

COLUMNS = 1 << 24
"""A term's column is part of its hash, so it stays the same whatever is added to a model or removed from it."""
NORM_POWER = 0.5
"""Training gives longer vectors to the terms that tell texts apart, so a query's term counts by this power of that."""


def document_weights(index: Bm25, postings: Postings) -> "csr_matrix":
    """Return BM25's `tf / (tf + k)` for each term of each document of `postings`."""
    halves = postings.halves(slice(None))
    counted = np.flatnonzero(halves)
    rows = postings.documents[counted]
    impacts = index.impacts(halves[counted] / 2, np.asarray(postings.lengths)[rows])
    return _matrix(impacts, rows, postings.entry_keys().terms[counted], len(postings.lengths))


def query_weights(
    index: Bm25,
    reader: TextReader,
    texts: Sequence[Text],
    row_keys: UInt64[np.ndarray, " rows"],
    word_vectors: Rounded,
) -> "csr_matrix":
    """Return the weight of each term of each query. `row_keys` are the sorted keys of the terms that have a vector."""
    counts = [count_terms(reader, text) for text in texts]
    terms = index.terms(name for own in counts for name in own)
    factors = dict(zip(terms, _norm_factors(keys_of(list(terms)), row_keys, word_vectors).tolist(), strict=True))
    rows = []
    names = []
    weights = []
    for row, own in enumerate(counts):
        for name, count in own.items():
            term = terms[name]
            compounds = term.compounds.names if term.compounds else []
            rows += [row] * (1 + len(compounds))
            names += [name, *compounds]
            weights.append(count * factors[name] * term.weight)
            if term.compounds:
                weights += [LOOSE * count * factors[name] * term.compounds.term.weight] * len(compounds)
    return _matrix(np.array(weights), np.array(rows, np.int64), keys_of(names), len(texts))


def _norm_factors(
    keys: UInt64[np.ndarray, " n"], row_keys: UInt64[np.ndarray, " rows"], word_vectors: Rounded
) -> Float[np.ndarray, " n"]:
    """Return each term's factor. One without a vector counts as a usual term."""
    factors = np.ones(len(keys))
    rows = find_keys(row_keys, keys)
    if len(row_keys):
        # Rows lie in the order of their hashes, so the first ones are a random sample.
        usual = np.linalg.norm(word_vectors.take(np.arange(min(len(row_keys), 1024))), axis=1).mean()
        norms = np.linalg.norm(word_vectors.take(rows[rows >= 0]), axis=1)
        factors[rows >= 0] = ((norms + 1e-9) / (usual + 1e-9)) ** NORM_POWER
    return factors


def _matrix(
    weights: Float[np.ndarray, " n"], rows: Int[np.ndarray, " n"], keys: UInt64[np.ndarray, " n"], count: int
) -> "csr_matrix":
    from scipy.sparse import csr_matrix

    columns = (keys % np.uint64(COLUMNS)).astype(np.int32)
    return csr_matrix((weights.astype(np.float32), (rows, columns)), shape=(count, COLUMNS))

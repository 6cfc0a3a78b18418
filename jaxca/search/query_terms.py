"""The terms of a query, and what each of them weighs."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from jaxca.data.read.documents import Text
from jaxca.data.text.reader import TextReader
from jaxca.search.bm25 import Term
from jaxca.search.function_words import without_function_words
from jaxca.search.postings import OPENING_WORDS

_LEAST_ABSENT = 0.1
"""A term's impacts vary even where every document holds it, about as much as if this share lacked it."""


class TermWeights(NamedTuple):
    known: dict[str, float]
    """The weights of the terms that some document holds."""
    total: float
    """The sum of all weights, with those of the unknown terms."""


def count_terms(reader: TextReader, text: Text) -> dict[str, float]:
    """Return what each term of a query counts.

    Function words count only where there is nothing else. A long query is often a document, whose opening names its
    subject, so all its later words together count no more than that opening.
    """

    def count(words: list[str]) -> dict[str, float]:
        kept = without_function_words(words, reader.language)
        return reader.query_terms(" ".join(kept) if isinstance(text, str) else kept)

    words = text.split() if isinstance(text, str) else list(text)
    counts = count(words[:OPENING_WORDS])
    later = words[OPENING_WORDS:]
    if later:
        share = min(OPENING_WORDS / len(later), 1)
        for term, own in count(later).items():
            counts[term] = counts.get(term, 0) + share * own
    return counts or reader.query_terms(text)


def weigh_terms(counts: Mapping[str, float], terms: Mapping[str, Term], documents: int, spread: float) -> TermWeights:
    """Scale a query's BM25 weights, so that the scores of any query have about this `spread` over the documents."""
    known = {}
    total = 0.0
    variance = 0.0
    for name, count in counts.items():
        term = terms[name]
        weight = count * term.weight
        total += weight
        share = len(term.rows) / documents
        if share:
            known[name] = weight
            variance += weight * weight * share * max(1 - share, _LEAST_ABSENT)
    factor = spread / math.sqrt(variance) if known else 0
    return TermWeights({name: factor * weight for name, weight in known.items()}, factor * total)

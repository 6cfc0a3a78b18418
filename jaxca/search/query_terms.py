"""The terms of a query, and what each of them weighs."""

import math
from collections.abc import Mapping, Sequence

from jaxca.data.read.documents import Text
from jaxca.data.text.reader import TextReader
from jaxca.search.bm25 import Term
from jaxca.search.function_words import without_function_words
from jaxca.search.postings import OPENING_WORDS

PRIOR_DOCUMENTS = 100
"""Documents that are assumed beyond those there are. Among very few, no match would stand out from chance cosines."""


WeightedTerm = tuple[Sequence[str], Term, float]
"""The names, which are a term or the compounds that hold one, their entries, and their weight in the query."""


def count_terms(reader: TextReader, text: Text) -> dict[str, float]:
    """Return what each term of a query counts.

    Function words count only where there is nothing else. A long query is often a document, whose opening names its
    subject. So the terms that only come later together count no more than that opening.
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
            counts[term] = counts[term] + own if term in counts else share * own
    return counts or reader.query_terms(text)


def weigh_terms(
    counts: Mapping[str, float], terms: Mapping[str, Term], documents: int, spread: float
) -> tuple[list[WeightedTerm], float]:
    """Return the query's terms that some document holds, and the sum of the weights of all its terms.

    The weights are scaled so that the scores of any query have about this `spread` over the documents.
    """
    held: list[WeightedTerm] = []
    total = 0.0
    for name, count in counts.items():
        term = terms[name]
        total += count * term.weight
        if len(term.rows):
            held.append(((name,), term, count * term.weight))
        if term.compounds:
            held.append((*term.compounds, count * term.compounds.term.weight))
    squares = sum([weight * weight * len(term.rows) for _, term, weight in held])
    mean_square = squares / (documents + PRIOR_DOCUMENTS)
    factor = spread / math.sqrt(mean_square) if held else 0
    return [(names, term, factor * weight) for names, term, weight in held], factor * total

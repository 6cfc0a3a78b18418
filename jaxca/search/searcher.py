"""From queries as text to hits with their passages. It keeps what later searches of the same collection can reuse."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

from jaxca.data.read.documents import Text, as_string
from jaxca.data.text.compounds import Compounds
from jaxca.data.text.reader import TextReader
from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError
from jaxca.search import syntax
from jaxca.search.bm25 import Bm25
from jaxca.search.candidates import Query
from jaxca.search.collection import Collection
from jaxca.search.dense import Vectors
from jaxca.search.found import Found, Mask
from jaxca.search.long_documents import LongDocuments
from jaxca.search.matches import Matches, Tally
from jaxca.search.passages import Passages, marked
from jaxca.search.phrases import Phrases
from jaxca.search.postings import OPENING_WORDS
from jaxca.search.query_terms import WeightedTerm, count_terms, weigh_terms
from jaxca.search.ranking import Ranker

SHOWN_PASSAGE = 300
"""Characters."""
LEAST_MARKED = 2.5
LEAST_MARKED_SHARE = 0.33
"""A term is marked from that weight, that of one in a twelfth of the documents, or this share of the query's best."""
MOST_CODES = 2
"""A query with more is a description with sizes and versions, of which only those in its opening name its subject."""
_TOGETHER = 1024
_TOGETHER_WITH_SYNTAX = 64
"""Fewer, since each of these queries may hold a mask of all documents."""


class Ranked(NamedTuple):
    found: Found
    marked_terms: Mapping[str, float]
    """The terms to mark in the texts, with their weights."""
    is_unknown: bool = False
    """Whether no document holds any word of the query."""


class Searcher:
    def __init__(self, collection: Collection, reader: TextReader, packed_words: UInt8[np.ndarray, " bytes"]) -> None:
        """`packed_words` are those of the model's vocabulary, among which compounds are sought."""
        self._collection = collection
        self._reader = dataclasses.replace(reader, tags=False)
        self._passages = Passages(self._reader)
        self._long_documents = LongDocuments(collection, self._passages)
        self._tally = Tally(len(collection))
        self._compounds = Compounds(self._reader, packed_words)

    @cached_property
    def index(self) -> Bm25 | None:
        """None where some documents come from a format-1 model that kept no texts."""
        parts = [part.postings for part in self._collection.parts if part.postings]
        if len(parts) < len(self._collection.parts):
            return None
        return Bm25(parts, self._collection.offsets, self._compounds)

    def search(
        self,
        texts: Sequence[Text],
        embed: Callable[[list[Text]], Vectors],
        ranker: Ranker,
        k: int,
        where: Mask = None,
        with_syntax: bool = False,
    ) -> list[Ranked]:
        """Return each query's `k` best rows."""
        results: list[Ranked] = []
        together = _TOGETHER_WITH_SYNTAX if with_syntax else _TOGETHER
        for start in range(0, len(texts), together):
            batch = texts[start : start + together]
            parsed = [syntax.parse(text) if with_syntax and isinstance(text, str) else None for text in batch]
            plain = [one.text if one else text for one, text in zip(parsed, batch, strict=True)]
            if self.index is None:
                _refuse_syntax(parsed)
                nearest = ranker.vectors.nearest(embed(plain), k, ranker.devices, where)
                results += [Ranked(found, {}) for found in nearest]
                continue
            queries, marked_terms = self._queries(self.index, plain, parsed, embed, ranker.weights.lexical)
            for found, terms in zip(ranker.rank(queries, k, where), marked_terms, strict=True):
                results.append(Ranked(found, terms, is_unknown=not terms))
        return results

    def add_passages(
        self, hits: list[list[dict[str, Any]]], terms: list[Mapping[str, float]], marks: Sequence[str]
    ) -> None:
        """Give each query's hits the best `passage` of their texts, and the same with its terms `marked`."""
        for own, weights in zip(hits, terms, strict=True):
            passages = self._passages.best([hit["text"] for hit in own], weights, SHOWN_PASSAGE)
            for hit, (passage, found) in zip(own, passages, strict=True):
                hit["passage"] = passage
                hit["marked"] = marked(passage, found, *marks)

    def _queries(
        self,
        index: Bm25,
        texts: list[Text],
        parsed: list[syntax.Parsed | None],
        embed: Callable[[list[Text]], Vectors],
        lexical: float,
    ) -> tuple[list[Query], list[dict[str, float]]]:
        """Return the queries as the ranking takes them, and for each the terms to mark."""
        counts = [count_terms(self._reader, text) for text in texts]
        terms = index.terms(name for own in counts for name in own)
        phrases = Phrases(index, self._collection.labels, self._reader)
        queries = []
        marked_terms = []
        for text, own, operators, direction in zip(texts, counts, parsed, unit(embed(texts)), strict=True):
            weighted, total = weigh_terms(own, terms, index.size, lexical)
            matches = Matches([(term, weight) for _, term, weight in weighted], self._tally)
            allowed = phrases.allowed(operators) if operators else None
            code_holders = self._code_holders(phrases, as_string(text))
            query = Query(direction, matches, 1 + total, allowed, code_holders)
            if len(self._long_documents.rows):
                query = query._replace(long_documents=self._long_documents.score(query, weighted, embed))
            queries.append(query)
            marked_terms.append(self._marked_terms(weighted, operators))
        return queries, marked_terms

    def _code_holders(self, phrases: Phrases, text: str) -> Mask:
        codes = syntax.codes(text)
        if not codes:
            return None
        asked = text if len(codes) <= MOST_CODES else " ".join(text.split()[:OPENING_WORDS])
        return phrases.code_holders(asked, self._reader.words(asked))

    def _marked_terms(self, weighted: list[WeightedTerm], operators: syntax.Parsed | None) -> dict[str, float]:
        """Return the weights without the terms that say next to nothing, but with every word that is in quotes."""
        best = max([term.weight for _, term, _ in weighted], default=0)
        least = min(LEAST_MARKED, LEAST_MARKED_SHARE * best)
        shown = {name: weight for names, term, weight in weighted if term.weight >= least for name in names}
        if operators and operators.required and shown:
            quoted = self._reader.search_terms(self._reader.words(" ".join(operators.required)))
            shown = dict.fromkeys(quoted, min(shown.values())) | shown
        return shown


def _refuse_syntax(parsed: list[syntax.Parsed | None]) -> None:
    if any(one and (one.required or one.excluded) for one in parsed):
        raise JaxcaError(
            "cannot look for a phrase or leave out a word: this model is of format 1 and was trained with "
            "keep_texts=false, so it has no index of words. Search for plain words, or train it again."
        )

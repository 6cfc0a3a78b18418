"""From queries as text to hits with their passages. It keeps what later searches of the same collection can reuse."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from jaxca.data.read.documents import Text, as_string
from jaxca.data.text.reader import TextReader
from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError, log
from jaxca.runtime.devices import Devices
from jaxca.search import syntax
from jaxca.search.bm25 import Bm25
from jaxca.search.collection import Collection
from jaxca.search.dense import Vectors
from jaxca.search.found import Found, Mask
from jaxca.search.passages import Passages, marked
from jaxca.search.phrases import Phrases
from jaxca.search.ranking import Query, Ranker, term_weights

Ranked = tuple[Found, Mapping[str, float]]

SHOWN_PASSAGE = 300
"""Characters."""
LEAST_MARKED, LEAST_MARKED_SHARE = 2.5, 0.33
"""A term is marked from this weight, that of one in a twelfth of the documents, or this share of the query's best."""
_TOGETHER, _TOGETHER_WITH_SYNTAX = 1024, 64


class Searcher:
    def __init__(self, collection: Collection, reader: TextReader) -> None:
        self._collection, self._reader = collection, dataclasses.replace(reader, tags=False)
        self._passages = Passages(self._reader, collection.labels)

    def search(
        self,
        texts: Sequence[Text],
        embed: Callable[[list[Text]], Vectors],
        k: int,
        devices: Devices,
        where: Mask = None,
        with_syntax: bool = False,
        exact: bool = False,
    ) -> list[Ranked]:
        """Return each query's best rows, with the weights of the terms to mark in their texts."""
        vectors, labels = self._collection.vector_index, self._collection.labels
        results, unknown = list[Ranked](), list[Text]()
        together = _TOGETHER_WITH_SYNTAX if with_syntax else _TOGETHER  # each of those may hold a mask
        for start in range(0, len(texts), together):
            batch = list(texts[start : start + together])
            parsed = [syntax.parse(text) if with_syntax and isinstance(text, str) else None for text in batch]
            plain = [one.text if one else text for one, text in zip(parsed, batch, strict=True)]
            if (index := self._index) is None:
                _refuse_syntax(parsed)
                found = vectors.nearest(embed(plain), k, devices, where)
                results += zip(found, [{}] * len(found), strict=True)
                continue
            queries = self._queries(index, plain, parsed, unit(embed(plain)))
            ranker = Ranker(
                index, vectors, labels, self._passages, lambda passages: unit(embed([*passages])), devices, exact
            )
            results += zip(ranker.rank(queries, k, where), (query.marked for query in queries), strict=True)
            unknown += (text for text, query in zip(batch, queries, strict=True) if not query.terms)
        _note_unknown(unknown, len(texts))
        return results

    def add_passages(
        self, hits: list[list[dict[str, Any]]], terms: list[Mapping[str, float]], marks: Sequence[str]
    ) -> None:
        """Give each query's hits the best `passage` of their texts, and the same with its terms `marked`."""
        for own, weights in zip(hits, terms, strict=True):
            passages = self._passages.best([hit["text"] for hit in own], weights, SHOWN_PASSAGE)
            for hit, (passage, found) in zip(own, passages, strict=True):
                hit["passage"], hit["marked"] = passage, marked(passage, found, *marks)

    def _queries(
        self, index: Bm25, texts: list[Text], parsed: list[syntax.Parsed | None], directions: Vectors
    ) -> list[Query]:
        words = self._reader.tokenize(texts)
        distinct = list({word for own in words for word in own})
        names = dict(zip(distinct, self._reader.search_terms(distinct), strict=True))
        terms, phrases = index.terms(names.values()), Phrases(index, self._collection.labels, self._reader)
        queries = []
        for text, own, operators, direction in zip(texts, words, parsed, directions, strict=True):
            weights, scale = term_weights(Counter(map(names.__getitem__, own)), terms)
            least = min(LEAST_MARKED, LEAST_MARKED_SHARE * max((terms[name].weight for name in weights), default=0))
            quoted = operators and self._reader.search_terms(self._reader.rules.cut(" ".join(operators.required)))
            shown = {name: w for name, w in weights.items() if terms[name].weight >= least or name in (quoted or ())}
            queries.append(
                Query(
                    direction,
                    [(terms[name], weight) for name, weight in weights.items()],
                    scale,
                    shown,
                    operators and phrases.allowed(operators),
                    phrases.code_holders(as_string(text), own),
                )
            )
        return queries

    @cached_property
    def _index(self) -> Bm25 | None:
        """None where some documents come from a format-1 model that kept no texts."""
        collection = self._collection
        parts = [part.postings for part in collection.parts if part.postings]
        if len(parts) < len(collection.parts):
            return None
        return Bm25(parts, collection.offsets, collection.vector_index.copies)


def _refuse_syntax(parsed: list[syntax.Parsed | None]) -> None:
    if any(one and (one.required or one.excluded) for one in parsed):
        raise JaxcaError(
            "cannot look for a phrase or leave out a word: this model is of format 1 and was trained with "
            "keep_texts=false, so it has no index of words. Search for plain words, or train it again."
        )


def _note_unknown(unknown: list[Text], count: int) -> None:
    if unknown:
        which = "the query" if count == 1 else f"{len(unknown):,} of the {count:,} queries, such as {unknown[0]!r:.60}"
        log.warning(f"No document holds any word of {which}. Any match rests on spelling alone.")

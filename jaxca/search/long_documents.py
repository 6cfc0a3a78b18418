"""Scoring a very long document by its best passage, which neither its vector nor its BM25 score would show."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxca.data.read.documents import Text
from jaxca.data.vectors import unit
from jaxca.search.bm25 import K1
from jaxca.search.candidates import Query
from jaxca.search.collection import Collection
from jaxca.search.dense import Vectors
from jaxca.search.found import NOTHING, Found, Rows
from jaxca.search.passages import Passages
from jaxca.search.query_terms import WeightedTerm
from jaxca.search.ranking import SURE

LONG_WORDS = 4000
PASSAGE_CHARACTERS = 700
MOST_READ = 8
"""The long documents that are read for one query."""


@dataclass(frozen=True)
class LongDocuments:
    collection: Collection
    passages: Passages

    @cached_property
    def rows(self) -> Rows:
        """The long documents, if their texts are kept."""
        if not self.collection.labels.has_texts:
            return NOTHING.rows
        parts = zip(self.collection.parts, self.collection.offsets.tolist(), strict=False)
        found = [start + np.flatnonzero(part.postings.lengths >= LONG_WORDS) for part, start in parts if part.postings]
        return np.concatenate([NOTHING.rows, *found])

    def score(self, query: Query, weighted: Sequence[WeightedTerm], embed: Callable[[list[Text]], Vectors]) -> Found:
        """Return long documents with their best passage's score, less their own cosine, which the ranking adds."""
        rows = self._hopeful(query, weighted)
        if not len(rows):
            return NOTHING
        weights = {name: weight for names, _, weight in weighted for name in names}
        texts: list[Text] = []
        lexical = []
        for passage, found in self.passages.best(self.collection.labels.texts_of(rows), weights, PASSAGE_CHARACTERS):
            texts.append(passage)
            counts = Counter(name for _, _, name in found)
            totals = [(sum(counts[name] for name in names), weight) for names, _, weight in weighted]
            lexical.append(sum(weight * count / (count + K1) for count, weight in totals))
        gains = np.vecdot(unit(embed(texts)) - self.collection.vector_index.directions_of(rows), query.direction)
        return Found(rows, np.array(lexical, np.float32) + gains).merged(query.matches.at(rows))

    def _hopeful(self, query: Query, weighted: Sequence[WeightedTerm]) -> Rows:
        """Return the long documents that would be among the best, if one passage held each of their terms once."""
        at_best = np.zeros(len(self.rows), np.float32)
        for _, term, weight in weighted:
            at_best += (term.impacts_at(self.rows) > 0) * np.float32(weight / (1 + K1))
        least = max(query.matches.best(SURE, SURE, None).kth_score(SURE), 0)
        # Where several hold the same terms, those that hold them more often go first.
        ranked = Found(self.rows, at_best + query.matches.at(self.rows).scores)
        return ranked.where(at_best > least).best(MOST_READ).rows

"""One ranking from BM25 and the vectors.

1. A document scores its cosine with the query, plus its BM25 score, which is scaled by its spread. A very long one
   takes the score of its best passage, if that is higher.
2. The best documents gain by their cosine with the very best, which brings in what the query left unsaid.
3. Documents that hold a rare code of the query go first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxca.runtime.devices import Devices
from jaxca.search import candidates
from jaxca.search.candidates import Query
from jaxca.search.dense import VectorIndex, inverse_lengths
from jaxca.search.found import Found, Mask, both


@dataclass(frozen=True)
class RankingWeights:
    """What the words and the feedback are worth, beside a cosine. A model may store its own."""

    lexical: float = 0.15
    """For each unit of the spread of BM25's scores over the documents."""
    feedback: float = 0.8


POOL = 30
"""The documents that get feedback."""
LEADERS = 5
"""The documents that give it."""
LEADER_TEMPERATURE = 0.1
"""A leader that is this share behind the best document has 1/e of its say."""

# These trade time for agreement with the exact ranking.
LEAST_FOR_CANDIDATES = 20_000
"""Fewer documents than this are always ranked exactly."""
SURE = 10
"""The results that matter most."""
LIKELY_COSINE = 0.4
"""Where the `SURE` best candidates do not score this much, a document may beat them by its vector alone."""

_ROWS_TOGETHER = 1024
"""So many vectors stay in the processor's cache."""
_TINY = 1e-4


class Scored(NamedTuple):
    found: Found
    """The best rows, in order."""
    first_scores: Found
    """The same rows as step 1 left them."""


@dataclass(frozen=True)
class Ranker:
    vectors: VectorIndex
    weights: RankingWeights
    devices: Devices
    exact: bool = False
    """Whether to rank every document, however many there are."""

    def rank(self, queries: Sequence[Query], k: int, where: Mask = None) -> list[Found]:
        """Return each query's `k` best rows among `where`. Neither changes a row's score, which is at most 1."""
        pools = self._best(queries, POOL, SURE, None, self.weights.feedback)
        results = [pool.found for pool in pools]
        if where is not None or k > SURE:
            others = self._best(queries, k, k, where, 0)
            results = [fed.merged(rest.found).within(where).best(k) for fed, rest in zip(results, others, strict=True)]

        ranked = []
        for query, pool, found in zip(queries, pools, results, strict=True):
            # The best document keeps its share of a perfect score when it gets all the feedback that there is.
            top = max(pool.first_scores.kth_score(1), _TINY)
            scale = query.perfect_score * (1 + self.weights.feedback / top)
            if query.code_holders is None:
                ranked.append(Found(found.rows[:k], found.scores[:k] / scale))
            else:
                ranked.append(self._codes_first(query, found, scale, where, k))
        return ranked

    def _best(self, queries: Sequence[Query], count: int, sure: int, where: Mask, feedback: float) -> list[Scored]:
        """Return each query's `count` best rows. The first `sure` matter most."""
        if all(query.allowed is None for query in queries):
            return self._best_among(queries, count, sure, where, feedback)
        return [self._best_among([one], count, sure, both(one.allowed, where), feedback)[0] for one in queries]

    def _best_among(
        self, queries: Sequence[Query], count: int, sure: int, allowed: Mask, feedback: float
    ) -> list[Scored]:
        def score(some: Sequence[Query], chosen: list[Found]) -> list[Scored]:
            pairs = zip(some, chosen, strict=True)
            chosen = [found.merged(query.long_documents.within(allowed)) for query, found in pairs]
            return self._score(some, chosen, count, feedback)

        def scan(some: Sequence[Query]) -> list[Scored]:
            return score(some, candidates.by_scan(some, self.vectors, count, allowed, self.devices))

        size = len(self.vectors) if allowed is None else int(np.count_nonzero(allowed))
        if size < LEAST_FOR_CANDIDATES:
            return score(queries, candidates.by_product(queries, self.vectors, count, allowed))
        if self.exact:
            return scan(queries)

        results = score(queries, candidates.by_words(queries, size, count, sure, allowed))
        # The less a model relies on words, the further its candidates have to be ahead.
        least = LIKELY_COSINE * RankingWeights.lexical / max(self.weights.lexical, _TINY)
        weak = [number for number, result in enumerate(results) if result.first_scores.kth_score(sure) < least]
        if weak:
            for number, result in zip(weak, scan([queries[number] for number in weak]), strict=True):
                results[number] = result
        return results

    def _score(self, queries: Sequence[Query], chosen: list[Found], count: int, feedback: float) -> list[Scored]:
        """Take steps 1 and 2 for rows that have their BM25 scores, and keep the `count` best."""
        width = max([1, *(len(found.rows) for found in chosen)])
        step = max(_ROWS_TOGETHER // width, 1)
        results = []
        for start in range(0, len(queries), step):
            run = slice(start, start + step)
            results += self._score_together(queries[run], chosen[run], width, count, feedback)
        return results

    def _score_together(
        self, queries: Sequence[Query], chosen: list[Found], width: int, count: int, feedback: float
    ) -> list[Scored]:
        rows = np.zeros((len(queries), width), np.int64)
        scores = np.full((len(queries), width), -np.inf, np.float32)
        for number, found in enumerate(chosen):
            rows[number, : len(found.rows)] = found.rows
            scores[number, : len(found.rows)] = found.scores
        vectors = self.vectors.codes(rows.ravel()).astype(np.float32, copy=False).reshape(len(queries), width, -1)
        inverse_norms = inverse_lengths(vectors)
        directions = np.array([query.direction for query in queries])
        scores += np.minimum(np.vecdot(vectors, directions[:, None]) * inverse_norms, 1)

        each_query = np.arange(len(queries))[:, None]
        best = (each_query, np.lexsort((rows, -scores))[:, :count])
        first_rows = rows[best]
        first_scores = scores[best]
        scores = first_scores + feedback * _cosines_with_leaders(vectors[best], inverse_norms[best], first_scores)
        order = (each_query, np.lexsort((first_rows, -scores)))
        rows = first_rows[order]
        scores = scores[order]

        results = []
        for number, found in enumerate(chosen):
            held = (number, slice(len(found.rows)))
            results.append(Scored(Found(rows[held], scores[held]), Found(first_rows[held], first_scores[held])))
        return results

    def _codes_first(self, query: Query, found: Found, scale: float, where: Mask, k: int) -> Found:
        """Take step 3: the documents with a code get the upper half of the scale, and the others the lower."""
        holders = both(query.code_holders, both(query.allowed, where))
        assert holders is not None
        lexical = query.matches.at(np.flatnonzero(holders)).best(k + _ROWS_TOGETHER)
        (coded,) = self._score([query], [lexical], k, 0)
        rows, scores = coded.found.merged(found)
        scores = scores / scale
        return Found(rows, np.where(holders[rows], np.maximum(scores, 0) + 1, scores) / 2).best(k)


def _cosines_with_leaders(
    vectors: Float32[np.ndarray, "queries rows dim"],
    inverse_norms: Float32[np.ndarray, "queries rows"],
    scores: Float32[np.ndarray, "queries rows"],
) -> Float32[np.ndarray, "queries rows"]:
    """Return each row's mean cosine with the first rows. It is never below 0, so the pool stays ahead of other rows."""
    tops = np.maximum(scores[:, :1], _TINY)
    shares = np.exp((scores[:, :LEADERS] / tops - 1) / LEADER_TEMPERATURE)
    shares *= inverse_norms[:, :LEADERS] / (shares.sum(1, keepdims=True) + 1e-15)
    centres = (shares[:, :, None] * vectors[:, :LEADERS]).sum(1, keepdims=True)
    return np.maximum(np.vecdot(vectors, centres) * inverse_norms, 0)

"""One ranking from BM25 and the vectors.

1. A document scores its cosine with the query, plus its BM25 score, which is scaled by its spread.
2. The best documents gain by their cosine with the very best, which brings in what the query left unsaid.
3. Documents that hold a rare code of the query go first.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxca.data.corpus import offsets_of
from jaxca.runtime.devices import Devices
from jaxca.search.dense import VectorIndex, inverse_lengths
from jaxca.search.found import Found, Mask, both
from jaxca.search.matches import Matches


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
CANDIDATES = 64
"""The documents with the highest BM25 that get a cosine. There are at least twice as many as results."""
SURE = 10
LIKELY_COSINE = 0.4
"""Where the `SURE` best candidates do not score this much, a document may beat them by its vector alone."""

_TOGETHER = 32
_SCANNED_TOGETHER = 1 << 22
"""The matches that an exact ranking holds at once, over all its queries."""
_ROUNDING = 1e-4


class Query(NamedTuple):
    direction: Float32[np.ndarray, " dim"]
    """Its unit vector, or zeros."""
    matches: Matches
    perfect_score: float
    """What step 1 would give a document that matched it perfectly."""
    allowed: Mask = None
    code_holders: Mask = None


@dataclass(frozen=True)
class Ranker:
    vectors: VectorIndex
    weights: RankingWeights
    devices: Devices
    exact: bool = False
    """Whether to rank every document, however many there are."""

    def rank(self, queries: Sequence[Query], k: int, where: Mask = None) -> list[Found]:
        """Return each query's `k` best rows among `where`. Neither changes a row's score, which is at most 1."""
        pools = self._best(queries, POOL, SURE, None)
        results = []
        for start in range(0, len(queries), _TOGETHER):
            results += self._with_feedback(pools[start : start + _TOGETHER])
        if where is not None or k > SURE:
            others = self._best(queries, k, k, where)
            results = [fed.merged(rest).within(where) for fed, rest in zip(results, others, strict=True)]

        ranked = []
        for query, pool, found in zip(queries, pools, results, strict=True):
            # The best document keeps its share of a perfect score when it gets all the feedback that there is.
            top = max(_kth_score(pool, 1), _ROUNDING)
            scale = query.perfect_score * (1 + self.weights.feedback / top)
            if query.code_holders is None:
                rows, scores = found.best(k)
                ranked.append(Found(rows, scores / scale))
            else:
                ranked.append(self._codes_first(query, found, scale, where).best(k))
        return ranked

    def _best(self, queries: Sequence[Query], count: int, sure: int, where: Mask) -> list[Found]:
        """Take step 1, and return each query's `count` best rows in order. The first `sure` matter most."""
        if all(query.allowed is None for query in queries):
            return self._best_among(queries, count, sure, where)
        return [self._best_among([query], count, sure, both(query.allowed, where))[0] for query in queries]

    def _best_among(self, queries: Sequence[Query], count: int, sure: int, allowed: Mask) -> list[Found]:
        size = len(self.vectors) if allowed is None else int(np.count_nonzero(allowed))
        if size < LEAST_FOR_CANDIDATES:
            return self._of_every_row(queries, count, allowed)
        if self.exact:
            return self._by_scan(queries, count, allowed)
        candidates = [query.matches.best(max(CANDIDATES, 2 * count), sure, allowed) for query in queries]
        results = [found.best(count) for found in self._plus_cosines(queries, candidates)]
        # The less a model relies on words, the further its candidates have to be ahead.
        least = LIKELY_COSINE * RankingWeights.lexical / max(self.weights.lexical, _ROUNDING)
        weak = [number for number, found in enumerate(results) if _kth_score(found, sure) < least]
        for number, found in zip(weak, self._by_scan([queries[i] for i in weak], count, allowed), strict=True):
            results[number] = found
        return results

    def _of_every_row(self, queries: Sequence[Query], count: int, allowed: Mask) -> list[Found]:
        """Rank few rows by one matrix product. Its rounding depends on the batch, so the best are then scored again."""
        rows = np.arange(len(self.vectors)) if allowed is None else np.flatnonzero(allowed)
        directions = self.vectors.directions if allowed is None else self.vectors.directions_of(rows)
        results = []
        for start in range(0, len(queries), _TOGETHER):
            batch = queries[start : start + _TOGETHER]
            for query, rough in zip(batch, np.array([query.direction for query in batch]) @ directions.T, strict=True):
                lexical = query.matches.dense(len(self.vectors)) if allowed is None else query.matches.at(rows).scores
                rough += lexical
                least = np.partition(rough, -count)[-count] if count < len(rough) else -np.inf
                best = (rough >= least - _ROUNDING).nonzero()[0]
                scores = lexical.take(best) + np.vecdot(directions.take(best, 0), query.direction)
                results.append(Found(rows.take(best), scores).where(scores != 0).best(count))
        return results

    def _by_scan(self, queries: Sequence[Query], count: int, allowed: Mask) -> list[Found]:
        """Scan all vectors for the nearest, and add every match whose BM25 could make up for a lower cosine."""
        if not queries:
            return []
        nearest = self.vectors.nearest(np.array([query.direction for query in queries]), count, self.devices, allowed)
        results = []
        step = max(_SCANNED_TOGETHER // len(self.vectors), 1)
        for start in range(0, len(queries), step):
            results += self._with_matches(queries[start : start + step], nearest[start : start + step], count, allowed)
        return results

    def _with_matches(self, queries: Sequence[Query], nearest: list[Found], count: int, allowed: Mask) -> list[Found]:
        matches = [query.matches.every(allowed) for query in queries]
        leading = self._plus_cosines(queries, [found.best(2 * count) for found in matches])
        results = []
        hopeful = []
        for query, near, scored, found in zip(queries, nearest, leading, matches, strict=True):
            best = Found(near.rows, near.scores + query.matches.at(near.rows).scores).merged(scored).best(count)
            highest_cosine = float(near.scores[-1:].max(initial=0)) + _ROUNDING  # a zero vector is never near
            results.append(best)
            hopeful.append(found.where(found.scores >= _kth_score(best, count) - highest_cosine))
        others = self._plus_cosines(queries, hopeful)
        return [best.merged(rest).best(count) for best, rest in zip(results, others, strict=True)]

    def _plus_cosines(self, queries: Sequence[Query], lexical: list[Found]) -> list[Found]:
        offsets = offsets_of(np.array([len(found.rows) for found in lexical])).tolist()
        rows = np.concatenate([found.rows for found in lexical])
        scores = np.concatenate([found.scores for found in lexical])
        scores += self.vectors.cosines([query.direction for query in queries], rows, offsets)
        return [Found(rows[span], scores[span]) for span in map(slice, offsets, offsets[1:])]

    def _with_feedback(self, pools: list[Found]) -> list[Found]:
        """Take step 2. No score falls, so the pool stays ahead of all other rows."""
        rows = np.zeros((len(pools), POOL), np.int64)
        scores = np.full((len(pools), POOL), -np.inf, np.float32)
        for number, pool in enumerate(pools):
            rows[number, : len(pool.rows)] = pool.rows
            scores[number, : len(pool.rows)] = pool.scores
        vectors = self.vectors.codes(rows.ravel()).astype(np.float32).reshape(len(pools), POOL, -1)
        inverse_norms = inverse_lengths(vectors)

        tops = np.maximum(scores[:, :1], _ROUNDING)
        shares = np.exp((scores[:, :LEADERS] / tops - 1) / LEADER_TEMPERATURE)
        shares *= self.weights.feedback / (shares.sum(1, keepdims=True) + 1e-30)
        shares *= inverse_norms[:, :LEADERS]
        centres = (shares[:, :, None] * vectors[:, :LEADERS]).sum(1, keepdims=True)
        scores += np.maximum(np.vecdot(vectors, centres) * inverse_norms, 0)
        return [Found(pool.rows, own[: len(pool.rows)]) for pool, own in zip(pools, scores, strict=True)]

    def _codes_first(self, query: Query, found: Found, scale: float, where: Mask) -> Found:
        """Take step 3: the documents with a code get the upper half of the scale, and the others the lower."""
        holders = both(query.code_holders, both(query.allowed, where))
        assert holders is not None
        (coded,) = self._plus_cosines([query], [query.matches.at(np.flatnonzero(holders))])
        rows, scores = coded.merged(found)
        scores = scores / scale
        return Found(rows, np.where(holders[rows], np.maximum(scores, 0) + 1, scores) / 2)


def _kth_score(found: Found, k: int) -> float:
    """Return the score that a row needs to be among the `k` best of an ordered result."""
    return float(found.scores[k - 1]) if len(found.rows) >= k else -math.inf

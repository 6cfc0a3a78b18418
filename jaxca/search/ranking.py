"""One ranking from BM25 and the vectors.

1. A document's score is its cosine with the query plus its BM25 score, which is scaled by its spread.
2. A long document takes the score of its best passage, if that is higher.
3. The best documents gain by their cosine with the very best, which brings in what the query left unsaid.
4. Documents that hold a rare code of the query go first.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxca.runtime.devices import Devices
from jaxca.search.bm25 import Bm25, Match, Term, Weighted, kth_largest
from jaxca.search.dense import VectorIndex, Vectors
from jaxca.search.found import NOTHING, Found, Mask, both
from jaxca.search.labels import Labels
from jaxca.search.passages import Passages

LEXICAL = 0.15
"""What a BM25 score is worth, against the cosine, for each unit of its spread over the documents."""
POOL, LEADERS = 30, 3
"""The documents that get feedback, and those that give it."""
FEEDBACK, LEADER_TEMPERATURE = 1.2, 0.07
FULL_FEEDBACK = 1.5
"""Where the best document scores less than this, it may be a poor match, and the feedback is weaker."""
LONG_CANDIDATES, SCORED_PASSAGE = 24, 700
"""The long documents that are read for a query, and the characters of a passage."""
PASSAGE_COSINE, LIKELY_PASSAGE_COSINE = 0.7, 0.25
"""What a passage may get from its vector, before it is read: at best, and as a large collection assumes."""

LEAST_FOR_CANDIDATES = 20_000
"""Fewer documents than this are always ranked in full."""
CANDIDATES, WIDENING = 128, 4
"""The rows that are scored first, and how many times more are scored if those are not enough."""
SURE = 10
"""The least number of results that have to be clear of the rows that were not scored."""
LIKELY_COSINE, LIKELY_COMMON = 0.4, 0.5
"""Few of the rows that were not scored have a higher cosine, or a larger share of the common terms' weight."""
_NEARLY, _ROUNDING, _FED_TOGETHER = 0.9, 1e-4, 16


class Query(NamedTuple):
    direction: Float32[np.ndarray, " dim"]
    """Its unit vector, or zeros."""
    terms: Weighted
    scale: float
    """What step 1 would give a document that matched it perfectly."""
    marked: Mapping[str, float]
    """The weights of its terms, without those that say next to nothing."""
    allowed: Mask = None
    code_holders: Mask = None


def term_weights(counts: Mapping[str, int], terms: Mapping[str, Term]) -> tuple[dict[str, float], float]:
    """Return the weights of a query's known terms, and the score of a perfect match.

    The weights give BM25 the same spread for any query, less the share of the terms that no document holds.
    """
    weights = {name: count * terms[name].weight for name, count in counts.items()}
    known, total = {name: weight for name, weight in weights.items() if terms[name].share}, sum(weights.values())
    variance = sum(w * w * terms[name].share * max(1 - terms[name].share, 0.1) for name, w in known.items())
    factor = LEXICAL * sum(known.values()) / total / math.sqrt(variance) if known else 0
    return {name: factor * weight for name, weight in known.items()}, 1 + factor * total


@dataclass(frozen=True)
class Ranker:
    index: Bm25
    vectors: VectorIndex
    labels: Labels
    passages: Passages
    directions_of: Callable[[list[str]], Vectors]
    """Embeds passages as unit vectors."""
    devices: Devices
    exact: bool = False
    """Whether to rank every document, however many there are."""

    def rank(self, queries: Sequence[Query], k: int, where: Mask = None) -> list[Found]:
        """Return each query's `k` best rows among `where`. Neither changes a row's score, which is at most 1."""
        pools = self._best(queries, POOL, SURE, None)
        pools = [self._with_passages(query, pool, None, SURE) for query, pool in zip(queries, pools, strict=True)]
        others = self._best(queries, k, k, where) if where is not None or k > SURE else [NOTHING] * len(queries)
        filtered, results = self.index.copies.within(where), []
        for query, (found, growth), rest in zip(queries, self._with_feedback(pools), others, strict=True):
            if len(rest.rows):
                found = found.merged(rest if where is None else self._with_passages(query, rest, where, k))
            found = Found(found.rows, found.scores / (scale := query.scale * growth))
            if query.code_holders is None:
                copies = filtered if query.allowed is None else filtered.within(both(query.allowed, where))
                results.append(copies.expand(found, k))
            else:
                results.append(self._codes_first(query, found, scale, where, k))
        return results

    def _best(self, queries: Sequence[Query], count: int, sure: int, where: Mask) -> list[Found]:
        """Take step 1 for the rows that share rare words with a query, and scan the vectors where those are weak."""
        results, to_scan = [NOTHING] * len(queries), defaultdict[int | None, list[int]](list)
        usual = self.index.copies.within(where).scored
        usual_is_large = self._is_large(usual)
        for number, query in enumerate(queries):
            own = None if query.allowed is None else self.index.copies.within(both(query.allowed, where)).scored
            if usual_is_large if own is None else self._is_large(own):
                match = Match(query.terms, self.index.size, usual if own is None and where is not None else own)
                results[number] = self._of_candidates(query, match, count, sure)
                if _floor(results[number], sure) > LIKELY_COSINE + LIKELY_COMMON * match.common_weight:
                    continue
            to_scan[None if own is None else number].append(number)
        for key, numbers in to_scan.items():
            allowed = usual if key is None else self.index.copies.within(both(queries[key].allowed, where)).scored
            directions, large = np.array([queries[number].direction for number in numbers]), self._is_large(allowed)
            nearest = self.vectors.nearest(
                directions, _candidates(count) if large else 2 * count, self.devices, allowed
            )
            for number, near in zip(numbers, nearest, strict=True):
                results[number] = self._after_scan(queries[number], near, allowed, count, large)
        return results

    def _is_large(self, allowed: Mask) -> bool:
        size = self.index.size if allowed is None else int(np.count_nonzero(allowed))
        return not self.exact and size >= LEAST_FOR_CANDIDATES

    def _of_candidates(self, query: Query, match: Match, count: int, sure: int) -> Found:
        """Score the rows with the highest BM25, and more of them if it hardly tells the last ones from the best."""
        lexical = match.best(size := _candidates(count))
        scored = self._scored(query, lexical)
        found = scored.best(count)
        if len(lexical.rows) < size:
            return found
        if lexical.scores.min() + _NEARLY * (scored.scores - lexical.scores).max() <= _floor(found, sure):
            return found
        return self._scored(query, match.best(WIDENING * size)).best(count)

    def _after_scan(self, query: Query, near: Found, allowed: Mask, count: int, large: bool) -> Found:
        """Add rows in the order of their BM25, for as long as that can make up for a cosine below those `near`.

        On a large collection, that stops after two rounds.
        """
        match, size = Match(query.terms, self.index.size, allowed), _candidates(count)
        found = self._scored(query, Found(rows := np.sort(near.rows), match.at(rows))).best(count)
        ceiling = float(near.scores[-1:].max(initial=0)) + _ROUNDING  # a zero vector is never near, and has 0
        waiting = match.reaching(_floor(found, count) - ceiling)
        while len(waiting.rows) and not (large and size > WIDENING * _candidates(count)):
            taken = waiting.scores >= kth_largest(waiting.scores, size)
            found = self._scored(query, waiting.where(taken)).merged(found).best(count)
            waiting, size = waiting.where(~taken & (waiting.scores >= _floor(found, count) - ceiling)), WIDENING * size
        return found

    def _scored(self, query: Query, lexical: Found) -> Found:
        return Found(lexical.rows, lexical.scores + self.vectors.cosines(query.direction, lexical.rows))

    def _with_passages(self, query: Query, found: Found, where: Mask, sure: int) -> Found:
        """Take step 2, for the long documents whose words could lift a passage among the `sure` best."""
        if not (len(self.index.long_rows) and self.labels.has_texts):
            return found
        long, allowed = self.index.long_scores(query.terms), both(query.allowed, where)
        cosine = LIKELY_PASSAGE_COSINE if self.index.size >= LEAST_FOR_CANDIDATES else PASSAGE_COSINE
        least, norm = max(_floor(found, sure) - cosine, 0), self.index.passage_norm
        hopeful = long.scores > least
        if not hopeful.any():
            return found
        rows = long.where(hopeful if allowed is None else hopeful & allowed[long.rows]).best(LONG_CANDIDATES).rows
        rows = rows.compress([self.passages.may_reach(r, query.marked, least * (1 + norm)) for r in rows.tolist()])
        if not len(rows):
            return found
        passages = list(self.passages.best(self.labels.texts_of(rows), query.marked, SCORED_PASSAGE))
        counts = (Counter(term for *_, term in own) for _, own in passages)
        lexical = [sum(query.marked[term] * n / (n + norm) for term, n in own.items()) for own in counts]
        cosines = np.vecdot(self.directions_of([passage for passage, _ in passages]), query.direction)
        new = Found(rows, cosines + np.array(lexical, np.float32))
        return found.merged(new).best(len(found.rows) + len(rows))

    def _with_feedback(self, results: list[Found]) -> Iterator[tuple[Found, float]]:
        """Take step 3, and tell by what factor it can raise the top score. No score falls."""
        for run in (results[start : start + _FED_TOGETHER] for start in range(0, len(results), _FED_TOGETHER)):
            rows, scores = np.zeros((len(run), POOL), np.int64), np.full((len(run), POOL), -np.inf, np.float32)
            for place, found in enumerate(run):
                rows[place, : len(found.rows)], scores[place, : len(found.rows)] = (
                    found.rows[:POOL],
                    found.scores[:POOL],
                )
            distinct, places = np.unique(rows, return_inverse=True)
            directions = self.vectors.directions(distinct).take(places.reshape(rows.shape), 0)
            tops = np.maximum(scores[:, :1], _ROUNDING)
            strengths = FEEDBACK * np.minimum(tops / FULL_FEEDBACK, 1)
            shares = np.exp((scores[:, :LEADERS] / tops - 1) / LEADER_TEMPERATURE)
            shares *= strengths / (shares.sum(1, keepdims=True) + 1e-30)
            leaders = (shares[:, :, None] * directions[:, :LEADERS]).sum(1, keepdims=True)
            scores += np.maximum(np.vecdot(directions, leaders), 0)
            for found, own, growth in zip(run, scores, (1 + strengths / tops)[:, 0].tolist(), strict=True):
                yield Found(found.rows, np.concatenate([own[: len(found.rows)], found.scores[POOL:]])), growth

    def _codes_first(self, query: Query, found: Found, scale: float, where: Mask, k: int) -> Found:
        """Take step 4: the documents with a code get the upper half of the scale, and the others the lower."""
        allowed = self.index.copies.within(both(query.allowed, where))
        holding = allowed.within(both(query.code_holders, both(query.allowed, where)))
        rows = np.flatnonzero(holding.scored)  # type: ignore[arg-type]
        own = self._scored(query, Found(rows, Match(query.terms, self.index.size).at(rows)))
        first = holding.expand(Found(rows, own.scores / scale).merged(found), k)
        rows, scores = Found(first.rows, np.maximum(first.scores, 0) + 1).merged(allowed.expand(found, k)).best(k)
        return Found(rows, scores / 2)


def _candidates(count: int) -> int:
    return max(CANDIDATES, 4 * count)


def _floor(found: Found, count: int) -> float:
    """Return the score that a row needs to be among the `count` best of an ordered result."""
    return float(found.scores[count - 1]) if len(found.rows) >= count else -math.inf

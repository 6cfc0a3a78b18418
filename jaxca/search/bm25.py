"""BM25 over a collection's parts. A term's scores are worked out when a query first uses it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int, UInt64

from jaxca.data.text.vocabulary import keys_of
from jaxca.search.cache import Cache
from jaxca.search.copies import Copies
from jaxca.search.found import NOTHING, Found, Mask, Rows
from jaxca.search.postings import Postings

K1, B = 0.9, 0.6
BURSTINESS = 0.25
"""A term weighs more by this power of its mean count where it occurs: the subject of a text tends to recur in it."""
COMMON = 1 / 12
"""A term in a larger share of the documents gets a score for each of them, which is looked up and not added."""
LONG, PASSAGE_WORDS = 1000, 110
"""From `LONG` words on, a document is also judged by its best passage."""
SHORTLIST = 8
"""For each candidate, the entries of rare terms whose rows get their common terms' scores too."""
CACHE_BYTES = 1 << 28
_TINY = 1e-30


class Term(NamedTuple):
    share: float
    """Of the documents that hold it."""
    weight: float
    rows: Rows | None
    """None for a common term, whose `impacts` are those of all rows."""
    impacts: Float32[np.ndarray, " n"]
    """`tf / (tf + k)`, where `k` grows with the document's length."""
    long_impacts: Float32[np.ndarray, " long"] | None
    """A guess at the same in the best passage of each long document, if any of them holds it."""


Weighted = Sequence[tuple[Term, float]]
"""A query's terms, each with its weight in that query."""


class Bm25:
    """Copies count as one document, and only the first of them is scored."""

    def __init__(self, parts: Sequence[Postings], offsets: Int[np.ndarray, " parts+1"], same_vectors: Copies) -> None:
        self._parts, self._starts, self.size = parts, offsets[:-1].tolist(), int(offsets[-1])
        self._terms = Cache[str, Term](CACHE_BYTES)
        suspects = np.zeros(self.size, bool)
        suspects[same_vectors.rows] = suspects[same_vectors.originals] = True
        prints = np.concatenate(list(map(Postings.fingerprints, parts, np.split(suspects, offsets[1:-1]))))
        self.copies = same_vectors.keeping(prints[same_vectors.rows] == prints[same_vectors.originals])
        lengths = np.concatenate([part.lengths for part in parts])
        lengths[self.copies.rows] = 0
        self.documents = max(int(np.count_nonzero(lengths)), 1)
        self._norms = _length_norms(lengths)
        self.long_rows = np.flatnonzero(lengths >= LONG)
        self.passage_norm = K1 * (1 - B + B * min(PASSAGE_WORDS * self.documents / max(int(lengths.sum()), 1), 2))
        """BM25's `k` for a passage, which counts as at most twice as long as the average document."""

    def terms(self, names: Iterable[str]) -> dict[str, Term]:
        """Look terms up. One that no document holds has a share of 0, and the weight of the rarest."""
        found = {name: self._terms.get(name) for name in names}
        if new := [name for name, term in found.items() if term is None]:
            keys = keys_of(new)
            for name, *spans in zip(new, *(_spans(part, keys) for part in self._parts), strict=True):
                term = self._term(spans)
                size = 500 + 3 * term.impacts.nbytes + 4 * len(self.long_rows)
                found[name] = self._terms.put(name, term, size)
        return found  # type: ignore[return-value]

    def holding_all(self, terms: Iterable[Term]) -> Rows:
        """Return the rows that hold every one of the terms, without their copies."""
        rarest, *others = sorted(terms, key=lambda term: term.share)
        rows = np.flatnonzero(rarest.impacts) if rarest.rows is None else rarest.rows[rarest.impacts > 0]
        for term in others if len(rows) else ():
            if term.rows is None:
                rows = rows[term.impacts[rows] > 0]
            else:
                rows = rows[term.rows.take(term.rows.searchsorted(rows), mode="clip") == rows]
        return rows

    def long_scores(self, query: Weighted) -> Found:
        """Return what each long document's best passage would score, if it held all of the document's terms."""
        scores = np.zeros(len(self.long_rows), np.float32)
        for term, weight in query:
            if term.long_impacts is not None:
                scores += weight * term.long_impacts
        return Found(self.long_rows, scores)

    def _term(self, spans: list[tuple[int, int]]) -> Term:
        """Gather a term's entries. Those of a copy, and of a further form of the term, have an impact of 0."""
        own = [(part, start, a, b) for part, start, (a, b) in zip(self._parts, self._starts, spans, strict=True) if b]
        if not own:
            return Term(0.0, self._idf(1), *NOTHING, None)
        rows = np.concatenate([np.add(part.documents[a:b], start, dtype=np.int64) for part, start, a, b in own])
        counts = np.concatenate([part.counts[a:b] for part, _, a, b in own], dtype=np.float32)
        impacts = counts / (counts + self._norms.take(rows))
        frequency = int(np.count_nonzero(held := impacts > 0))
        weight = self._idf(frequency) * ((float(counts.sum(where=held)) + 1) / (frequency + 1)) ** BURSTINESS
        if 2 * frequency < len(rows):
            rows, counts, impacts = rows[held], counts[held], impacts[held]
        long_impacts, entries = None, rows.searchsorted(self.long_rows)
        if np.count_nonzero(in_long := rows.take(entries, mode="clip") == self.long_rows):
            in_passage = counts.take(entries, mode="clip") ** 0.125 * in_long
            long_impacts = in_passage / (in_passage + self.passage_norm)
        if frequency <= COMMON * self.size:
            return Term(frequency / self.documents, weight, rows, impacts, long_impacts)
        np.add.at(of_all := np.zeros(self.size, np.float32), rows, impacts)
        return Term(frequency / self.documents, weight, None, of_all, long_impacts)

    def _idf(self, frequency: int) -> float:
        return math.log(1 + (self.documents - frequency + 0.5) / (frequency + 0.5))


class Match:
    """One query's BM25 scores. Rare terms are added up at once, and common ones only for the rows asked for."""

    def __init__(self, query: Weighted, size: int, allowed: Mask = None) -> None:
        self._of_rare, self._allowed = np.zeros(size, np.float32), allowed
        self._rare_rows, self._common = [NOTHING.rows], list[tuple[np.ndarray, float]]()
        self.common_weight = 0.0
        """No document scores as much without a rare term."""
        for term, weight in query:
            if term.rows is None:
                self._common.append((term.impacts, weight))
                self.common_weight += weight
            else:
                self._rare_rows.append(term.rows)
                np.add.at(self._of_rare, term.rows, weight * term.impacts)

    def at(self, rows: Rows) -> Float32[np.ndarray, " n"]:
        scores = self._of_rare.take(rows)
        for impacts, weight in self._common:
            scores += weight * impacts.take(rows)
        return scores

    def best(self, count: int) -> Found:
        """Return, in the order of the rows, about `count` of the best: those that lead by their rare terms."""
        rows = np.concatenate(self._rare_rows)
        rows = rows if self._allowed is None else rows.compress(self._allowed.take(rows))
        scores = self._of_rare.take(rows)
        rows = rows.compress(scores >= kth_largest(scores[::4], SHORTLIST * count // 4))  # a sample will do
        rows.sort()
        rows = np.concatenate([rows[:1], rows[1:].compress(rows[1:] != rows[:-1])])
        scores = self.at(rows)
        kept = (scores >= kth_largest(scores, count)).nonzero()[0]
        if len(kept) > 4 * count:  # of many that tie, the earliest will do
            kept = np.sort(kept[np.argsort(-scores[kept], kind="stable")[: 4 * count]])
        return Found(rows.take(kept), scores.take(kept))

    def reaching(self, least: float) -> Found:
        """Return, in their order, all the rows that score at least `least`, and more than 0."""
        if least > self.common_weight:
            rows = np.flatnonzero(self._of_rare >= least - self.common_weight)
            found = Found(rows, self.at(rows))
            found = found.where(found.scores >= least)
        else:
            scores = sum((weight * impacts for impacts, weight in self._common), self._of_rare)
            found = Found(rows := np.flatnonzero(scores >= max(least, _TINY)), scores.take(rows))
        return found if self._allowed is None else found.where(self._allowed.take(found.rows))


def kth_largest(scores: Float32[np.ndarray, " n"], k: int) -> float:
    """Return the `k`th largest of scores, or else a number that only positive ones reach."""
    return max(float(np.partition(scores, -k)[-k]), _TINY) if k < len(scores) else _TINY


def _length_norms(lengths: Int[np.ndarray, " n"]) -> Float32[np.ndarray, " n"]:
    """Return BM25's `k` for each length. It is infinite for 0, so that such a row scores nothing."""
    mean = max(int(lengths.sum()), 1) / max(int(np.count_nonzero(lengths)), 1)
    return np.where(lengths > 0, K1 * (1 - B + B / mean * lengths), np.inf).astype(np.float32)


def _spans(part: Postings, keys: UInt64[np.ndarray, " n"]) -> Iterable[tuple[int, int]]:
    """Return where each key's entries start and stop, or zeros."""
    first, last = part.terms.searchsorted(keys), part.terms.searchsorted(keys, "right")
    held = first < last
    return zip((part.offsets[first] * held).tolist(), (part.offsets[last] * held).tolist(), strict=True)

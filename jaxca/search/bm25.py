"""BM25 over a collection's parts. A term's entries are gathered from the parts when a query first uses it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int, Int32, UInt8

from jaxca.data.corpus import offsets_of, split
from jaxca.data.text.compounds import Compounds
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.rules import is_lone_letter
from jaxca.search.cache import Cache
from jaxca.search.found import Rows
from jaxca.search.postings import Postings

K1 = 0.9
B = 0.55
"""BM25's saturation and its normalisation by length. Both are low, since a cosine already favours focused texts."""
LONGEST = 8
"""A document counts as at most this many times the mean length, so that one paragraph of a book can still be found."""
BURSTINESS = 0.25
"""A term weighs more by this power of its mean count where it occurs: the subject of a text tends to recur in it."""

FULL_IMPACT = 255
"""Impacts are kept as bytes, and this one stands for 1."""
COMMON_SHARE = 1 / 32
LEAST_COMMON = 2048
"""A term in more documents than both of these also gets a table of all rows' impacts, where a lookup is one step."""
LEAST_CACHE_BYTES = 1 << 27
CACHE_BYTES_PER_DOCUMENT = 64
"""Room for the tables of the common terms, which take longest to gather. It is a tenth of what the vectors take."""
_ENTRIES_TOGETHER = 1 << 16


class Term(NamedTuple):
    weight: float
    """Its IDF, times a factor for its burstiness."""
    rows: Int32[np.ndarray, " n"]
    """The documents that hold it, in ascending order."""
    impacts: UInt8[np.ndarray, " n"]
    """`tf / (tf + k)` in each of them, where `k` grows with the document's length."""
    table: UInt8[np.ndarray, " documents"] | None = None
    """The impacts of all rows, for a common term."""
    compounds: "Compounded | None" = None

    @property
    def nbytes(self) -> int:
        """About the memory that it takes."""
        own = 500 + self.rows.nbytes + self.impacts.nbytes + (0 if self.table is None else self.table.nbytes)
        return own + (self.compounds.term.nbytes if self.compounds else 0)

    def impacts_at(self, rows: Rows) -> UInt8[np.ndarray, " rows"]:
        """Return the impact of a known term in each of these rows, and 0 where it is absent."""
        if self.table is not None:
            return self.table.take(rows)
        places = self.rows.searchsorted(rows.astype(np.int32))
        return self.impacts.take(places, mode="clip") * (self.rows.take(places, mode="clip") == rows)


class Compounded(NamedTuple):
    """The longer words that hold a term. In a document that lacks the term itself, they count as its variant."""

    names: list[str]
    term: Term


class Bm25:
    """The terms of a collection, with BM25's weight for each term and its impact in each document."""

    def __init__(self, parts: Sequence[Postings], offsets: Int[np.ndarray, " parts+1"], compounds: Compounds) -> None:
        self.size = int(offsets[-1])
        self._parts = parts
        self._lexicons = [(np.asarray(part.terms), np.asarray(part.offsets)) for part in parts]
        self._compounds = compounds
        self._starts = offsets[:-1].astype(np.int32)
        self._terms = Cache[str, Term](max(CACHE_BYTES_PER_DOCUMENT * self.size, LEAST_CACHE_BYTES))
        self._mean_length = max(sum(int(part.lengths.sum()) for part in parts), 1) / self.size
        # Each document's length is rounded to one of 256 steps, so that one small table holds every impact.
        self._length_steps = np.concatenate([self._steps_of(part.lengths) for part in parts])
        steps = np.arange(256)
        self._impact_table = _bytes_of(self.impacts(steps[:, None] / 2, self._step_lengths[None, :])).ravel()

    def impacts(self, counts: np.ndarray, lengths: np.ndarray) -> Float32[np.ndarray, "*n"]:
        """Return BM25's `tf / (tf + k)` for terms with these counts in documents of these lengths."""
        relative_lengths = np.minimum(lengths / self._mean_length, LONGEST)
        return (counts / (counts + K1 * (1 - B + B * relative_lengths))).astype(np.float32)

    def terms(self, names: Iterable[str]) -> dict[str, Term]:
        """Look terms up. One that no document holds has no rows, and the weight of the rarest."""
        found: dict[str, Term] = {}
        new = []
        for name in dict.fromkeys(names):
            term = self._terms.get(name)
            if term is None:
                new.append(name)
            else:
                found[name] = term
        for name, term in zip(new, self._gather(new), strict=True):
            longer = self._compounds.of(name, len(term.rows))
            whole = term._replace(compounds=self._compounded(term, longer)) if longer else term
            found[name] = self._terms.put(name, whole, whole.nbytes)
        return found

    def holding_all(self, names: Iterable[str]) -> Rows:
        """Return the rows that hold every one of these terms, in ascending order. A lone letter may be in a pair."""
        terms = [_with_pairs(term) if is_lone_letter(name) else term for name, term in self.terms(names).items()]
        rarest, *others = sorted(terms, key=lambda term: len(term.rows))
        rows = rarest.rows.astype(np.int64)
        for term in others:
            if len(rows):
                rows = rows[term.impacts_at(rows) > 0]
        return rows

    @property
    def _step_lengths(self) -> Float32[np.ndarray, " 256"]:
        """The length that each step stands for: every whole number at first, and then ever wider steps."""
        return np.maximum(np.arange(256), np.linspace(0, 1, 256) ** 2 * LONGEST * self._mean_length)

    def _steps_of(self, lengths: Int[np.ndarray, " n"]) -> UInt8[np.ndarray, " n"]:
        step_of_length = self._step_lengths.searchsorted(np.arange(int(self._step_lengths[-1]) + 1))
        return step_of_length.astype(np.uint8).take(lengths, mode="clip")

    def _gather(self, names: list[str]) -> list[Term]:
        """Read the entries of these terms from every part."""
        if not names:
            return []
        keys = keys_of(names)
        bounds = np.concatenate([keys, keys + np.uint64(1)])  # a term's entries end where those of the next key start
        edges = np.array([offsets.take(terms.searchsorted(bounds)) for terms, offsets in self._lexicons], np.int64).T
        starts, stops = edges[: len(keys)], edges[len(keys) :]
        runs = split(offsets_of((stops - starts).sum(1)), _ENTRIES_TOGETHER)
        return [term for run in runs for term in self._read(starts[run], stops[run])]

    def _read(self, starts: Int[np.ndarray, "terms parts"], stops: Int[np.ndarray, "terms parts"]) -> list[Term]:
        """Turn a range of each part's entries into a `Term`, for several terms at once."""
        sizes = stops - starts
        held = sizes.nonzero()
        documents = [np.empty(0, np.uint8)]
        halves = [np.empty(0, np.uint8)]
        for number, start, stop in zip(held[1].tolist(), starts[held].tolist(), stops[held].tolist(), strict=True):
            part = self._parts[number]
            documents.append(part.documents[start:stop])
            halves.append(part.halves(slice(start, stop)))
        rows = np.concatenate(documents, dtype=np.int32, casting="unsafe")
        rows += self._starts[held[1]].repeat(sizes[held])
        counts = np.concatenate(halves)
        counted = (counts > 0).nonzero()[0]  # the entries for a term's further forms in a document have no count
        edges = counted.searchsorted(offsets_of(sizes.sum(1)))
        return self._terms_of(rows.take(counted), counts.take(counted), edges)

    def _terms_of(
        self, rows: Int32[np.ndarray, " n"], halves: UInt8[np.ndarray, " n"], edges: Int[np.ndarray, " terms+1"]
    ) -> list[Term]:
        """Cut entries into terms at these edges."""
        impacts = self._impacts_in(rows, halves)
        total_halves = np.add.reduceat(np.append(halves, np.uint8(0)), edges[:-1], dtype=np.int64).tolist()
        terms = []
        for (start, stop), total in zip(itertools.pairwise(edges.tolist()), total_halves, strict=True):
            burstiness = (total / 2 + 1) / (stop - start + 1) if stop > start else 1
            weight = self._idf(stop - start) * burstiness**BURSTINESS
            # Copies, so that a term in the cache does not keep the others' entries in memory.
            terms.append(self._with_table(Term(weight, rows[start:stop].copy(), impacts[start:stop].copy())))
        return terms

    def _impacts_in(self, rows: Int32[np.ndarray, " n"], halves: UInt8[np.ndarray, " n"]) -> UInt8[np.ndarray, " n"]:
        return self._impact_table.take((halves.astype(np.uint16) << 8) | self._length_steps.take(rows))

    def _compounded(self, term: Term, names: list[str]) -> Compounded | None:
        rows = np.setdiff1d(np.concatenate([longer.rows for longer in self._gather(names)]), term.rows)
        if not len(rows):
            return None
        impacts = self._impacts_in(rows, np.ones(len(rows), np.uint8))
        return Compounded(names, self._with_table(Term(self._idf(len(term.rows) + len(rows)), rows, impacts)))

    def _with_table(self, term: Term) -> Term:
        if len(term.rows) <= max(COMMON_SHARE * self.size, LEAST_COMMON):
            return term
        table = np.zeros(self.size, np.uint8)
        table[term.rows] = term.impacts
        return term._replace(table=table)

    def _idf(self, holders: int) -> float:
        """Return BM25's IDF. A term that no document holds counts as one of the rarest."""
        holders = max(holders, 1)
        return math.log(1 + (self.size - holders + 0.5) / (holders + 0.5))


def _with_pairs(letter: Term) -> Term:
    """Return a term that tells only who holds a letter, by itself or in a pair."""
    rows = np.union1d(letter.rows, letter.compounds.term.rows) if letter.compounds else letter.rows
    return Term(letter.weight, rows, np.ones(len(rows), np.uint8))


def _bytes_of(impacts: Float32[np.ndarray, "*n"]) -> UInt8[np.ndarray, "*n"]:
    """Round impacts up, so that none becomes 0."""
    return np.ceil(impacts * FULL_IMPACT).astype(np.uint8)

"""Which documents are copies of earlier ones. MinHash proposes the pairs, and their words decide."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int64

from jaxca.analysis.boilerplate import boilerplate
from jaxca.analysis.edits import Edits, are_forms, as_written, word_count
from jaxca.analysis.shingles import buckets
from jaxca.data.corpus import Corpus, offsets_of

THRESHOLD = 0.85
"""The share of a copy's words that need no edit, unless the user gives another."""
LONG = 50
"""In a text of fewer words any one can change the meaning, so by default it has only exact copies."""
BUCKET_SIZE = 8
MOST_COMPARED = 6
"""A bucket remembers only so many originals, and a document is compared with only so many. So time stays linear."""
CROWDED_BUCKET = 16
"""Without word order, boilerplate shows only as a bucket of this many documents."""

Rows = Int64[np.ndarray, " rows"]
Bands = Int64[np.ndarray, "documents bands"]


class Copies(NamedTuple):
    originals: Int64[np.ndarray, " documents"]
    """The document that each one copies, or itself."""
    scores: Float64[np.ndarray, " documents"]
    """Against that original; 1 for an exact copy."""

    def groups(self) -> list[Rows]:
        """Return each original that has copies, followed by them. The largest group comes first."""
        members = np.flatnonzero(np.bincount(self.originals)[self.originals] > 1)
        if not len(members):
            return []
        members = members[np.argsort(self.originals[members], kind="stable")]
        groups = np.split(members, np.flatnonzero(np.diff(self.originals[members])) + 1)
        return sorted(groups, key=len, reverse=True)


@dataclass(frozen=True)
class Candidates:
    """The documents that may be edited copies of each other. None is an exact copy of an earlier one."""

    rows: Rows
    """Their numbers among all documents, in rising order."""
    corpus: Corpus
    text: Callable[[int], str]
    """Gives the text of a document, by its number among all."""
    ordered: bool = True
    """If not, each document's tokens come sorted."""


def find_copies(
    exact: Rows, candidates: Candidates | None, threshold: float | None, references: int | None = None
) -> Copies:
    """Give each document the earlier original with which it scores best, if that score reaches the threshold.

    `exact` holds the first document that each one copies exactly. A copy is never an original, so there are no chains.
    With `references`, only the first so many documents are originals, and only the others are copies.
    """
    rows = np.arange(len(exact))
    originals = rows.copy()
    scores = np.ones(len(exact))
    if candidates is not None and len(candidates.rows) > 1:
        for copy, original, score in _edited_copies(candidates, threshold, references):
            originals[copy] = original
            scores[copy] = score
    originals = originals[exact]
    if references is not None:
        originals = np.where((rows >= references) & (originals < references), originals, rows)
    return Copies(originals, scores[exact])


def _edited_copies(
    candidates: Candidates, threshold: float | None, references: int | None
) -> Iterator[tuple[int, int, float]]:
    """Yield each edited copy with its original and its score."""
    band_size = 3 if (threshold or THRESHOLD) >= 0.8 else 2
    bands = buckets(candidates.corpus, band_size)
    suspects = _meeting_others(bands)
    bands = bands[suspects]
    lengths = candidates.corpus.lengths
    corpus = Corpus(candidates.corpus.tokens[suspects.repeat(lengths)], offsets_of(lengths[suspects]))
    rows = candidates.rows[suspects].tolist()
    edits = Edits(corpus, candidates.ordered)

    own_lengths = corpus.lengths
    if candidates.ordered:
        own = ~boilerplate(corpus, edits)
        if not own.all():
            own_lengths = np.concatenate([corpus[run].sums(own[corpus.places(run)]) for run in corpus.blocks()])
            bands = buckets(corpus, band_size, own)
    else:
        crowded = (np.bincount(bands.ravel() + 1)[bands + 1] >= CROWDED_BUCKET) & (bands >= 0)
        bands[crowded.any(1)] = -1
    judge = _Judge(edits, own_lengths.tolist(), lambda document: candidates.text(rows[document]), threshold)

    held = defaultdict[int, list[int]](list)
    for document in np.flatnonzero(_meeting_others(bands)).tolist():
        if not judge.may_be_edited(document):
            continue
        own_buckets = [held[bucket] for bucket in bands[document].tolist() if bucket >= 0]
        is_reference = references is not None and rows[document] < references
        best = None if is_reference else judge.best_original(document, _likeliest(own_buckets))
        if best is not None:
            original, score = best
            yield rows[document], rows[original], score
        elif references is None or is_reference:
            for bucket in own_buckets:
                if len(bucket) < BUCKET_SIZE:
                    bucket.append(document)


def _meeting_others(bands: Bands) -> Bool[np.ndarray, " documents"]:
    return (bands >= 0).sum(1) >= 2  # a single shared bucket is nearly always chance


def _likeliest(own_buckets: list[list[int]]) -> set[int]:
    """Return the originals that stand in most of a document's buckets."""
    met = [original for bucket in own_buckets for original in bucket]
    distinct = set(met)
    if len(distinct) <= MOST_COMPARED:
        return distinct
    return {original for original, _ in Counter(met).most_common(MOST_COMPARED)}


class _Judge:
    """Applies the rule for an edited copy. A document's own length leaves out its boilerplate."""

    def __init__(
        self, edits: Edits, own_lengths: list[int], text: Callable[[int], str], threshold: float | None
    ) -> None:
        self._edits = edits
        self._own_lengths = own_lengths
        self._threshold = threshold
        self._word_count = functools.cache(lambda document: word_count(text(document)))
        self._as_written = functools.lru_cache(1024)(lambda document: as_written(text(document)))

    def may_be_edited(self, document: int) -> bool:
        return self._threshold is not None or self._word_count(document) >= LONG

    def best_original(self, document: int, originals: set[int]) -> tuple[int, float] | None:
        """Return the original that the document copies most closely, and the score. Ties go to the earliest."""
        scores = {original: self._score(original, document) for original in sorted(originals)}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or not scores[best]:
            return None
        if self._are_long(best, document) and are_forms(self._as_written(best), self._as_written(document)):
            return None
        return best, scores[best]

    def _score(self, first: int, second: int) -> float:
        """Return the share of the words that need no edit, or 0 if the documents are no copies."""
        length = max(self._own_lengths[first], self._own_lengths[second])
        allowed = int((1 - (self._threshold or THRESHOLD)) * length + 1e-9)
        if not allowed or (self._threshold is None and not self._are_long(first, second)):
            return 0.0
        edits = max(self._edits.count(first, second, allowed), 1)  # texts with the same words differ in their signs
        return 1 - edits / length if edits <= allowed else 0.0

    def _are_long(self, first: int, second: int) -> bool:
        return self._own_words(first) >= LONG or self._own_words(second) >= LONG

    def _own_words(self, document: int) -> float:
        return self._word_count(document) * self._own_lengths[document] / self._edits.length(document)

"""Which documents are copies of earlier ones. MinHash proposes the pairs, and their words decide."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int64

from jaxca.analysis.boilerplate import boilerplate
from jaxca.analysis.edits import Edits
from jaxca.analysis.shingles import buckets
from jaxca.data.corpus import Corpus

BUCKET_SIZE, MOST_COMPARED = 8, 6
"""A bucket remembers this many originals, and a document is compared with this many. So the time stays linear."""
CROWD = 16
"""Without word order, boilerplate shows only as a bucket of this many documents."""
SHORT, _SIGNS = 14, re.compile(r"[_*/&@#\\]").findall
"""The tokenizer drops these as punctuation, but in so few words they can be the point: `2 * 3`, `2 / 3`."""


class Copies(NamedTuple):
    originals: Int64[np.ndarray, " documents"]
    """The document that each one copies, or itself."""
    scores: Float64[np.ndarray, " documents"]
    """Against that original; 1 for the same words."""

    def groups(self) -> list[Int64[np.ndarray, " members"]]:
        """Return each original that has copies, followed by them. The largest group comes first."""
        members = np.flatnonzero(np.bincount(self.originals)[self.originals] > 1)
        members = members[np.argsort(self.originals[members], kind="stable")]
        groups = np.split(members, np.flatnonzero(np.diff(self.originals[members])) + 1) if len(members) else []
        return sorted(groups, key=len, reverse=True)


def find_copies(
    corpus: Corpus,
    words: Sequence[str],
    threshold: float,
    references: int | None = None,
    ordered: bool = True,
    texts: Sequence[str] | None = None,
) -> Copies:
    """Give each document the earlier original with which it scores best, if that score reaches the threshold.

    A copy is never an original, so there are no chains. With `references`, only the first so many documents are
    originals, and only the others are copies. Unless `ordered`, each document's tokens come sorted. A document
    with no words copies none. Given the `texts`, short ones must also agree in their signs.
    """
    rows = np.arange(len(corpus))
    editable = (1 - threshold) * corpus.lengths + 1e-9 >= 2  # see Edits.score
    same, firsts = _same_words(corpus), dict[tuple[int, str], int]()
    for row in np.flatnonzero((np.bincount(same)[same] > 1) & (corpus.lengths < SHORT)).tolist() if texts else ():
        same[row] = firsts.setdefault((same[row], "".join(_SIGNS(texts[row]))), row)  # type: ignore[index]
    originals, scores, candidates = rows.copy(), np.ones(len(corpus)), np.flatnonzero((same == rows) & editable)
    if len(candidates) > 1:
        known = None if references is None else int(candidates.searchsorted(references))
        for copy, original, score in _edited_copies(corpus.take(candidates), words, threshold, known, ordered):
            originals[candidates[copy]], scores[candidates[copy]] = candidates[original], score
    originals, scores = originals[same], scores[same]
    if references is not None:
        originals = np.where((rows >= references) & (originals < references), originals, rows)
    return Copies(originals, scores)


def _same_words(corpus: Corpus) -> Int64[np.ndarray, " documents"]:
    """Return the first document with the same tokens as each. Only those whose sums agree are compared."""
    rows, sums = np.arange(len(corpus)), corpus.sums(np.square(corpus.tokens))
    _, kinds, counts = np.unique(sums, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero((counts[kinds] > 1) & (corpus.lengths > 0))
    rows[suspects] = suspects[corpus.take(suspects).originals()]
    return rows


def _edited_copies(
    corpus: Corpus, words: Sequence[str], threshold: float, references: int | None, ordered: bool
) -> list[tuple[int, int, float]]:
    """Return the copies among distinct documents, each with its original and its score."""
    own = ~boilerplate(corpus) if ordered else np.ones(len(corpus.tokens), bool)
    bands = buckets(corpus, own, 3 if threshold >= 0.8 else 2)
    rows = np.flatnonzero((bands >= 0).sum(1) >= 2)  # a single shared bucket is nearly always chance
    lengths, bands = corpus.sums(own.astype(np.int32))[rows], bands[rows]
    if not ordered:
        crowded = (np.bincount(bands.ravel() + 1)[bands + 1] >= CROWD) & (bands >= 0)
        bands[crowded.any(1)] = -1
    edits, held, found = Edits(corpus.take(rows), words, lengths, ordered), defaultdict[int, list[int]](list), []
    for document, row in enumerate(rows.tolist()):
        own_buckets = [held[bucket] for bucket in bands[document].tolist() if bucket >= 0]
        if references is None or row >= references:
            met = [original for bucket in own_buckets for original in bucket]
            likeliest = set(met)
            if len(likeliest) > MOST_COMPARED:
                likeliest = {original for original, _ in Counter(met).most_common(MOST_COMPARED)}
            score, original = max(((edits.score(o, document, threshold), -o) for o in likeliest), default=(0, 0))
            if score:
                found.append((row, int(rows[-original]), score))
            if score or references is not None:
                continue
        for bucket in own_buckets:
            if len(bucket) < BUCKET_SIZE:
                bucket.append(document)
    return found

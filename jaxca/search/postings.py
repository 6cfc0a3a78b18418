"""An inverted index of some documents: for each term, who holds it and how often. It keeps no word and no order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt, UInt8, UInt16, UInt32, UInt64

from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.vocabulary import find_keys, keys_of

_FORM_BITS, _DOCUMENT_BITS = 16, 21
MOST_DOCUMENTS = 1 << _DOCUMENT_BITS


class WordKeys(NamedTuple):
    """How the index knows words: by a hash of the term, and a short hash that tells apart the forms of that term."""

    terms: UInt64[np.ndarray, " words"]
    forms: UInt16[np.ndarray, " words"]

    @classmethod
    def of(cls, words: Sequence[str], terms: Sequence[str]) -> "WordKeys":
        return cls(keys_of(terms), keys_of(words).astype(np.uint16))

    def joined(self) -> UInt64[np.ndarray, " words"]:
        """Return one number for each word."""
        return self.terms + self.forms


class Postings(NamedTuple):
    """Entries are sorted by term, and then by document. There is one for each form of a term in a document."""

    terms: UInt64[np.ndarray, " terms"]
    offsets: UInt[np.ndarray, " terms+1"]
    documents: UInt[np.ndarray, " entries"]
    counts: UInt8[np.ndarray, " entries"]
    """The term's count in the document, up to 255, at its first form there; 0 at its other forms."""
    forms: UInt16[np.ndarray, " entries"]
    lengths: Int[np.ndarray, " documents"]
    """Each document's number of words."""

    @classmethod
    def of(cls, corpus: Corpus, keys: WordKeys) -> "Postings":
        """Index a corpus whose tokens number the words of `keys`."""
        used = np.flatnonzero(np.bincount(corpus.tokens))
        terms, ranks = np.unique(keys.terms[used], return_inverse=True)
        by_word = np.zeros(len(keys.terms), np.int64)
        by_word[used] = ranks << (_DOCUMENT_BITS + _FORM_BITS) | keys.forms[used]
        packed = by_word[corpus.tokens] | (np.arange(len(corpus)) << _FORM_BITS).repeat(corpus.lengths)
        packed.sort()
        changes = np.concatenate([np.full(min(len(packed), 1), -1), packed[1:] ^ packed[:-1]])
        entries = np.flatnonzero(changes)
        first_forms, packed = np.flatnonzero(changes[entries] >> _FORM_BITS), packed[entries]
        counts = np.zeros(len(entries), np.uint8)
        counts[first_forms] = np.diff(entries[first_forms], append=len(changes)).clip(max=255)
        documents, sizes = (
            packed >> _FORM_BITS & (MOST_DOCUMENTS - 1),
            np.bincount(packed >> (_DOCUMENT_BITS + _FORM_BITS)),
        )
        return cls._compact(terms, sizes, documents, counts, packed.astype(np.uint16), corpus.lengths)

    @classmethod
    def join(cls, parts: Sequence["Postings"]) -> "Postings":
        """Return the index of all the parts' documents, end to end."""
        starts = offsets_of(np.array([len(part.lengths) for part in parts]))
        keys = np.concatenate([part.entry_keys().terms for part in parts])
        order = keys.argsort(kind="stable")
        documents = np.concatenate([part.documents + start for part, start in zip(parts, starts, strict=False)])
        counts, forms, lengths = (
            np.concatenate([getattr(p, n) for p in parts]) for n in ("counts", "forms", "lengths")
        )
        return cls._compact(
            *np.unique(keys, return_counts=True), documents[order], counts[order], forms[order], lengths
        )

    def keeping(self, kept: Bool[np.ndarray, " documents"]) -> "Postings":
        """Return the index of these documents, with no trace of the others' terms."""
        entries = kept[self.documents]
        sizes, documents = np.diff(offsets_of(entries)[self.offsets]), offsets_of(kept)[self.documents[entries]]
        rest = self.counts[entries], self.forms[entries], self.lengths[kept]
        return self._compact(self.terms[sizes > 0], sizes[sizes > 0], documents, *rest)

    def entry_keys(self) -> WordKeys:
        """Return the word of each entry."""
        return WordKeys(self.terms.repeat(np.diff(self.offsets).astype(np.int64)), self.forms)

    def holds(self, keys: WordKeys) -> Bool[np.ndarray, " words"]:
        """Tell which of these words any document holds."""
        places = np.unique(find_keys(self.terms, keys.terms))
        places = places[places >= 0]
        starts, stops = (self.offsets[edge].astype(np.int64) for edge in (places, places + 1))
        held = WordKeys(self.terms[places].repeat(stops - starts), self.forms[ranges(starts, stops - starts)])
        return np.isin(keys.joined(), held.joined())

    def fingerprints(self, chosen: Bool[np.ndarray, " documents"]) -> UInt32[np.ndarray, " documents"]:
        """Return numbers that are equal where the chosen documents hold the same terms as often."""
        entries: Any = slice(None)
        prints, offsets = np.zeros(len(self.lengths), np.uint32), self.offsets.astype(np.int64)
        if chosen.mean() < 0.25:  # else choosing would take longer than it saves
            entries = np.flatnonzero(chosen.take(self.documents)) if chosen.any() else np.empty(0, np.int64)
            offsets = entries.searchsorted(offsets)
        terms = self.terms.astype(np.uint32).repeat(np.diff(offsets))
        np.add.at(prints, self.documents[entries], terms * self.counts[entries])
        return prints

    @classmethod
    def _compact(cls, terms: np.ndarray, sizes: np.ndarray, documents: np.ndarray, *rest: np.ndarray) -> "Postings":
        counts, forms, lengths = rest
        offsets = offsets_of(sizes).astype(np.min_scalar_type(len(documents)))
        documents = documents.astype(np.min_scalar_type(max(len(lengths) - 1, 0)))
        return cls(terms, offsets, documents, counts, forms, lengths.astype(np.int32))

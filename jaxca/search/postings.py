"""An inverted index of some documents: for each term, who holds it and how often. It keeps no word and no order."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Int64, UInt, UInt8, UInt16, UInt32, UInt64

from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import find_keys, keys_of

# To be sorted, an occurrence is packed into one integer. From the top: its term, its document, a flag and its form.
_FURTHER_FLAG = 1 << 16
_DOCUMENT_SHIFT = 17
_TERM_SHIFT = 38
MOST_DOCUMENTS = 1 << (_TERM_SHIFT - _DOCUMENT_SHIFT)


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
    """Entries are sorted by term, and then by document.

    There is an entry for each form of a term in a document, so that a model can tell when a word's last document is
    removed. A document that has a term only as a *further* term of some word, as `getUserName` has `user`, gets one
    entry with a count of 0.
    """

    terms: UInt64[np.ndarray, " terms"]
    offsets: UInt[np.ndarray, " terms+1"]
    documents: UInt[np.ndarray, " entries"]
    counts: UInt8[np.ndarray, " entries"]
    """The term's count in the document, up to 255, at its first form there; 0 at its other forms."""
    forms: UInt16[np.ndarray, " entries"]
    lengths: Int[np.ndarray, " documents"]
    """Each document's number of words."""

    @classmethod
    def of_words(
        cls, corpus: Corpus, words: list[str], reader: TextReader, terms: list[str] | None = None
    ) -> "Postings":
        """Index a corpus whose tokens number `words`. Passing their `reader.terms` saves stemming them again."""
        return cls.of(corpus, WordKeys.of(words, reader.search_terms(words, terms)))

    @classmethod
    def of(cls, corpus: Corpus, keys: WordKeys, further_terms: Sequence[Sequence[str]] = ()) -> "Postings":
        """Index a corpus whose tokens number the words of `keys`, each of which may have `further_terms`."""
        further_keys = keys_of(list(itertools.chain.from_iterable(further_terms)))
        terms, ranks = np.unique(np.concatenate([keys.terms, further_keys]), return_inverse=True)
        packed_terms = ranks << _TERM_SHIFT
        packed_documents = corpus.owners << _DOCUMENT_SHIFT
        packed = (packed_terms[: len(keys.terms)] | keys.forms)[corpus.tokens] | packed_documents
        if len(further_keys):
            sizes = np.fromiter(map(len, further_terms), np.int64)
            of_each_word = Corpus(packed_terms[len(keys.terms) :] | _FURTHER_FLAG, offsets_of(sizes))
            places = np.flatnonzero((sizes > 0)[corpus.tokens])
            further = of_each_word.take(corpus.tokens[places])
            packed = np.concatenate([packed, further.tokens | packed_documents[places].repeat(further.lengths)])
        packed.sort()
        return cls._of_occurrences(packed, terms, corpus.lengths)

    @classmethod
    def join(cls, parts: Sequence["Postings"]) -> "Postings":
        """Return the index of all the parts' documents, end to end."""
        starts = offsets_of(np.array([len(part.lengths) for part in parts]))[:-1]
        keys = np.concatenate([part.entry_keys().terms for part in parts])
        order = keys.argsort(kind="stable")
        terms, sizes = np.unique(keys, return_counts=True)
        documents = np.concatenate([part.documents + start for part, start in zip(parts, starts, strict=True)])
        counts = np.concatenate([part.counts for part in parts])
        forms = np.concatenate([part.forms for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        return cls._compact(terms, sizes, documents[order], counts[order], forms[order], lengths)

    def keeping(self, kept: Bool[np.ndarray, " documents"]) -> "Postings":
        """Return the index of these documents, with no trace of the others' terms."""
        entries = kept[self.documents]
        sizes = np.diff(offsets_of(entries)[self.offsets])
        documents = offsets_of(kept)[self.documents[entries]]
        counts = self.counts[entries]
        return self._compact(self.terms, sizes, documents, counts, self.forms[entries], self.lengths[kept])

    def entry_keys(self) -> WordKeys:
        """Return the word of each entry."""
        return WordKeys(self.terms.repeat(np.diff(self.offsets).astype(np.int64)), self.forms)

    def holds(self, keys: WordKeys) -> Bool[np.ndarray, " words"]:
        """Tell which of these words any document holds."""
        places = np.unique(find_keys(self.terms, keys.terms))
        places = places[places >= 0]
        starts = self.offsets[places].astype(np.int64)
        sizes = self.offsets[places + 1].astype(np.int64) - starts
        held = WordKeys(self.terms[places].repeat(sizes), self.forms[ranges(starts, sizes)])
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
    def _of_occurrences(
        cls,
        packed: Int64[np.ndarray, " occurrences"],
        terms: UInt64[np.ndarray, " terms"],
        lengths: Int[np.ndarray, " documents"],
    ) -> "Postings":
        """Turn sorted, packed occurrences into entries."""
        starts = np.flatnonzero(opens_run(packed))
        repeats = np.diff(starts, append=len(packed))
        entries = packed[starts]
        is_first = opens_run(entries >> _DOCUMENT_SHIFT)
        is_written = entries & _FURTHER_FLAG == 0
        counts = np.zeros(len(entries), np.uint8)
        counts[is_first] = np.add.reduceat(repeats * is_written, np.flatnonzero(is_first)).clip(max=255)
        kept = is_first | is_written
        entries = entries[kept]
        sizes = np.bincount(entries >> _TERM_SHIFT, minlength=len(terms))
        documents = (entries >> _DOCUMENT_SHIFT) & (MOST_DOCUMENTS - 1)
        return cls._compact(terms, sizes, documents, counts[kept], entries.astype(np.uint16), lengths)

    @classmethod
    def _compact(
        cls,
        terms: UInt64[np.ndarray, " terms"],
        sizes: Int[np.ndarray, " terms"],
        documents: Int[np.ndarray, " entries"],
        counts: UInt8[np.ndarray, " entries"],
        forms: UInt16[np.ndarray, " entries"],
        lengths: Int[np.ndarray, " documents"],
    ) -> "Postings":
        """Return an index in the smallest types that fit, without the terms that have no entry."""
        offsets = offsets_of(sizes[sizes > 0]).astype(np.min_scalar_type(len(documents)))
        documents = documents.astype(np.min_scalar_type(max(len(lengths) - 1, 0)))
        return cls(terms[sizes > 0], offsets, documents, counts, forms, lengths.astype(np.int32))


def opens_run(values: Int[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
    """Tell which values differ from the one before them."""
    opens = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=opens[1:])
    return opens

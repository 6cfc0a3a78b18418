"""An inverted index of some documents: for each term, who holds it and how often. It keeps no word and no order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Int64, UInt, UInt8, UInt16, UInt64

from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.cuts import Cut
from jaxca.data.text.reader import TextReader
from jaxca.data.text.variants import weights_of
from jaxca.data.text.vocabulary import Vocabulary, find_keys, keys_of

OPENING_WORDS = 16
"""A text's first words are often its title, and say what it is about. Search counts them twice."""

# To be sorted, an occurrence is packed into one integer. From the top, it has its term, its document, a flag for a
# variant, its form, and what it counts in halves.
_FORM_SHIFT = 3
_VARIANT_FLAG = 1 << 19
_DOCUMENT_SHIFT = 20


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


class Variants(NamedTuple):
    """The looser spellings in some documents."""

    corpus: Corpus
    terms: UInt64[np.ndarray, " variants"]
    halves: Int64[np.ndarray, " variants"]
    """What each variant counts, in halves."""


class Postings(NamedTuple):
    """Entries are sorted by term, and then by document.

    There is an entry for each form of a term in a document, so that a model can tell when a word's last document is
    removed. A document that has a term only as a *variant* of some word, as `getUserName` has `user`, gets one
    entry, whose count and form are 0.
    """

    terms: UInt64[np.ndarray, " terms"]
    offsets: UInt[np.ndarray, " terms+1"]
    documents: UInt[np.ndarray, " entries"]
    counts: UInt8[np.ndarray, " entries"]
    """The term's count in the document, up to 255, at its first form there; 0 at its other forms."""
    forms: UInt16[np.ndarray, " entries"]
    lengths: Int[np.ndarray, " documents"]
    """Each document's number of words."""
    half_counts: UInt8[np.ndarray, " entries"] | None = None
    """What search takes for `counts`, in halves: with the opening words twice, and the variants. Format 2 lacks it."""

    @classmethod
    def of_words(
        cls,
        corpus: Corpus,
        words: list[str],
        reader: TextReader,
        vocabulary: Vocabulary | None = None,
        variants: Cut | None = None,
    ) -> "Postings":
        """Index a corpus whose tokens number `words`, with the `variants` of the same texts.

        The `vocabulary` of the reader's model only saves time.
        """
        keys = WordKeys(reader.search_keys(words, vocabulary), keys_of(words).astype(np.uint16))
        if variants is None:
            return cls.of(corpus, keys)
        halves = np.rint(2 * weights_of(variants.words)).astype(np.int64)
        return cls.of(corpus, keys, Variants(variants, reader.search_keys(variants.words, vocabulary), halves))

    @classmethod
    def of(cls, corpus: Corpus, keys: WordKeys, variants: Variants | None = None) -> "Postings":
        """Index a corpus whose tokens number the words of `keys`."""
        all_terms = keys.terms if variants is None else np.concatenate([keys.terms, variants.terms])
        terms, ranks = np.unique(all_terms, return_inverse=True)
        packed_terms = ranks << _term_shift(len(corpus))
        packed_words = packed_terms[: len(keys.terms)] | (keys.forms.astype(np.int64) << _FORM_SHIFT) | 2
        packed = _packed_occurrences(corpus, packed_words)
        packed[ranges(corpus.offsets[:-1], np.minimum(corpus.lengths, OPENING_WORDS))] += 2
        if variants is not None:
            packed_variants = packed_terms[len(keys.terms) :] | _VARIANT_FLAG | variants.halves
            packed = np.concatenate([packed, _packed_occurrences(variants.corpus, packed_variants)])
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
        halves = np.concatenate([part.halves(slice(None)) for part in parts])
        return cls._compact(terms, sizes, documents[order], counts[order], forms[order], lengths, halves[order])

    def keeping(self, kept: Bool[np.ndarray, " documents"]) -> "Postings":
        """Return the index of these documents, with no trace of the others' terms."""
        entries = kept[self.documents]
        sizes = np.diff(offsets_of(entries)[self.offsets])
        documents = offsets_of(kept)[self.documents[entries]]
        counts = self.counts[entries]
        forms = self.forms[entries]
        return self._compact(self.terms, sizes, documents, counts, forms, self.lengths[kept], self.halves(entries))

    def halves(self, entries: slice | Bool[np.ndarray, " entries"]) -> UInt8[np.ndarray, " n"]:
        """Return these entries' `half_counts`, which for an index of format 2 follow from its counts."""
        if self.half_counts is None:
            return 2 * np.minimum(self.counts[entries], 127)
        return self.half_counts[entries]

    def is_variant(self) -> Bool[np.ndarray, " entries"]:
        """Tell which entries stand for no word of their document."""
        return (self.counts == 0) & (self.halves(slice(None)) > 0)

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

    @classmethod
    def _of_occurrences(
        cls,
        packed: Int64[np.ndarray, " occurrences"],
        terms: UInt64[np.ndarray, " terms"],
        lengths: Int[np.ndarray, " documents"],
    ) -> "Postings":
        """Turn sorted, packed occurrences into entries."""
        starts = np.flatnonzero(_opens_run(packed >> _FORM_SHIFT))
        entries = packed[starts]
        is_word = entries & _VARIANT_FLAG == 0
        is_first = _opens_run(entries >> _DOCUMENT_SHIFT)
        firsts = np.flatnonzero(is_first)

        repeats = np.diff(starts, append=len(packed))
        counts = np.zeros(len(entries), np.uint8)
        counts[firsts] = _run_totals(repeats * is_word, firsts)
        kept = is_first | is_word  # variants sort last, so this drops those of a term that is also there as a word
        halves = np.zeros(len(entries), np.uint8)
        halves[firsts] = _run_totals(_run_totals(packed & ((1 << _FORM_SHIFT) - 1), starts) * kept, firsts)

        entries = entries[kept]
        term_shift = _term_shift(len(lengths))
        sizes = np.bincount(entries >> term_shift, minlength=len(terms))
        documents = (entries & ((1 << term_shift) - 1)) >> _DOCUMENT_SHIFT
        forms = (entries >> _FORM_SHIFT).astype(np.uint16)
        return cls._compact(terms, sizes, documents, counts[kept], forms, lengths, halves[kept])

    @classmethod
    def _compact(
        cls,
        terms: UInt64[np.ndarray, " terms"],
        sizes: Int[np.ndarray, " terms"],
        documents: Int[np.ndarray, " entries"],
        counts: UInt8[np.ndarray, " entries"],
        forms: UInt16[np.ndarray, " entries"],
        lengths: Int[np.ndarray, " documents"],
        half_counts: UInt8[np.ndarray, " entries"],
    ) -> "Postings":
        """Return an index in the smallest types that fit, without the terms that have no entry."""
        offsets = offsets_of(sizes[sizes > 0]).astype(np.min_scalar_type(len(documents)))
        documents = documents.astype(np.min_scalar_type(max(len(lengths) - 1, 0)))
        return cls(terms[sizes > 0], offsets, documents, counts, forms, lengths.astype(np.int32), half_counts)


def _term_shift(documents: int) -> int:
    return _DOCUMENT_SHIFT + documents.bit_length()


def _packed_occurrences(corpus: Corpus, packed_words: Int64[np.ndarray, " words"]) -> Int64[np.ndarray, " occurrences"]:
    packed = packed_words[corpus.tokens]
    packed |= (np.arange(len(corpus)) << _DOCUMENT_SHIFT).repeat(corpus.lengths)
    return packed


def _run_totals(values: Int64[np.ndarray, " n"], starts: Int64[np.ndarray, " runs"]) -> Int64[np.ndarray, " runs"]:
    """Add up each run of values, as far as one byte holds."""
    sums = offsets_of(values)
    return np.minimum(np.diff(sums[starts], append=sums[-1]), 255)


def _opens_run(values: Int[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
    """Tell which values differ from the one before them."""
    opens = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=opens[1:])
    return opens

"""From the documents of a file to numbered words, with parts of speech where a model wants them."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import UInt8, UInt64

from jaxca.config.documents import WordSettings
from jaxca.data.read.documents import Documents, Text, as_string, text_size
from jaxca.data.text import rules, stems
from jaxca.data.text.cuts import MAX_TOKEN_LENGTH, Cut, check_lengths
from jaxca.data.text.rules import Rules
from jaxca.data.text.tagging import Stanza, tag_numbers
from jaxca.data.text.tokens import cut, tokenize
from jaxca.data.text.variants import variants_of, weight_of
from jaxca.data.text.vocabulary import Vocabulary, find_keys, keys_of
from jaxca.data.threads import mapped
from jaxca.errors import log

Tags = UInt8[np.ndarray, " occurrences"]

_STORED = ("version", "tags", "tagger", "stemmer")
_MOST_EXPANSION = 18
"""The most characters that normalising makes of one."""


@dataclass(frozen=True)
class TextReader:
    """All that decides which words a text has. A model stores it, and reads new text as it read its corpus."""

    settings: WordSettings
    version: int = rules.CURRENT
    tags: bool = False
    """Whether parts of speech are wanted."""
    tagger: bool = False
    """Whether stanza tags the text that brings no tags."""
    stemmer: str | None = None
    """What gave the model's stems: see `stems.installed_stemmer`. Models before format 3 did not record it."""
    former_stems: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The model's own stems of the words that the installed stemmer treats otherwise."""

    @classmethod
    def new(cls, settings: WordSettings, tags: bool = False, tagger: bool = False) -> "TextReader":
        """Return the reader for a model that is being trained."""
        uses_stanza = settings.tokenizer == "stanza" or settings.stanza_dir or settings.stanza_download
        if settings.language is not None and not uses_stanza:  # stanza checks its own, longer list
            stems.check_language(settings.language)
        return cls(settings, tags=tags, tagger=tagger, stemmer=stems.installed_stemmer(settings.language or "en"))

    def stored(self) -> dict[str, Any]:
        """Return the reader as JSON. `former_stems` are words of the documents, and are found anew on opening."""
        return {name: getattr(self, name) for name in _STORED} | {"settings": dataclasses.asdict(self.settings)}

    @classmethod
    def restore(cls, stored: dict[str, Any], vocabulary: Vocabulary | None = None) -> "TextReader":
        """Open a model's reader. Given its vocabulary, it keeps the model's stems although PyStemmer's have changed."""
        reader = cls(WordSettings(**stored["settings"]), **{name: stored[name] for name in _STORED if name in stored})
        return reader._with_stems_of(vocabulary)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.settings.lowercase, self.settings.punctuation, self.version)

    @property
    def language(self) -> str:
        return self.settings.language or "en"

    def terms(self, words: list[str]) -> list[str]:
        """Return what owns each word's row: its stem, or the word itself."""
        return self._stems(words) if self.settings.stems else words

    def search_terms(self, words: list[str]) -> list[str]:
        """Return the term under which the search index holds each word."""
        own = self._stems(words)
        is_stemmed = self._has_stemmer or bool(self.former_stems)
        return own if self.language != "en" and is_stemmed else stems.shortened(own)

    def search_keys(self, words: list[str], vocabulary: Vocabulary | None = None) -> UInt64[np.ndarray, " words"]:
        """Return the key of each word's search term. The model's vocabulary saves stemming most words again."""
        if not (vocabulary and self.settings.stems):
            return keys_of(self.search_terms(words))
        places = find_keys(vocabulary.word_keys, keys_of(words))
        keys = vocabulary.term_keys[vocabulary.word_rows[places]]
        is_ascii = np.fromiter(map(str.isascii, words), bool, len(words))  # other stems may be shortened for search
        others = np.flatnonzero((places < 0) | ~is_ascii)
        keys[others] = keys_of(self.search_terms([words[number] for number in others.tolist()]))
        return keys

    def words(self, text: Text) -> list[str]:
        """Return the words of one text, without the arrays of a batch."""
        (text,) = self._cut_by_stanza([text])
        words = self.rules.cut(text) if isinstance(text, str) else [self.rules.normalize(word) for word in text]
        if text_size(text) > MAX_TOKEN_LENGTH // _MOST_EXPANSION:
            check_lengths(words)
        return words

    def query_terms(self, text: Text) -> dict[str, float]:
        """Return how often a query holds each search term. A variant counts less than a word."""
        counts: dict[str, float] = {}
        for term in self.search_terms(self.words(text)):
            counts[term] = counts.get(term, 0) + 1
        loose = variants_of(self.rules, as_string(text))
        for variant, term in zip(loose, self.search_terms(loose), strict=True):
            counts.setdefault(term, weight_of(variant))
        return counts

    def tokenize(self, texts: Iterable[Text]) -> list[list[str]]:
        return tokenize(self.rules, self._cut_by_stanza(list(texts)))

    def cut(self, texts: Iterable[Text], offsets: bool = False, variants: bool = False) -> Cut:
        """Cut texts into numbered words, with their places and their variants if those are asked for."""
        return cut(self.rules, self._cut_by_stanza(list(texts)), offsets, variants)

    def read(
        self, blocks: Iterable[Documents], offsets: bool = False, variants: bool = False
    ) -> Iterator[tuple[Cut, Tags | None]]:
        """Yield each block's numbered words and its tags. Blocks are cut on all cores."""
        ready = (Documents(self._cut_by_stanza(block.texts), tags=block.tags) for block in blocks)
        for documents, block in mapped(lambda one: (one, cut(self.rules, one.texts, offsets, variants)), ready):
            yield block, self._tags(documents, block)

    @cached_property
    def _has_stemmer(self) -> bool:
        return stems.NO_STEMMER not in (self.stemmer, stems.installed_stemmer(self.language))

    def _stems(self, words: list[str]) -> list[str]:
        found = stems.stems(words, self.language) if self._has_stemmer else list(words)
        return list(map(self.former_stems.get, words, found)) if self.former_stems else found

    def _with_stems_of(self, vocabulary: Vocabulary | None) -> "TextReader":
        """Return a reader that gives the vocabulary's words the terms that they have there."""
        installed = stems.installed_stemmer(self.language)
        if self.stemmer == stems.NO_STEMMER:
            return self
        is_known_to_differ = self.stemmer not in (None, installed)
        if vocabulary is None or not self.settings.stems:  # then stems are stored only as hashes, without their words
            if is_known_to_differ:
                _note_other_stemmer(self.stemmer, installed)
            return self
        if not is_known_to_differ and vocabulary.seems_stemmed_by(self.terms):
            return self
        if self.stemmer is None and vocabulary.seems_stemmed_by(list):
            return dataclasses.replace(self, stemmer=stems.NO_STEMMER)
        former, lost = vocabulary.other_terms(self.terms)
        if lost or installed == stems.NO_STEMMER:
            _note_other_stemmer(self.stemmer, installed)
        return dataclasses.replace(self, former_stems=former)

    def _cut_by_stanza(self, texts: list[Text]) -> list[Text]:
        if self.settings.tokenizer != "stanza":
            return texts
        raw = [text for text in texts if isinstance(text, str)]
        placed = iter(self._stanza.tokenize(raw, self.settings.punctuation))
        return [next(placed) if isinstance(text, str) else text for text in texts]

    def _tags(self, documents: Documents, block: Cut) -> Tags | None:
        if self.tags and documents.tags is not None:
            return tag_numbers(documents.tags)
        if not (self.tags and self.tagger):
            return None
        # A tagger does better with the letter case as written.
        words = tokenize(self.rules.cased, documents.texts)
        if list(map(len, words)) != block.lengths.tolist():
            words = block.spelled_out(block.words)
        return self._stanza.tag(words)

    @property
    def _stanza(self) -> Stanza:
        return Stanza(self.language, self.settings.stanza_dir, self.settings.stanza_download)


def _note_other_stemmer(trained: str | None, installed: str) -> None:
    own = "another version of PyStemmer" if trained is None else f"PyStemmer {trained}"
    here = "has no stemmer for its language" if installed == stems.NO_STEMMER else f"is {installed}"
    log.warning(
        f"This model's stems come from {own}, but the installed one {here}. Some forms of a word may be missed. "
        "Install that version, or train the model again."
    )

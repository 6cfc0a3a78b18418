"""From the documents of a file to numbered words, with parts of speech where a model wants them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import UInt8

from jaxca.config.documents import WordSettings
from jaxca.data.read.documents import Documents, Text, as_string, text_size
from jaxca.data.text import rules, stems
from jaxca.data.text.cuts import MAX_TOKEN_LENGTH, Cut, check_lengths
from jaxca.data.text.rules import Rules
from jaxca.data.text.tagging import Stanza, tag_numbers
from jaxca.data.text.tokens import Tokenizer, cut, tokenize
from jaxca.data.text.variants import variants_of, weight_of
from jaxca.data.threads import mapped

Tags = UInt8[np.ndarray, " occurrences"]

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

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> "TextReader":
        return cls(WordSettings(**stored["settings"]), stored["version"], stored["tags"], stored["tagger"])

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.settings.lowercase, self.settings.punctuation, self.version)

    @property
    def language(self) -> str:
        return self.settings.language or "en"

    def terms(self, words: list[str]) -> list[str]:
        """Return what owns each word's row: its stem, or the word itself."""
        return stems.stems(words, self.language) if self.settings.stems else words

    def search_terms(self, words: list[str], terms: list[str] | None = None) -> list[str]:
        """Return the term under which the search index holds each word. Their `terms` save stemming them again."""
        own = terms if terms is not None and self.settings.stems else stems.stems(words, self.language)
        return stems.search_terms(own, self.language)

    def words(self, text: Text) -> list[str]:
        """Return the words of one text, without the arrays of a batch."""
        (text,) = self._cut_by_stanza([text])
        words = self.rules.cut(text) if isinstance(text, str) else [self.rules.normalize(word) for word in text]
        if text_size(text) > MAX_TOKEN_LENGTH // _MOST_EXPANSION:
            check_lengths(words)
        return words

    def query_terms(self, text: Text) -> dict[str, float]:
        """Return how often a query holds each search term. A variant counts less than a word."""
        words = self.words(text)
        loose = variants_of(self.rules, as_string(text))
        weights = [1.0] * len(words) + [weight_of(variant) for variant in loose]
        counts: dict[str, float] = {}
        for term, weight in zip(self.search_terms(words + loose), weights, strict=True):
            counts[term] = counts.get(term, 0) + weight
        return counts

    def tokenize(self, texts: Iterable[Text]) -> list[list[str]]:
        return tokenize(self.rules, self._cut_by_stanza(list(texts)))

    def cut(self, texts: Iterable[Text], offsets: bool = False, variants: bool = False) -> Cut:
        """Cut texts into numbered words, with their places and their variants if those are asked for."""
        return cut(self.rules, self._cut_by_stanza(list(texts)), offsets, variants)

    def read(self, blocks: Iterable[Documents], tokenizer: Tokenizer) -> Iterator[tuple[Cut, Tags | None]]:
        """Yield each block's word numbers, which index `tokenizer.words`, and its tags."""
        ready = (Documents(self._cut_by_stanza(block.texts), tags=block.tags) for block in blocks)
        for documents, block in mapped(lambda documents: (documents, tokenizer.cut(documents.texts)), ready):
            yield tokenizer.number(block), self._tags(documents, block)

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

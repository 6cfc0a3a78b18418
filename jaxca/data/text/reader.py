"""From the documents of a file to numbered words, with parts of speech where a model wants them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import regex
from jaxtyping import UInt8

from jaxca.config.documents import WordSettings
from jaxca.data.corpus import Corpus
from jaxca.data.read.documents import Documents, Text
from jaxca.data.text import rules, stems
from jaxca.data.text.rules import Rules
from jaxca.data.text.tagging import Stanza, tag_numbers
from jaxca.data.text.tokens import Pieces, Tokenizer, split_pieces, tokenize
from jaxca.data.threads import mapped

Tags = UInt8[np.ndarray, " occurrences"]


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

    def tokenize(self, texts: Iterable[Text]) -> list[list[str]]:
        return tokenize(self.rules, self._cut_by_stanza(list(texts)))

    def read(self, blocks: Iterable[Documents], tokenizer: Tokenizer) -> Iterator[tuple[Corpus, Tags | None]]:
        """Yield each block's word numbers, which index `tokenizer.words`, and its tags."""

        def split(documents: Documents) -> tuple[Documents, Pieces]:
            return documents, split_pieces(self.rules, documents.texts)

        ready = (Documents(self._cut_by_stanza(block.texts), tags=block.tags) for block in blocks)
        for documents, pieces in mapped(split, ready):
            corpus = tokenizer.number(pieces)
            yield corpus, self._tags(documents, corpus, tokenizer)

    def _cut_by_stanza(self, texts: list[Text]) -> list[Text]:
        if self.settings.tokenizer != "stanza":
            return texts
        cut = iter(self._stanza.tokenize([text for text in texts if isinstance(text, str)]))
        if not self.settings.punctuation:
            cut = ([word for word in words if not regex.fullmatch(r"\p{P}+", word)] for words in cut)
        return [next(cut) if isinstance(text, str) else text for text in texts]

    def _tags(self, documents: Documents, corpus: Corpus, tokenizer: Tokenizer) -> Tags | None:
        if self.tags and documents.tags is not None:
            return tag_numbers(documents.tags)
        if not (self.tags and self.tagger):
            return None
        # A tagger does better with the letter case as written.
        words = tokenize(Rules(False, self.settings.punctuation, self.version), documents.texts)
        if list(map(len, words)) != corpus.lengths.tolist():
            words = corpus.spelled_out(tokenizer.words)
        return self._stanza.tag(words)

    @property
    def _stanza(self) -> Stanza:
        return Stanza(self.language, self.settings.stanza_dir, self.settings.stanza_download)

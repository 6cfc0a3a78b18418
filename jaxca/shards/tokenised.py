"""A shard of documents as numbered words, before any vocabulary exists."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import xxhash
from jaxtyping import Int64, UInt8, UInt64

from jaxca.data.corpus import Corpus, ranges
from jaxca.data.text.hashing import keys_of, mix
from jaxca.data.text.packing import pack_strings, unpack_strings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import Encoded, Vocabulary
from jaxca.shards.shard import Shard
from jaxca.storage.files import ArrayFile


class TokenShard(Shard):
    """Its tokens number the shard's own words."""

    @classmethod
    def of(
        cls, corpus: Corpus, words: list[str], tags: UInt8[np.ndarray, " occurrences"] | None = None, **more: Any
    ) -> Self:
        """Count the words of a tokenised shard. `more` are further arrays that travel with it."""
        keys = keys_of(words)
        arrays = {
            "tokens": corpus.tokens,
            "offsets": corpus.offsets,
            "words": pack_strings(words),
            "word_keys": keys,
            "word_counts": np.bincount(corpus.tokens, minlength=len(words)),
            "document_keys": _document_keys(corpus, keys),
            "tags": tags,
        }
        return cls(ArrayFile(arrays | more))

    @property
    def corpus(self) -> Corpus:
        return Corpus(self.array("tokens"), self.array("offsets"))

    @property
    def word_keys(self) -> UInt64[np.ndarray, " words"]:
        return self.array("word_keys")

    @property
    def word_counts(self) -> Int64[np.ndarray, " words"]:
        return self.array("word_counts")

    def words(self) -> list[str]:
        """Return the shard's words. They are not kept, since those of all shards would fill the memory."""
        return unpack_strings(self.array("words"))

    def texts(self, rows: Iterable[int]) -> list[str]:
        """Return some documents as they were written, from a shard that was tokenised for a teacher."""
        content, offsets = self.array("texts", "content"), self.array("texts", "offsets")
        return [content[offsets[row] : offsets[row + 1]].tobytes().decode() for row in rows]

    def encoded(self, vocabulary: Vocabulary, reader: TextReader) -> Encoded:
        """Return the documents with the rows of a word table as their tokens."""
        rows, unseen = vocabulary.look_up(self.words(), reader.terms)
        corpus = self.corpus
        return Encoded(rows[corpus.tokens], corpus.offsets, unseen, self.tags)


def fingerprint(shards: list[TokenShard]) -> str:
    """Return a name for the documents' words in their order, however they were spelt in files or cut into shards."""
    digest = xxhash.xxh3_128()
    for shard in shards:
        digest.update(np.ascontiguousarray(shard.array("document_keys")).data)
    return digest.hexdigest()


def _document_keys(corpus: Corpus, word_keys: UInt64[np.ndarray, " words"]) -> UInt64[np.ndarray, " documents"]:
    """Hash each document's words together with their positions."""
    keys = np.zeros(len(corpus), np.uint64)
    for rows in corpus.blocks():
        block = corpus[rows]
        positions = ranges(np.zeros(len(block), np.int64), block.lengths).view(np.uint64)
        keys[rows] = block.sums(mix(word_keys[block.tokens] + positions))
    return keys

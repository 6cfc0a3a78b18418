"""Choosing the vocabulary. Each process counts its own shards, and only the counts are merged."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Int64, UInt64

from jaxca.data.text.packing import pack_strings, unpack_strings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.stems import guess_language
from jaxca.data.text.vocabulary import Vocabulary, find_keys
from jaxca.errors import JaxcaError
from jaxca.shards.tokenised import TokenShard
from jaxca.shards.workspace import Workspace


class WordCounts(NamedTuple):
    """How often each word occurs, in the order of the words' keys."""

    keys: UInt64[np.ndarray, " words"]
    counts: Int64[np.ndarray, " words"]

    @classmethod
    def merged(cls, parts: Iterable["WordCounts"]) -> "WordCounts":
        """Add up counts, in memory that follows the number of distinct words and not the number of parts."""
        total = cls(np.empty(0, np.uint64), np.empty(0, np.int64))
        waiting: list[WordCounts] = []
        for part in parts:
            waiting.append(part)
            if sum(len(one.keys) for one in waiting) >= len(total.keys):
                total = cls._sum([total, *waiting])
                waiting = []
        return cls._sum([total, *waiting]) if waiting else total

    @classmethod
    def _sum(cls, parts: list["WordCounts"]) -> "WordCounts":
        keys, places = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([part.counts for part in parts]), len(keys))
        return cls(keys, counts.astype(np.int64))


class Lexicon(NamedTuple):
    reader: TextReader
    """With the language settled."""
    vocabulary: Vocabulary
    terms: list[str]
    """The term of each row."""


def choose_vocabulary(work: Workspace, reader: TextReader, shards: list[TokenShard]) -> Lexicon:
    """Keep the most frequent of the words that occur `min_count` times, and give each stem among them a row."""
    own = WordCounts.merged(WordCounts(shard.word_keys, shard.word_counts) for _, shard in work.own(shards))
    every = WordCounts.merged(WordCounts(*arrays) for arrays in work.exchange(*own))
    settings = reader.settings
    if not len(every.keys):
        documents = sum(map(len, shards))
        raise JaxcaError(f"the corpus is empty: no document holds a word (documents read: {documents:,}).")
    kept = np.flatnonzero(every.counts >= settings.min_count)
    if not len(kept):
        raise JaxcaError(f"no word occurs min_count={settings.min_count} times. Lower it, or add documents.")
    if len(kept) > settings.max_vocab_size:
        kept = np.sort(np.argsort(-every.counts, kind="stable")[: settings.max_vocab_size])
    counts = every.counts[kept]
    words = _words_of(work, every.keys[kept], shards)
    if settings.language is None and not (reader.tags or settings.tokenizer == "stanza"):
        settings = dataclasses.replace(settings, language=guess_language(words, counts))
        reader = TextReader.new(settings, reader.tags, reader.tagger)
    terms = _terms_of(work, reader, words)
    vocabulary = Vocabulary.of(words, terms, counts)
    a_word = np.empty(len(vocabulary), np.int64)
    a_word[vocabulary.word_rows] = np.arange(len(words))
    return Lexicon(reader, vocabulary, [terms[word] for word in a_word.tolist()])


def _words_of(work: Workspace, keys: UInt64[np.ndarray, " words"], shards: list[TokenShard]) -> list[str]:
    """Return the words that have these sorted keys, each from the first shard of some process that holds it."""
    words = np.empty(len(keys), object)
    is_found = np.zeros(len(keys), bool)
    for _, shard in work.own(shards):
        places = find_keys(keys, shard.word_keys)
        new = np.flatnonzero((places >= 0) & ~is_found[places])
        words[places[new]] = np.array(shard.words(), object)[new]
        is_found[places[new]] = True
    if work.process_count > 1:
        for places, packed in work.exchange(np.flatnonzero(is_found), pack_strings(words[is_found].tolist())):
            words[places] = unpack_strings(packed)
    return words.tolist()


def _terms_of(work: Workspace, reader: TextReader, words: list[str]) -> list[str]:
    """Stem the words, of which each process takes an equal run."""
    if work.process_count == 1:
        return reader.terms(words)
    size = -(-len(words) // work.process_count)
    own = reader.terms(words[work.process_index * size :][:size])
    return [term for (packed,) in work.exchange(pack_strings(own)) for term in unpack_strings(packed)]

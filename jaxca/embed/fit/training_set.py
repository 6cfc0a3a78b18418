"""A corpus, read and counted once, and ready for any round of training."""

import dataclasses
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float32, Int, Int64, UInt8

from jaxca.config.documents import WordSettings
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.spool import Spool, pieces, release
from jaxca.data.text.packing import pack_strings, unpack_strings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.stems import guess_language
from jaxca.data.text.tokens import Tokenizer
from jaxca.data.text.vocabulary import Encoded, Vocabulary, find_keys, keys_of
from jaxca.data.threads import mapped
from jaxca.errors import JaxcaError
from jaxca.runtime.progress import Progress
from jaxca.runtime.random import random

LEAST_SHARED = 0.75
"""Documents count as copies if they differ only in words that occur once, and those are at most a quarter of theirs."""


@dataclass(frozen=True)
class Written(Corpus):
    """A corpus whose tokens index its own `words`, before any vocabulary exists."""

    words: list[str]
    counts: Int64[np.ndarray, " words"]
    tags: UInt8[np.ndarray, " occurrences"] | None
    reader: TextReader
    """With the language and the need for a tagger settled."""

    @classmethod
    def read(cls, settings: WordSettings, tags: bool, blocks: Iterable[Documents], progress: Progress) -> "Written":
        reader, untagged = TextReader(settings, tags=tags, tagger=tags), []
        tokenizer, spools = Tokenizer(reader.rules), (Spool(np.int32), Spool(np.int64), Spool(np.uint8))
        noted = (untagged.append(block.tags is None) or block for block in blocks)  # type: ignore[func-returns-value]
        with progress.stage("reading", 0) as stage:
            for corpus, own_tags in reader.read(noted, tokenizer):
                for spool, values in zip(spools, (corpus.tokens, corpus.lengths, own_tags), strict=True):
                    spool.append(np.empty(0) if values is None else values)
                stage.advance(len(corpus.tokens))
        (tokens, lengths, all_tags), words = (spool.finish() for spool in spools), tokenizer.words
        if not len(tokens):
            raise JaxcaError(f"the corpus is empty: no document holds a word (documents read: {len(lengths):,}).")
        counts: Any = sum(np.bincount(piece, minlength=len(words)) for piece in pieces(tokens))
        if settings.language is None and not (tags or settings.tokenizer == "stanza"):
            settings = dataclasses.replace(settings, language=guess_language(words, counts))
        reader = TextReader(settings, tags=tags, tagger=tags and any(untagged))
        return cls(tokens, offsets_of(lengths), words, counts, all_tags if tags else None, reader)


@dataclass(frozen=True)
class TrainingShard:
    """Consecutive documents of the training corpus, numbered by the vocabulary."""

    encoded: Encoded
    counted: Bags
    """Each document's distinct tokens, with their counts."""
    repeats: Float32[np.ndarray, " occurrences"]
    """For each occurrence, how often its token occurs in its document."""
    originals: Bool[np.ndarray, " documents"]
    """The documents that have words and are no copy of an earlier one."""


@dataclass(frozen=True)
class TrainingSet:
    reader: TextReader
    vocabulary: Vocabulary
    terms: list[str]
    """The term of each row."""
    encoded: Encoded
    counted: Bags
    """Each document's distinct tokens, with their counts."""
    repeats: Float32[np.ndarray, " occurrences"]
    """For each occurrence, how often its token occurs in its document."""
    originals: Bool[np.ndarray, " documents"]
    """The documents that have words and are no copy of an earlier one."""
    frequencies: Int64[np.ndarray, " rows"]
    """`df`: the documents that hold each term."""
    original_frequencies: Int64[np.ndarray, " rows"]
    """The same among the originals, and at least 1."""
    fingerprint: str
    """Of the words in their order, however the files spelt them."""

    @classmethod
    def of(cls, written: Written, terms: list[str]) -> "TrainingSet":
        """Choose the vocabulary, number the corpus by it, and count. `terms` are those of the written words."""
        vocabulary, row_terms, rows, unseen = _vocabulary(written, terms)
        shared = np.bincount(rows, written.counts) > 1
        salts = random(0).integers(2**64, size=len(shared), dtype=np.uint64)

        def count(run: slice) -> tuple[Any, ...]:
            block = written[run]
            tokens = rows[block.tokens]
            bags, entries = Bags.counting(Corpus(tokens, block.offsets))
            return bags, tokens, bags.weights[entries], _copy_keys(bags, salts, shared)

        tokens, repeats, keys = Spool(np.int32), Spool(np.float32), Spool(np.uint64)

        def spread(bags: Bags, *arrays: np.ndarray) -> Bags:
            for spool, array in zip((tokens, repeats, keys), arrays, strict=True):
                spool.append(array)
            release(written.tokens)
            return bags

        counted = Bags.join(spread(*block) for block in mapped(count, written.blocks()))
        originals = np.zeros(len(written), bool)
        originals[np.unique(keys.finish(), return_index=True)[1]] = True
        originals &= written.lengths > 0
        frequencies = [_frequencies(counted, chosen, len(vocabulary)) for chosen in (written.lengths > 0, originals)]
        digest = hashlib.sha256(pack_strings(written.words).data)
        for array in (*pieces(written.tokens), written.offsets):
            digest.update(array.data)
        encoded = Encoded(tokens.finish(), written.offsets, unseen, written.tags)
        arrays: Any = encoded, counted, repeats.finish(), originals, *frequencies, digest.hexdigest()[:32]
        return cls(written.reader, vocabulary, row_terms, *arrays)

    @cached_property
    def runs(self) -> list[slice]:
        return self.encoded.blocks(8)

    @cached_property
    def shards(self) -> list[TrainingShard]:
        return [
            TrainingShard(
                self.encoded[run], self.counted[run], self.repeats[self.encoded.places(run)], self.originals[run]
            )
            for run in self.runs
        ]

    @cached_property
    def documents(self) -> int:
        """`N`: the documents that hold any word."""
        return int(np.count_nonzero(self.encoded.lengths))

    @cached_property
    def commonest(self) -> Int[np.ndarray, " rows"]:
        """The rows, from the most frequent to the rarest."""
        return np.sort(-self.vocabulary.row_counts << 32 | np.arange(len(self.vocabulary))) & 0xFFFFFFFF

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        encoded, arrays = self.encoded, {name: getattr(self, name) for name in _PLAIN_ARRAYS}
        arrays |= {"vocabulary": self.vocabulary.arrays(), "terms": pack_strings(self.terms)}
        arrays |= {"encoded": vars(encoded) | {"unseen": pack_strings(encoded.unseen)}, "counted": vars(self.counted)}
        return {"reader": dataclasses.asdict(self.reader), "fingerprint": self.fingerprint}, arrays

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "TrainingSet":
        return cls(
            TextReader.restore(constants["reader"]),
            Vocabulary(**arrays["vocabulary"]),
            unpack_strings(arrays["terms"]),
            Encoded(**arrays["encoded"] | {"unseen": unpack_strings(arrays["encoded"]["unseen"])}),
            Bags(**arrays["counted"]),
            **{name: arrays[name] for name in _PLAIN_ARRAYS},
            fingerprint=constants["fingerprint"],
        )


_PLAIN_ARRAYS = ("repeats", "originals", "frequencies", "original_frequencies")


def _vocabulary(written: Written, terms: list[str]) -> tuple[Vocabulary, list[str], np.ndarray, list[str]]:
    """Keep the most frequent of the words that occur `min_count` times.

    Returns the vocabulary, its rows' terms, each written word's token, and the terms that stay unseen.
    """
    settings, words = written.reader.settings, written.words
    kept = np.flatnonzero(written.counts >= settings.min_count)
    if not len(kept):
        raise JaxcaError(f"no word occurs min_count={settings.min_count} times. Lower it, or add documents.")
    if len(kept) > settings.max_vocab_size:
        kept = np.argsort(-written.counts, kind="stable")[: settings.max_vocab_size]
    vocabulary = Vocabulary.of(
        [words[i] for i in kept.tolist()], [terms[i] for i in kept.tolist()], written.counts[kept]
    )
    rows, unseen = find_keys(vocabulary.term_keys, keys_of(terms)), dict[str, int]()
    for word in np.flatnonzero(rows < 0).tolist():
        rows[word] = unseen.setdefault(terms[word], len(vocabulary) + len(unseen))
    a_word = np.empty(len(vocabulary) + len(unseen), np.int64)
    a_word[rows] = np.arange(len(rows))
    return vocabulary, [terms[word] for word in a_word[: len(vocabulary)].tolist()], rows.astype(np.int32), list(unseen)


def _copy_keys(bags: Bags, salts: np.ndarray, shared: Bool[np.ndarray, " tokens"]) -> np.ndarray:
    """Hash each bag so that copies agree, also those that only differ in a number or a name of their own."""
    values, common = salts[bags.tokens] * bags.weights.astype(np.uint64), shared[bags.tokens]
    mostly_shared = bags.sums(common.astype(np.int32)) >= LEAST_SHARED * bags.lengths
    return np.where(mostly_shared, bags.sums(values * common), bags.sums(values))


def _frequencies(counted: Bags, chosen: Bool[np.ndarray, " documents"], rows: int) -> Int64[np.ndarray, " rows"]:
    totals = np.zeros(rows + 1, np.int64)
    for run in counted.blocks(32):
        block = counted[run]
        totals += np.bincount(block.tokens[chosen[run].repeat(block.lengths)].clip(max=rows), minlength=rows + 1)
        release(counted.tokens)
    return totals[:-1].clip(1)

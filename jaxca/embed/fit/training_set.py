"""A corpus that is numbered by its vocabulary and counted, and so is ready for any round of training."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from jaxtyping import Bool, Float32, Int, Int64, UInt64

from jaxca.data.bags import Bags
from jaxca.data.corpus import offsets_of
from jaxca.data.text.hashing import keys_of, mix
from jaxca.data.text.packing import PackedStrings, pack_strings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import Encoded, Vocabulary
from jaxca.embed.fit.counting import Lexicon, choose_vocabulary
from jaxca.shards.shard import Shard
from jaxca.shards.tokenised import TokenShard, fingerprint
from jaxca.shards.workspace import Workspace, key
from jaxca.storage.files import ArrayFile

LEAST_SHARED = 0.75
"""Documents fill in one template if they differ only in words that occur once, and share this much of their words."""


@dataclass(frozen=True)
class TrainingShard(Shard):
    """Consecutive documents of the training corpus, numbered by the vocabulary."""

    originals: Bool[np.ndarray, " documents"]
    """The documents that have words and repeat no earlier one's template. Training leaves out the others, so that a
    flood of log lines or form letters counts once."""

    @property
    def encoded(self) -> Encoded:
        return Encoded(
            self.array("tokens"), self.array("offsets"), cast(list[str], PackedStrings(self.array("unseen"))), self.tags
        )

    @property
    def counted(self) -> Bags:
        """Each document's distinct tokens, with their counts."""
        return Bags(*(self.array("counted", name) for name in ("tokens", "offsets", "weights")))

    @property
    def repeats(self) -> Float32[np.ndarray, " occurrences"]:
        """For each occurrence, how often its token occurs in its document."""
        return self.array("repeats")


@dataclass(frozen=True)
class TrainingSet:
    reader: TextReader
    vocabulary: Vocabulary
    terms: list[str]
    """The term of each row."""
    shards: list[TrainingShard]
    frequencies: Int64[np.ndarray, " rows"]
    """`df`: the documents that hold each term."""
    original_frequencies: Int64[np.ndarray, " rows"]
    """The same among the originals, and at least 1."""
    fingerprint: str
    """Of the words in their order, however the files spelt them."""
    work: Workspace
    """Holds the shards, and tells which are this process's own."""

    @classmethod
    def of(cls, work: Workspace, reader: TextReader, tokenised: list[TokenShard]) -> "TrainingSet":
        """Choose the vocabulary, number the corpus by it, and count."""
        reader = dataclasses.replace(
            reader, tagger=reader.tagger and any(shard.array("came_untagged") for shard in tokenised)
        )
        lexicon = choose_vocabulary(work, reader, tokenised)
        rows = key(lexicon.vocabulary.term_keys, lexicon.vocabulary.word_rows)  # which follow the stemmer too
        files = work.map(
            "counting",
            lambda _, shard: _counted(shard, lexicon),
            tokenised,
            name_of=lambda shard: key(rows, shard.array("document_keys"), shard.tags),
        )
        shards = list(map(TrainingShard, files, _originals(work, list(map(Shard, files)))))
        frequencies = np.zeros((2, len(lexicon.vocabulary)), np.int64)
        for _, shard in work.own(shards):
            frequencies += _frequencies(shard, len(lexicon.vocabulary))
        of_all, of_originals = work.total(frequencies).clip(1)
        return cls(*lexicon, shards, of_all, of_originals, fingerprint(tokenised), work)

    @cached_property
    def documents(self) -> int:
        """`N`: the documents that hold any word."""
        return sum(int(np.count_nonzero(shard.lengths)) for shard in self.shards)

    @cached_property
    def original_documents(self) -> int:
        return sum(int(np.count_nonzero(shard.originals)) for shard in self.shards)

    @cached_property
    def tokens(self) -> int:
        """The number of word occurrences."""
        return sum(shard.size for shard in self.shards)

    @cached_property
    def median_length(self) -> float:
        """Of the documents that hold any word."""
        longest = 1 << 12  # no setting tells longer documents apart
        counts = np.zeros(longest + 1, np.int64)
        for shard in self.shards:
            counts += np.bincount(shard.lengths.clip(max=longest), minlength=longest + 1)
        counts[0] = 0
        middle_ranks = [(self.documents - 1) // 2, self.documents // 2]
        return float(counts.cumsum().searchsorted(middle_ranks, "right").mean())

    @cached_property
    def commonest(self) -> Int[np.ndarray, " rows"]:
        """The rows, from the most frequent to the rarest."""
        return np.argsort(-self.vocabulary.row_counts, kind="stable")


def _counted(shard: TokenShard, lexicon: Lexicon) -> ArrayFile:
    """Number a shard by the vocabulary, and count each document's tokens."""
    vocabulary = lexicon.vocabulary
    encoded = shard.encoded(vocabulary, lexicon.reader)
    repeats = np.empty(len(encoded.tokens), np.float32)
    blocks = []
    for rows in encoded.blocks():
        bags, entries = Bags.counting(encoded[rows])
        repeats[encoded.places(rows)] = bags.weights[entries]
        blocks.append(bags)
    counted = Bags.join(blocks)
    arrays = {
        "tokens": encoded.tokens,
        "offsets": encoded.offsets,
        "unseen": pack_strings(encoded.unseen),
        "tags": encoded.tags,
        "counted": vars(counted),
        "repeats": repeats,
        "template_keys": _template_keys(counted, vocabulary, encoded.unseen),
    }
    return ArrayFile(arrays)


def _template_keys(bags: Bags, vocabulary: Vocabulary, unseen: list[str]) -> UInt64[np.ndarray, " documents"]:
    """Hash each bag so that those agree that differ only in a number or a name of their own."""
    term_keys = np.concatenate([vocabulary.term_keys, keys_of(unseen)])
    recurs = np.concatenate([vocabulary.row_counts > 1, np.zeros(len(unseen), bool)])
    values = term_keys[bags.tokens] * bags.weights.astype(np.uint64)
    is_shared = recurs[bags.tokens]
    mostly_shared = bags.sums(is_shared.astype(np.int32)) >= LEAST_SHARED * bags.lengths
    return mix(np.where(mostly_shared, bags.sums(values * is_shared), bags.sums(values)))


def _originals(work: Workspace, shards: list[Shard]) -> list[Bool[np.ndarray, " documents"]]:
    """Find the first document of each template. The processes divide the keys, by their remainder."""
    starts = offsets_of(np.array([len(shard) for shard in shards]))
    keys, rows = [], []
    for shard, start in zip(shards, starts[:-1], strict=True):
        own = np.flatnonzero(shard.array("template_keys") % work.process_count == work.process_index)
        keys.append(shard.array("template_keys")[own])
        rows.append(own + start)
    firsts = np.unique(np.concatenate(keys), return_index=True)[1]
    repeated = np.delete(np.concatenate(rows), firsts)
    is_original = np.concatenate([shard.lengths > 0 for shard in shards])
    for (repeated_there,) in work.exchange(repeated):
        is_original[repeated_there] = False
    return np.split(is_original, starts[1:-1])


def _frequencies(shard: TrainingShard, rows: int) -> Int64[np.ndarray, "2 rows"]:
    """Count the shard's documents that hold each term: all of them, and the originals."""
    counted = shard.counted
    of_all = np.bincount(counted.tokens, minlength=rows)[:rows]
    of_repeats = np.bincount(counted.take(np.flatnonzero(~shard.originals)).tokens, minlength=rows)[:rows]
    return np.stack([of_all, of_all - of_repeats])

"""The one way in for documents, which `fit`, `add` and `retrain` all take.

    input shards ─ tokenise ─► token shards ─ embed, index, label ─► parts of a collection

Each arrow maps shards to shards, so texts, ids and postings never gather in memory.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt64

from jaxca.data.corpus import Corpus, offsets_of, split
from jaxca.data.read import Documents, InputShard, limits
from jaxca.data.read.documents import as_string, text_size
from jaxca.data.text.packing import pack_strings, unpack_strings
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tokens import Cut, WordNumbers
from jaxca.embed.encoder import Encoder
from jaxca.embed.pooling import Pooled
from jaxca.errors import JaxcaError, log
from jaxca.runtime.progress import Stage
from jaxca.search.collection import Part
from jaxca.search.label_files import gather_labels, label_part
from jaxca.search.labels import Labels
from jaxca.search.postings import Postings
from jaxca.shards.tokenised import TokenShard
from jaxca.shards.workspace import Workspace, key
from jaxca.storage.files import ArrayFile, TableFile

LONGEST_BLOCK = 10_000_000
"""Characters that are tokenised at once, which takes about 25 bytes for each."""

Embed = Callable[[int, TokenShard], Iterable[Pooled]]
"""Gives the vectors of a shard, which comes with its number, in blocks."""


def tokenise(
    work: Workspace,
    reader: TextReader,
    source: Iterable[InputShard],
    keep_texts: bool,
    stage: Stage,
    for_teacher: bool = False,
) -> list[TokenShard]:
    """Read and tokenise a corpus. Each token shard takes its documents' ids, texts and kept columns along.

    `for_teacher` gives it the texts to read too, whether or not the model keeps them.
    """

    def read(number: int, group: _Group) -> ArrayFile:
        blocks = [block for shard in group.inputs for block in shard.read()]
        return _tokenised(reader, blocks, keep_texts, for_teacher, group.name).file

    if work.process_count > 1:
        source = map(_refusing_pipes, source)
    files = work.map(
        "reading",
        read,
        _with_small_ones_joined(source),
        name_of=lambda group: group.name,
        on_finished=lambda _, file: stage.advance(TokenShard(file).size),
        threads=not reader.tagger and reader.settings.tokenizer != "stanza",
    )
    return [shard for shard in map(TokenShard, files) if len(shard)]


class Labelled(NamedTuple):
    """The ids, texts and kept columns of each shard, as the files that a model stores."""

    files: list[TableFile]
    next_number: int
    """Where default ids go on. Removal does not lower it, so a number is never used twice."""
    named: bool
    """Whether any id was given or read, and not just counted."""
    keys: list[UInt64[np.ndarray, " documents"]]
    """A hash of each id of each shard."""


def label(work: Workspace, shards: list[TokenShard], ids: list[str] | None, first_number: int = 0) -> Labelled:
    """Give every document its id: the one among `ids`, its own, or else its number. Refuses a repeated id."""
    starts = offsets_of(np.array([len(shard) for shard in shards], np.int64))
    if ids is not None and len(ids) != starts[-1]:
        raise JaxcaError(f"there are {len(ids):,} ids for {starts[-1]:,} texts.")

    def with_ids(number: int, shard: TokenShard) -> ArrayFile:
        own_ids = None if ids is None else ids[starts[number] : starts[number + 1]]
        part = label_part(shard.array("labels"), first_number + int(starts[number]), own_ids)
        return ArrayFile(part._asdict() | {"file": part.file.content})

    results = [file.lazy_arrays("file") for file in work.map("ids", with_ids, shards)]
    files = work.map("labels", lambda _, result: TableFile(np.asarray(result["file"])), results, kind=TableFile)
    keys = [result["keys"] for result in results]
    named = any(result["named"] for result in results)
    if named:  # a repeated id repeats its key, so the processes can divide the keys, by their remainder
        own_keys = [some[some % work.process_count == work.process_index] for some in keys]
        Labels(files, starts).check_unique(np.concatenate(own_keys))
    next_number = max((int(result["next_number"]) for result in results), default=first_number)
    return Labelled(files, next_number, named, keys)


class Embedded(NamedTuple):
    parts: list[Part]
    total_weight: float
    """Of all word occurrences, with their context factors."""


def embed_and_index(
    work: Workspace, encoder: Encoder, shards: list[TokenShard], labels: Labelled, embed: Embed, stage: Stage
) -> Embedded:
    """Turn each shard into a part of a collection."""

    def part_arrays(number: int, _: int) -> ArrayFile:
        shard = shards[number]
        pooled = Pooled(*map(np.concatenate, zip(*embed(number, shard), strict=True)))
        postings = Postings.of_words(shard.corpus, shard.words(), encoder.reader, encoder.vocabulary, _variants(shard))
        totals = np.array([pooled.totals.sum(dtype=float), np.count_nonzero(pooled.totals == 0)])
        return ArrayFile(Part.arrays_of(pooled.vectors, postings) | {"totals": totals})

    def name_of(number: int) -> str:
        """The workspace is named by the corpus's words, which leave out what the index takes from their spelling."""
        return key(number, *(shards[number].array("variants", name) for name in ("tokens", "offsets", "words")))

    files = work.map(
        "embedding",
        part_arrays,
        range(len(shards)),
        name_of=name_of,
        on_finished=lambda n, _: stage.advance(shards[n].size),
    )
    total_weight, empty = sum((file.lazy_arrays("vectors", "index")["totals"] for file in files), np.zeros(2))
    note_empty(int(empty))
    return Embedded(list(map(Part, files, labels.files)), float(total_weight))


def note_empty(count: int) -> None:
    if count:
        log.warning(f"{count:,} of the texts had no words. Their vectors are zero, and match nothing.")


class _Group(NamedTuple):
    """The input shards that make one token shard."""

    inputs: list[InputShard]
    name: str
    """The same in a later run only if the inputs are known to be unchanged."""

    @classmethod
    def of(cls, inputs: list[InputShard]) -> "_Group":
        versions = [shard.version for shard in inputs]
        return cls(inputs, key(versions) if all(versions) else uuid.uuid4().hex)


def _with_small_ones_joined(source: Iterable[InputShard]) -> Iterator[_Group]:
    """Group consecutive input shards up to half a shard's size, so that many small files make few parts."""
    inputs: list[InputShard] = []
    size = 0
    groups = 0
    for shard in source:
        full_size, _ = limits.shard_size(groups)
        if inputs and size + shard.size > full_size // 2:
            yield _Group.of(inputs)
            inputs = []
            size = 0
            groups += 1
        inputs.append(shard)
        size += shard.size
    if inputs:
        yield _Group.of(inputs)


def _variants(shard: TokenShard) -> Cut:
    """Return the looser spellings under which a shard's documents are indexed too."""
    tokens, offsets, words = (shard.array("variants", name) for name in ("tokens", "offsets", "words"))
    return Cut(tokens, offsets, unpack_strings(words))


def _refusing_pipes(shard: InputShard) -> InputShard:
    if shard.is_pipe:
        raise JaxcaError("several processes cannot share a pipe. Save the input as a file that all of them can read.")
    return shard


def _in_long_blocks(blocks: list[Documents]) -> Iterator[Documents]:
    """Join blocks, since the tokeniser cuts each distinct word only once in a block. Those with tags stay apart."""
    if any(block.tags is not None for block in blocks):
        yield from blocks
        return
    texts = [text for block in blocks for text in block.texts]
    sizes = np.fromiter(map(text_size, texts), np.int64, len(texts))
    for rows in split(offsets_of(sizes), LONGEST_BLOCK):
        yield Documents(texts[rows])


def _tokenised(
    reader: TextReader, blocks: list[Documents], keep_texts: bool, for_teacher: bool, name: str
) -> TokenShard:
    words = WordNumbers()
    variant_words = WordNumbers()
    corpora = []
    variants = []
    tags: list[Any] = []
    for cut, own_tags in reader.read(_in_long_blocks(blocks), variants=True):
        assert cut.variants is not None
        corpora.append(words.add(cut))
        variants.append(variant_words.add(cut.variants))
        tags.append(own_tags)
    return TokenShard.of(
        Corpus.concatenated(corpora),
        words.words,
        np.concatenate(tags) if tags and all(own is not None for own in tags) else None,
        name=pack_strings([name]),
        came_untagged=np.array(any(block.tags is None for block in blocks)),
        variants=vars(Corpus.concatenated(variants)) | {"words": pack_strings(variant_words.words)},
        labels=gather_labels(blocks, keep_texts),
        texts=_packed_texts(blocks) if for_teacher else None,
    )


def _packed_texts(blocks: list[Documents]) -> dict[str, np.ndarray]:
    texts = [as_string(text).encode(errors="replace") for block in blocks for text in block.texts]
    lengths = np.array([len(text) for text in texts], np.int64)
    return {"content": np.frombuffer(b"".join(texts), np.uint8), "offsets": offsets_of(lengths)}

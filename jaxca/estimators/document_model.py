"""A trained document model: an encoder, the collection that it has embedded, and the record of how it came about."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.spool import Spool
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tokens import Tokenizer
from jaxca.data.threads import mapped
from jaxca.data.vectors import Rounded
from jaxca.embed.encoder import Encoder
from jaxca.errors import JaxcaError, log
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.search.collection import Collection, Part
from jaxca.search.labels import Ids, LabelWriter
from jaxca.search.postings import Postings, WordKeys
from jaxca.storage.files import ArrayFile, TableFile
from jaxca.storage.folder import Stored

if TYPE_CHECKING:
    from jaxca.search.filters import Filters
    from jaxca.search.searcher import Searcher

KIND = "document"
MANY_UNKNOWN = 0.1
"""The share of unknown words among those added from which retraining is advised."""


@dataclass(frozen=True)
class Record:
    """What `model.json` tells of a model's making."""

    requested: dict[str, Any]
    """The settings as given."""
    settings: dict[str, Any]
    """The same with the values that followed from the corpus and the device."""
    history: list[dict[str, Any]]
    fingerprint: str
    columns: dict[str, Any]
    """Which columns of its tables the model read."""
    added: int = 0
    removed: int = 0
    """How the documents differ from those of the corpus that the model was first trained on."""


@dataclass(frozen=True, eq=False)
class DocumentModel:
    """Never changed in place, so a failed change leaves it as it was, and threads can share it."""

    encoder: Encoder
    encoder_file: ArrayFile
    collection: Collection
    record: Record

    @classmethod
    def of(cls, encoder: Encoder, collection: Collection, record: Record) -> "DocumentModel":
        return cls(encoder, ArrayFile(encoder.stored()[1]), collection, record)

    @property
    def storage(self) -> str:
        return str(self.collection.parts[0].vectors.codes.dtype)

    def embed(self, blocks: Iterable[Documents], devices: Devices, progress: Progress) -> np.ndarray:
        """Return float32 vectors, rounded as 16-bit storage does. Only int8 storage is coarser than these."""
        vectors, dtype = Spool(np.float32, self.collection.vector_size), self.output_rounding
        for block in self._embedded(self.encoder.read(blocks), dtype, devices, progress):
            vectors.append(block.floats())
        return vectors.finish()

    @property
    def output_rounding(self) -> str:
        return "float32" if self.record.settings["storage"] == "float32" else "int16"

    @cached_property
    def searcher(self) -> "Searcher":
        from jaxca.search.searcher import Searcher

        return Searcher(self.collection, self.encoder.reader)

    @cached_property
    def filters(self) -> "Filters":
        from jaxca.search.filters import Filters

        return Filters(self.collection.labels)

    def adding(
        self,
        blocks: Iterable[Documents],
        ids: Iterable[Any] | None,
        devices: Devices,
        progress: Progress,
        replace: bool = False,
    ) -> tuple["DocumentModel", float]:
        """Return the model with more documents, and the share of their words that have no row.

        The others, and their files, stay as they are. With `replace`, those whose ids come again are then removed.
        """
        old, numbering = self.collection, Ids(ids, self.collection.next_number)
        labels, index = LabelWriter(old.labels.has_texts), _IndexWriter(self.encoder)
        reads = (index.note(read) for read in self.encoder.read(labels.collect(numbering.assign(blocks))))
        codes, scales = Spool(self.storage, old.vector_size), Spool(np.float32)
        for block in self._embedded(reads, self.storage, devices, progress):
            codes.append(block.codes)
            scales.append(block.scales)
        held = old.labels.find(numbering.all)
        for label in () if replace else held:
            raise JaxcaError(
                f"duplicate id {label!r}: the model already holds it. Use another id, or replace the stored "
                "document with replace=True (--replace)."
            )
        if replace and numbering.all and not numbering.named:
            raise JaxcaError("to replace documents, the new ones need their ids. Name a column with id_column=.")
        sizes = [size for _, size in labels.parts]
        parts = parts_of(Rounded(codes.finish(), scales.finish()), index.finish(sizes), [f for f, _ in labels.parts])
        record = dataclasses.replace(self.record, added=self.record.added + sum(sizes))
        model = dataclasses.replace(self, collection=old.appended(parts, numbering.next_number), record=record)
        share = _note_unknown(index.unknown, index.occurrences)
        return model.without(np.array(list(held.values()))) if held else model, share

    def without(self, rows: Int[np.ndarray, " n"]) -> "DocumentModel":
        """Return the model without these documents, and without the words that no other document holds."""
        (collection, gone), vocabulary = self.collection.without(rows), self.encoder.vocabulary
        record = dataclasses.replace(self.record, removed=self.record.removed + len(self.collection) - len(collection))
        suspects = np.flatnonzero(np.isin(vocabulary.word_keys.astype(gone.forms.dtype), gone.forms))
        kept, words = np.ones(len(vocabulary.word_keys), bool), [vocabulary.words[i] for i in suspects.tolist()]
        kept[suspects] = ~np.isin(word_keys(self.encoder.reader, words).joined(), gone.joined())
        if kept.all():
            return dataclasses.replace(self, collection=collection, record=record)
        self.encoder_file.verify()  # a new checksum must not hide old damage
        return self.of(self.encoder.keeping(kept), collection, record)

    def stored(self) -> Stored:
        counts = self.encoder.vocabulary.word_counts
        about = {
            "counts": {"documents": len(self.collection), "words": len(counts), "tokens": int(counts.sum())},
            "user_data": self._user_data(),
            **vars(self.record),
            "encoder": self.encoder.stored()[0],
            "next_number": self.collection.next_number,
        }
        return Stored(KIND, about, {"encoder": self.encoder_file, **self.collection.files()})

    @classmethod
    def restore(cls, stored: Any) -> "DocumentModel":
        about, file = stored.about, stored.files["encoder"]
        record = Record(**{field.name: about[field.name] for field in dataclasses.fields(Record)})
        collection = Collection.of_files(stored.files, about["next_number"])
        return cls(Encoder.restore(about["encoder"], file.arrays), file, collection, record)

    def _embedded(self, reads: Iterable[Any], dtype: str, devices: Devices, progress: Progress) -> Iterable[Rounded]:
        empty = 0
        with progress.stage("embedding", 0, "texts", devices.name) as stage:
            for pooled in self.encoder.embed_all(reads, dtype, devices):
                yield pooled.vectors
                empty += len(pooled.totals) - int(np.count_nonzero(pooled.totals))
                stage.advance(len(pooled.totals))
        note_empty(empty)

    def _user_data(self) -> list[str]:
        labels = self.collection.labels
        held = [
            "Each document's id and vector. A vector reveals much of its document's wording.",
            "The words of the documents, rare ones such as names included, and which document holds which.",
            "The full text of each document (keep_texts=false leaves it out)." if labels.has_texts else "No texts.",
        ]
        return held + [f"The column '{name}' of each document." for name in labels.column_names]


class _IndexWriter:
    """Indexes a stream of documents as the encoder reads it, and counts the words that have no row."""

    def __init__(self, encoder: Encoder) -> None:
        self._reader, self._blocks, self._words = encoder.reader, list[Postings](), list[str]()
        self._rows, self.occurrences, self.unknown = len(encoder.vocabulary), 0, 0

    def note(self, read: Any) -> Any:
        if read.words is not self._words:
            self._words, self._keys = read.words, word_keys(self._reader, read.words)
        self._blocks.append(Postings.of(read.written, self._keys))
        self.occurrences += len(read.encoded.tokens)
        self.unknown += int(np.count_nonzero(read.encoded.tokens >= self._rows))
        return read

    def finish(self, sizes: Sequence[int]) -> list[Postings]:
        """Return an index for each part of these sizes."""
        blocks = list(zip(self._blocks, _runs([len(block.lengths) for block in self._blocks]), strict=True))

        def part(rows: slice) -> Postings:
            inside = ((block, np.arange(own.start, own.stop)) for block, own in blocks)
            chosen = ((block, (rows.start <= own) & (own < rows.stop)) for block, own in inside)
            return Postings.join([block.keeping(kept) for block, kept in chosen if kept.any()])

        return list(map(part, _runs(sizes)))


def word_keys(reader: TextReader, words: list[str], terms: list[str] | None = None) -> WordKeys:
    return WordKeys.of(words, reader.search_terms(words, terms))


def index_parts(corpus: Corpus, keys: WordKeys, sizes: Sequence[int]) -> list[Postings]:
    """Return an index for each part of these sizes, of a corpus whose tokens number the words of `keys`."""
    return list(mapped(lambda rows: Postings.of(corpus[rows], keys), _runs(sizes)))


def index_texts(reader: TextReader, texts: list[str]) -> Postings:
    tokenizer = Tokenizer(reader.rules)
    ((corpus, _),) = dataclasses.replace(reader, tags=False).read([Documents(list(texts))], tokenizer)
    return Postings.of(corpus, word_keys(reader, tokenizer.words))


def parts_of(vectors: Rounded, indexes: Sequence[Postings], labels: Sequence[TableFile]) -> list[Part]:
    runs = _runs([len(index.lengths) for index in indexes])
    return [Part.of(Rounded(*(x[run] for x in vectors)), *own) for run, *own in zip(runs, indexes, labels, strict=True)]  # type: ignore[arg-type]


def note_empty(count: int) -> None:
    if count:
        log.warning(f"{count:,} of the texts had no words. Their vectors are zero, and match nothing.")


def _note_unknown(unknown: int, occurrences: int) -> float:
    share = unknown / max(occurrences, 1)
    message = f"{share:.1%} of the added words are unknown to the model ({unknown:,} of {occurrences:,})."
    if share >= MANY_UNKNOWN and unknown >= 100:
        log.warning(f"{message} Search finds them, but only retrain can learn what they mean.")
    else:
        log.info(message)
    return share


def _runs(sizes: Sequence[int]) -> list[slice]:
    edges = offsets_of(np.array(sizes, np.int64)).tolist()
    return list(map(slice, edges, edges[1:]))

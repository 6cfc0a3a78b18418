"""A trained document model: an encoder, the collection that it has embedded, and the record of how it came about."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxca.data.read import Documents, InputShard
from jaxca.data.read.documents import Text
from jaxca.data.spool import Spool
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.reader import TextReader
from jaxca.embed.encoder import Encoder, Read
from jaxca.embed.pooling import Pooled
from jaxca.embed.teacher import Teacher
from jaxca.errors import JaxcaError, log
from jaxca.estimators import parts
from jaxca.estimators.past_queries import PastQueries
from jaxca.estimators.teacher_reading import TeacherReading
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.search.collection import Collection
from jaxca.search.labels import given_ids
from jaxca.search.postings import Postings, WordKeys
from jaxca.shards.tokenised import TokenShard
from jaxca.shards.workspace import Workspace
from jaxca.storage.files import ArrayFile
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
    folder_file: ArrayFile | None = None
    """What the files of the model's folders were when they were read, for `sync`."""
    past_queries: PastQueries | None = None

    @classmethod
    def of(cls, encoder: Encoder, collection: Collection, record: Record) -> "DocumentModel":
        return cls(encoder, ArrayFile(encoder.stored()[1]), collection, record)

    @property
    def storage(self) -> str:
        return str(self.collection.parts[0].vectors.codes.dtype)

    def embed(self, blocks: Iterable[Documents], devices: Devices, progress: Progress) -> np.ndarray:
        """Return float32 vectors, rounded as 16-bit storage does. Only int8 storage is coarser than these."""
        vectors = Spool(np.float32, self.collection.vector_size)
        empty = 0
        with progress.stage("embedding", 0, "texts", devices.name) as stage:
            for pooled in self.encoder.embed_all(self.encoder.read(blocks), self.output_rounding, devices):
                vectors.append(pooled.vectors.floats())
                empty += int(np.count_nonzero(pooled.totals == 0))
                stage.advance(len(pooled.totals))
        parts.note_empty(empty)
        return vectors.finish()

    def load_teacher(self, given: Any, device: str, purpose: str) -> Teacher:
        """Return the model's teacher: the `given` one, which is checked and remembered, or with None the last one."""
        if self.encoder.teacher is None:
            raise JaxcaError(
                f"cannot {purpose} with a teacher: this model was trained without one, so its vectors are of another "
                "kind. Leave the teacher out, or retrain with it."
            )
        return self.encoder.teacher.load(given, device, purpose)

    @property
    def output_rounding(self) -> str:
        return "float32" if self.record.settings["storage"] == "float32" else "int16"

    @cached_property
    def searcher(self) -> "Searcher":
        from jaxca.search.searcher import Searcher

        return Searcher(self.collection, self.encoder.reader, self.encoder.vocabulary.packed_words)

    @cached_property
    def filters(self) -> "Filters":
        from jaxca.search.filters import Filters

        return Filters(self.collection.labels)

    def adding(
        self,
        source: Iterable[InputShard],
        ids: Iterable[Any] | None,
        devices: Devices,
        progress: Progress,
        replace: bool = False,
        stale: Int[np.ndarray, " rows"] | None = None,
    ) -> tuple["DocumentModel", float]:
        """Return the model with more documents, and the share of their words that have no row.

        The others, and their files, stay as they are. With `replace`, those whose ids come again are then removed,
        and so are any `stale` rows.
        """
        encoder, old, work = self.encoder, self.collection, Workspace()
        teacher = None if encoder.teacher is None else self.load_teacher(None, devices.kind, "add documents")
        with progress.stage("reading", 0) as stage:
            shards = parts.tokenise(work, encoder.reader, source, old.labels.has_texts, stage, teacher is not None)
        labelled = parts.label(work, shards, None if ids is None else given_ids(ids), old.next_number)
        if replace and shards and not labelled.named:
            raise JaxcaError("to replace documents, the new ones need their ids. Name a column with id_column=.")
        held = dict(old.labels.having_keys(np.concatenate([np.empty(0, np.uint64), *labelled.keys])))
        if held and not replace:
            raise JaxcaError(
                f"duplicate id {next(iter(held))!r}: the model already holds it. Use another id, or replace the stored "
                "document with replace=True (--replace)."
            )
        unknown_counts: list[int] = []
        reading = None if teacher is None else TeacherReading(work, teacher, shards, progress)

        def embed(number: int, shard: TokenShard) -> Iterable[Pooled]:
            encoded = shard.encoded(encoder.vocabulary, encoder.reader)
            unknown_counts.append(int(np.count_nonzero(encoded.tokens >= len(encoder.vocabulary))))
            if reading is not None:
                return reading.embed(number, encoder, encoded, self.storage, devices)
            return encoder.embed_all([Read(shard.words(), shard.corpus, encoded)], self.storage, devices)

        occurrences = sum(shard.size for shard in shards)
        with progress.stage("embedding", occurrences, "tokens", devices.name) as stage:
            new = parts.embed_and_index(work, encoder, shards, labelled, embed, stage).parts
        record = dataclasses.replace(self.record, added=self.record.added + sum(map(len, shards)))
        model = dataclasses.replace(self, collection=old.appended(new, labelled.next_number), record=record)
        outdated = np.union1d(list(held.values()), [] if stale is None else stale).astype(np.int64)
        if len(outdated):
            model = model.without(outdated)
        return model, _note_unknown(sum(unknown_counts), occurrences)

    def with_encoder(self, encoder: Encoder) -> "DocumentModel":
        """Return the model with another encoder, and so with another file for that."""
        return dataclasses.replace(self, encoder=encoder, encoder_file=ArrayFile(encoder.stored()[1]))

    def without(self, rows: Int[np.ndarray, " n"]) -> "DocumentModel":
        """Return the model without these documents and their past queries, and without the words that only they had."""
        collection, gone = self.collection.without(rows)
        vocabulary = self.encoder.vocabulary
        record = dataclasses.replace(self.record, removed=self.record.removed + len(self.collection) - len(collection))
        suspects = np.flatnonzero(np.isin(vocabulary.word_keys.astype(gone.forms.dtype), gone.forms))
        words = [vocabulary.words[number] for number in suspects.tolist()]
        kept = np.ones(len(vocabulary.word_keys), bool)
        kept[suspects] = ~np.isin(word_keys(self.encoder.reader, words).joined(), gone.joined())
        past_queries = self.past_queries
        if past_queries is not None:
            past_queries, query_words = past_queries.within(collection.labels, self.encoder.reader)
            kept &= ~(np.isin(vocabulary.word_keys, keys_of(query_words)) & (vocabulary.word_counts == 0))
        model = dataclasses.replace(self, collection=collection, record=record, past_queries=past_queries)
        return model if kept.all() else model.with_encoder(self.encoder.keeping(kept))

    def stored(self) -> Stored:
        counts = self.encoder.vocabulary.word_counts
        about: dict[str, Any] = {
            "counts": {
                "documents": len(self.collection),
                "words": int(np.count_nonzero(counts)),
                "tokens": int(counts.sum()),
            },
            "user_data": self._user_data(),
            **vars(self.record),
            "encoder": self.encoder.stored()[0],
            "next_number": self.collection.next_number,
        }
        files = {"encoder": self.encoder_file, **self.collection.files()}
        if self.folder_file is not None:
            files["folder"] = self.folder_file
        if self.past_queries is not None:
            about["counts"]["pairs"] = self.past_queries.count
            files["pairs"] = self.past_queries.file
        return Stored(KIND, about, files)

    @classmethod
    def restore(cls, stored: Any) -> "DocumentModel":
        about, file = stored.about, stored.files["encoder"]
        record = Record(**{field.name: about[field.name] for field in dataclasses.fields(Record)})
        collection = Collection.of_files(stored.files, about["next_number"])
        past_queries = PastQueries(stored.files["pairs"], about["counts"]["pairs"]) if "pairs" in stored.files else None
        return cls(
            Encoder.restore(about["encoder"], file.lazy_arrays("codes")),
            file,
            collection,
            record,
            stored.files.get("folder"),
            past_queries,
        )

    def _user_data(self) -> list[str]:
        labels = self.collection.labels
        held = [
            "Each document's id and vector. A vector reveals much of its document's wording.",
            "The words of the documents, names included, and which of them each document holds and opens with.",
            "The full text of each document (keep_texts=false leaves it out)." if labels.has_texts else "No texts.",
        ]
        if self.record.columns.get("folders"):
            held.append("The path of each folder of texts, and hashes of its files' names and contents.")
        if self.past_queries is not None:
            held.append(f"The text of past queries, in {self.past_queries.count:,} pairs with their documents' ids.")
        return held + [f"The column '{name}' of each document." for name in labels.column_names]


def word_keys(reader: TextReader, words: list[str]) -> WordKeys:
    return WordKeys.of(words, reader.search_terms(words))


def index_texts(reader: TextReader, texts: Iterable[Text]) -> Postings:
    """Index texts that are in memory."""
    cut = reader.cut(texts, variants=True)
    return Postings.of_words(cut, cut.words, reader, variants=cut.variants)


def _note_unknown(unknown: int, occurrences: int) -> float:
    share = unknown / max(occurrences, 1)
    message = f"{share:.1%} of the added words are unknown to the model ({unknown:,} of {occurrences:,})."
    if share >= MANY_UNKNOWN and unknown >= 100:
        log.warning(f"{message} Search finds them, but only retrain can learn what they mean.")
    elif occurrences:
        log.info(message)
    return share

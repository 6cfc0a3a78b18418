"""The documents that a model holds, in parts that never change: adding appends one, and removing replaces a few."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float32, Int, Int64

from jaxca.data.corpus import offsets_of
from jaxca.data.read import limits
from jaxca.data.read.documents import as_label
from jaxca.data.spool import spooled
from jaxca.data.vectors import Rounded
from jaxca.errors import JaxcaError
from jaxca.search.dense import VectorIndex
from jaxca.search.found import NOTHING, Found
from jaxca.search.label_files import rewritten
from jaxca.search.labels import Labels
from jaxca.search.postings import Postings, WordKeys
from jaxca.storage.files import ArrayFile, File, TableFile

MERGED_PARTS = 8
"""The last so many parts become one when they are of like size, which keeps their number logarithmic."""


@dataclass(frozen=True, eq=False)
class Part:
    """A run of documents, as the two files that hold it."""

    array_file: ArrayFile
    label_file: TableFile

    @classmethod
    def of(cls, vectors: Rounded, postings: Postings | None, label_file: TableFile) -> "Part":
        return cls(ArrayFile(cls.arrays_of(vectors, postings)), label_file)

    @staticmethod
    def arrays_of(vectors: Rounded, postings: Postings | None) -> dict[str, Any]:
        """Return the content of a part's array file."""
        return {"vectors": vectors._asdict(), "index": None if postings is None else postings._asdict()}

    @cached_property
    def vectors(self) -> Rounded:
        return Rounded(**self._arrays["vectors"])

    @cached_property
    def postings(self) -> Postings | None:
        """None for the documents of a format-1 model that kept no texts."""
        index = self._arrays.get("index")
        return Postings(**index) if index else None

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        """A query reads little of the vectors and the index, so only that much of them is checked for damage."""
        return self.array_file.lazy_arrays("codes", "index")

    def __len__(self) -> int:
        return len(self.vectors.scales)

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        vectors = Rounded(*map(np.concatenate, zip(*(part.vectors for part in parts), strict=True)))
        indexes = [part.postings for part in parts if part.postings]
        postings = Postings.join(indexes) if indexes else None
        return cls.of(vectors, postings, rewritten([part.label_file for part in parts]))

    def keeping(self, kept: Bool[np.ndarray, " documents"]) -> "Part":
        vectors, postings = Rounded(*(x[kept] for x in self.vectors)), self.postings and self.postings.keeping(kept)
        return self.of(vectors, postings, rewritten([self.label_file], np.flatnonzero(kept)))


@dataclass(frozen=True, eq=False)
class Collection:
    """Indexing it with a slice or an array of rows gives those documents' vectors."""

    parts: tuple[Part, ...]
    next_number: int
    """Where default ids go on."""

    @cached_property
    def offsets(self) -> Int64[np.ndarray, " parts+1"]:
        return offsets_of(np.array([len(part) for part in self.parts]))

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def vector_size(self) -> int:
        return int(self.parts[0].vectors.codes.shape[1])

    def __getitem__(self, rows: slice | Int[np.ndarray, " n"]) -> Float32[np.ndarray, "n dim"]:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        parts = self.offsets.searchsorted(rows, "right") - 1
        if len(rows) and parts.min() == parts.max():
            return self.parts[parts[0]].vectors.take(rows - self.offsets[parts[0]])
        vectors = np.empty((len(rows), self.vector_size), np.float32)
        for part in np.unique(parts).tolist():
            vectors[parts == part] = self.parts[part].vectors.take(rows[parts == part] - self.offsets[part])
        return vectors

    @cached_property
    def vectors(self) -> Float32[np.ndarray, "documents dim"]:
        """All of them as float32. A large array is backed by a temporary file."""
        blocks = (self[start : start + 8192] for start in range(0, len(self), 8192))
        return spooled(blocks, np.float32, self.vector_size, rows=len(self))

    @cached_property
    def vector_index(self) -> VectorIndex:
        return VectorIndex([part.vectors for part in self.parts])

    @cached_property
    def labels(self) -> Labels:
        return Labels([part.label_file for part in self.parts], self.offsets)

    def rows_of(self, ids: Iterable[Any]) -> Int64[np.ndarray, " n"]:
        wanted = [as_label(label) for label in ids]
        found = self.labels.find(wanted)
        missing = [label for label in wanted if label not in found]
        if missing:
            raise JaxcaError(f"the model has no document with the id '{missing[0]}'.")
        return np.array([found[label] for label in wanted], np.int64)

    def hits(self, found: Sequence[Found]) -> list[list[dict[str, Any]]]:
        """Turn lists of rows and scores into records: the id, the score, and then the text and the kept columns."""
        records = iter(self.labels.records(np.concatenate([one.rows for one in (NOTHING, *found)])))
        return [[{"id": None, "score": score, **next(records)} for score in one.scores.tolist()] for one in found]

    def appended(self, new: Sequence[Part], next_number: int) -> "Collection":
        parts = [*self.parts, *new]
        while len(last := parts[-MERGED_PARTS:]) == MERGED_PARTS and _worth_merging(last):
            parts[-MERGED_PARTS:] = [Part.join(last)]
        return Collection(tuple(parts), next_number)

    def without(self, rows: Int[np.ndarray, " n"]) -> tuple["Collection", WordKeys]:
        """Return the collection without these rows, and the words that only they held."""
        kept = np.ones(len(self), bool)
        kept[rows] = False
        if not kept.any():
            raise JaxcaError("that would remove every document. Delete the model's folder instead.")
        parts = []
        of_removed = [WordKeys.of([], [])]
        for part, own in zip(self.parts, np.split(kept, self.offsets[1:-1]), strict=True):
            if own.any():
                parts.append(part if own.all() else part.keeping(own))
            if part.postings and not own.all():
                of_removed.append(part.postings.keeping(~own).entry_keys())
        words = WordKeys(*map(np.concatenate, zip(*of_removed, strict=True)))
        return Collection(tuple(parts), self.next_number), _held_by_none(parts, words)

    def files(self) -> dict[str, File]:
        """Return the files by their roles in a model folder."""
        arrays = {f"vectors-{number}": part.array_file for number, part in enumerate(self.parts)}
        return arrays | {f"labels-{number}": part.label_file for number, part in enumerate(self.parts)}

    @classmethod
    def of_files(cls, files: Any, next_number: int) -> "Collection":
        count = sum(role.startswith("vectors-") for role in files)
        return cls(tuple(Part(files[f"vectors-{n}"], files[f"labels-{n}"]) for n in range(count)), next_number)


def _worth_merging(parts: list[Part]) -> bool:
    sizes, alike = [len(part) for part in parts], len({part.postings is None for part in parts}) == 1
    return alike and sizes[0] <= sum(sizes[1:]) and sum(sizes) <= limits.SHARD_DOCUMENTS


def _held_by_none(parts: list[Part], words: WordKeys) -> WordKeys:
    """Return those of the words that no part holds. The newest is asked first, as it has any replacing document."""
    left = np.unique(words.joined(), return_index=True)[1]
    for part in reversed(parts):
        if part.postings is None:  # it might hold any word
            left = left[:0]
        elif len(left):
            left = left[~part.postings.holds(WordKeys(words.terms[left], words.forms[left]))]
    return WordKeys(words.terms[left], words.forms[left])

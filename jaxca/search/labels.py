"""Everything about documents but their vectors and words: ids, texts and kept columns."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxca.data.read import Documents, check_ids
from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError
from jaxca.search.row_groups import RowReader
from jaxca.storage.files import TableFile

PART_DOCUMENTS, PART_CHARACTERS = 1 << 16, 1 << 25
"""The size of a part. It doubles every 64 parts, up to 16 times, so that a huge collection has not too many files."""
HIT_FIELDS = ("id", "score", "text", "passage", "marked")
_KEPT = "column_"


class Ids:
    """Gives every document of a stream its id: the one that is given, its own, or the next number."""

    def __init__(self, given: Iterable[Any] | None = None, next_number: int = 0) -> None:
        if isinstance(given, str):
            raise JaxcaError("ids must be a list with one id for each text, not a single string.")
        self._given = None if given is None else [as_label(label) for label in given]
        self.next_number = next_number
        """Removal does not lower it, so a number is never used twice."""
        self.all: list[str] = []
        self.named = given is not None
        """Whether any id was given or read, and not just counted."""

    def assign(self, blocks: Iterable[Documents]) -> Iterator[Documents]:
        """Yield the blocks with their ids, and check those once the stream has ended."""
        for block in blocks:
            start, count = len(self.all), len(block.texts)
            ids = block.ids if self._given is None else self._given[start : start + count]
            self.named |= ids is not None
            if ids is None or len(ids) < count:
                ids = list(map(str, range(self.next_number, self.next_number + count)))
            self.next_number += count
            self.all += ids
            yield Documents(block.texts, ids, block.tags, block.columns)
        if self._given is not None and len(self._given) != len(self.all):
            raise JaxcaError(f"there are {len(self._given):,} ids for {len(self.all):,} texts.")
        if self.named:
            check_ids(self.all)
            numbers = (int(label) + 1 for label in self.all if label.isdecimal() and len(label) < 19)
            self.next_number = max(self.next_number, max(numbers, default=0))


class LabelWriter:
    """Takes the labels of a stream of documents, and compresses them into one file for each part."""

    def __init__(self, keep_texts: bool) -> None:
        self.parts: list[tuple[TableFile, int]] = []
        """Each file, with its number of documents."""
        self._keep_texts, self._waiting, self._characters = keep_texts, dict[str, list[str]](), 0

    def collect(self, blocks: Iterable[Documents]) -> Iterator[Documents]:
        """Pass on blocks that have their ids."""
        for block in blocks:
            texts = [text if type(text) is str else " ".join(text) for text in block.texts]
            new = {"id": block.ids or []} | ({"text": texts} if self._keep_texts else {})
            self._waiting = _stacked([self._waiting, new | {_KEPT + name: v for name, v in block.columns.items()}])
            self._characters += sum(map(len, texts))
            while len(self._waiting["id"]) >= PART_DOCUMENTS << self._doublings:
                self._close(PART_DOCUMENTS << self._doublings)
            if self._characters >= PART_CHARACTERS << self._doublings:
                self._close(len(self._waiting["id"]))
            yield block
        self._close(len(self._waiting.get("id", ())))

    @property
    def _doublings(self) -> int:
        return min(len(self.parts) // 64, 4)

    def _close(self, count: int) -> None:
        if count:
            self.parts.append((TableFile.of({name: values[:count] for name, values in self._waiting.items()}), count))
        self._waiting, self._characters = {name: values[count:] for name, values in self._waiting.items()}, 0


def rewritten(files: Sequence[TableFile], rows: Int[np.ndarray, " n"] | None = None) -> TableFile:
    """Return the files' rows in one file, or only these of them."""
    columns = _stacked([{name: file.read(name) for name in file.names} for file in files])
    return TableFile.of(
        columns if rows is None else {name: [v[r] for r in rows.tolist()] for name, v in columns.items()}
    )


@dataclass(frozen=True, eq=False)
class Labels:
    """Item `i` of every list belongs to document `i`. A list is read when it is first asked for."""

    files: Sequence[TableFile]
    offsets: Int[np.ndarray, " parts+1"]

    @cached_property
    def ids(self) -> list[str]:
        return self._whole("id")

    @cached_property
    def texts(self) -> list[str] | None:
        """None where the model does not keep them."""
        return self._whole("text") if self.has_texts else None

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        return {name: self.column(name) for name in self.column_names}

    @cached_property
    def has_texts(self) -> bool:
        return "text" in self._names[0]

    @cached_property
    def column_names(self) -> list[str]:
        names = dict.fromkeys(itertools.chain.from_iterable(self._names))
        return [name.removeprefix(_KEPT) for name in names if name.startswith(_KEPT)]

    def column(self, name: str) -> list[str]:
        return self._whole(_KEPT + name)

    def exported(self, texts: bool) -> dict[str, list[str]]:
        """Return the kept columns, after the texts if those are wanted and stored."""
        if not texts or self.texts is None:
            return self.columns
        return {"text": self.texts} | {_KEPT * (name == "text") + name: cells for name, cells in self.columns.items()}

    def find(self, ids: Sequence[str]) -> dict[str, int]:
        """Return the row of each of these ids that is stored."""
        found = ((file.find("id", ids), int(start)) for file, start in zip(self.files, self.offsets, strict=False))
        return {label: start + row for rows, start in found for label, row in rows.items()}

    def records(self, rows: Int[np.ndarray, " n"]) -> list[dict[str, str]]:
        """Return each row's id, text and kept columns. A column that is named like a field of a hit gets a prefix."""
        fields = list(self._fields.values())
        return [dict(zip(fields, cells, strict=False)) for cells in zip(*self._rows(rows), strict=True)]

    def texts_of(self, rows: Int[np.ndarray, " n"]) -> list[str]:
        """Return these rows' texts, of a model that keeps them."""
        return self._rows(rows)[1]

    def __eq__(self, other: object) -> bool:
        fields = ("ids", "texts", "columns")
        return isinstance(other, Labels) and all(getattr(self, name) == getattr(other, name) for name in fields)

    @cached_property
    def _names(self) -> list[list[str]]:
        return [file.names for file in self.files]

    @cached_property
    def _fields(self) -> dict[str, str]:
        """The name in a record of each column of the files."""
        own = {"id": "id"} | ({"text": "text"} if self.has_texts else {})
        return own | {_KEPT + name: _KEPT * (name in HIT_FIELDS) + name for name in self.column_names}

    @cached_property
    def _rows(self) -> RowReader:
        return RowReader(self.files, self.offsets, list(self._fields))

    def _whole(self, name: str) -> list[str]:
        parts = zip(self.files, self._names, np.diff(self.offsets).tolist(), strict=True)
        return list(itertools.chain.from_iterable(f.read(name) if name in held else [""] * n for f, held, n in parts))


def _stacked(tables: list[dict[str, list[str]]]) -> dict[str, list[str]]:
    """Put tables below each other. A column that one of them lacks is empty there."""
    names = dict.fromkeys(itertools.chain.from_iterable(tables))
    return {n: list(itertools.chain(*(t.get(n) or [""] * len(t.get("id", ())) for t in tables))) for n in names}

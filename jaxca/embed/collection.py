"""The documents that a model holds: their ids, vectors, texts and kept columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxca.data.read import Documents, check_ids
from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError


@dataclass
class Labels:
    """All but the vectors. Item `i` of every list belongs to document `i`."""

    ids: list[str] = field(default_factory=list)
    texts: list[str] | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)
    numbered: int = 0
    """Where default ids go on. Removal does not lower it, so an id is never reused."""

    def noting(self, blocks: Iterable[Documents], ids: Iterable[Any] | None = None) -> Iterator[Documents]:
        """Pass blocks of documents on, and take in their labels. `ids` replace the documents' own."""
        if isinstance(ids, str):
            raise JaxcaError("ids must be a list with one id for each text, not a single string.")
        before, named = len(self.ids), ids is not None
        for block in blocks:
            count = len(block.texts)
            for name in block.columns:
                self.columns.setdefault(name, [""] * len(self.ids))
            for name, values in self.columns.items():
                values += block.columns.get(name) or [""] * count
            self.ids += block.ids or map(str, range(self.numbered, self.numbered + count))
            self.numbered += count
            named |= block.ids is not None
            if self.texts is not None:
                self.texts += (text if isinstance(text, str) else " ".join(text) for text in block.texts)
            yield block
        if ids is not None:
            given = [as_label(label) for label in ids]
            if len(given) != len(self.ids) - before:
                raise JaxcaError(f"there are {len(given):,} ids for {len(self.ids) - before:,} texts.")
            self.ids[before:] = given
        if named or before:
            for label in set(self.ids[:before]).intersection(self.ids[before:]):
                raise JaxcaError(
                    f"duplicate id {label!r}: the model already holds it. Remove it first, or use another id."
                )
            check_ids(self.ids[before:])
            numbers = (int(label) + 1 for label in self.ids[before:] if label.isdecimal() and len(label) < 19)
            self.numbered = max(self.numbered, max(numbers, default=0))

    def take(self, rows: Iterable[int]) -> "Labels":
        rows = list(rows)
        texts = None if self.texts is None else [self.texts[row] for row in rows]
        columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}
        return Labels([self.ids[row] for row in rows], texts, columns, self.numbered)


@dataclass(frozen=True)
class Collection:
    labels: Labels
    vectors: Float32[np.ndarray, "documents dim"]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self.labels.ids)}

    def row(self, label: Any) -> int:
        if as_label(label) not in self._rows:
            raise JaxcaError(f"the model has no document with the id '{label}'.")
        return self._rows[as_label(label)]

    def describe(self, row: int, **more: Any) -> dict[str, Any]:
        """A document's id, then `more`, then its text and kept columns."""
        record = {"id": self.labels.ids[row], **more}
        if self.labels.texts is not None:
            record["text"] = self.labels.texts[row]
        kept = self.labels.columns.items()
        return record | {f"column_{name}" if name in record else name: values[row] for name, values in kept}

    def without(self, labels: Iterable[Any]) -> "Collection":
        rows = np.setdiff1d(np.arange(len(self.vectors)), [self.row(label) for label in labels])
        if not len(rows):
            raise JaxcaError("that would remove every document. Delete the model's folder instead.")
        return Collection(self.labels.take(rows.tolist()), self.vectors[rows])

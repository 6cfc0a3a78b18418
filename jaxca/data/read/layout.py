"""Which of a table's columns make a document's text, its id and its kept cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jaxca.data.read.cells import cells_of
from jaxca.data.read.columns import Column, MissingColumnError, TableRows, fold
from jaxca.data.read.documents import Documents, Text
from jaxca.errors import log

Table = Callable[[Sequence[Column]], Iterator[TableRows]]
"""Reads the wanted columns of one table."""


@dataclass(frozen=True)
class Layout:
    """The columns that the caller named."""

    texts: list[str]
    id: str | None
    kept: list[str]
    usual: Mapping[str, Any] = field(default_factory=dict)
    """The columns that a model was trained with, under the names of the keywords."""
    partitions: Mapping[str, Any] = field(default_factory=dict)
    """Values that hold for a whole file, and that it does not store."""

    @property
    def usual_texts(self) -> list[str]:
        return column_list(self.usual.get("text_columns"))

    @property
    def named(self) -> bool:
        return bool(self.texts or self.id or self.kept)

    @property
    def wanted(self) -> list[Column]:
        return [
            *(Column(name, "keep_columns") for name in self._stored_kept),
            *([Column(self.id, "id_column")] if self.id else []),
            *(Column(name, "text_columns") for name in self.texts or ["text"]),
        ]

    @property
    def _stored_kept(self) -> list[str]:
        partitions = set(map(fold, self.partitions))
        return [name for name in self.kept if fold(name) not in partitions]

    def read(self, table: Table, start: Table | None = None) -> Iterator[Documents]:
        """Return a table's documents. `start` reads its first rows, where `table` can be read only once."""
        layout = self.completed(start or table)
        return layout.documents(table(layout.wanted))

    def filled(self, block: Documents) -> Documents:
        """Give empty kept cells to documents that come from no table."""
        lacking = {name: cells_of([None] * len(block.texts)) for name in self.kept if name not in block.columns}
        return replace(block, columns=block.columns | lacking) if lacking else block

    def completed(self, table: Table) -> "Layout":
        """Fill in what the caller did not name with those of the usual columns that the table has."""
        asked = replace(self, usual={})
        layout = replace(
            asked,
            texts=self.texts or self.usual_texts,
            id=self.id or self.usual.get("id_column"),
            kept=self.kept or column_list(self.usual.get("keep_columns")),
        )
        lacking: list[str] = []
        while lacking or layout.wanted != asked.wanted:
            try:
                next(table(layout.wanted), None)
                break
            except MissingColumnError as error:
                if error.column in asked.wanted:
                    raise
                lacking.append(error.column.name)
                layout = layout._without(error.column.name, asked)
        if lacking:
            more = f" and {len(lacking) - 5} more" if len(lacking) > 5 else ""
            names = ", ".join(map(repr, lacking[:5]))
            log.warning(f"The model was trained with the column(s) {names}{more}, which this table lacks.")
        return layout

    def _without(self, name: str, asked: "Layout") -> "Layout":
        """Drop a usual column that the table lacks."""
        return replace(
            self,
            texts=asked.texts or [other for other in self.texts if other != name],
            id=asked.id or (None if self.id == name else self.id),
            kept=asked.kept or [other for other in self.kept if other != name],
        )

    def documents(self, blocks: Iterable[TableRows]) -> Iterator[Documents]:
        """Turn rows of the `wanted` columns into documents."""
        stored = self._stored_kept
        partitions = {fold(name): value for name, value in self.partitions.items()}
        for block in blocks:
            text_columns = range(len(stored) + bool(self.id), len(block.columns))
            texts: list[Text] = block.texts(text_columns[0])
            if len(text_columns) > 1:
                rows = zip(*map(block.strings, text_columns), strict=True)
                texts = [" ".join(filter(None, row)) for row in rows]
            ids = block.ids(len(stored)) if self.id else None
            values = dict(zip(stored, block.columns, strict=False))
            kept = {
                name: cells_of(values[name] if name in values else [partitions[fold(name)]] * len(texts))
                for name in self.kept
            }
            yield from Documents(texts, ids, None, kept).blocks()


def column_list(columns: Iterable[str] | None) -> list[str]:
    """Return one name, several names or None as a list of names."""
    return [] if columns is None else [columns] if isinstance(columns, str) else list(map(str, columns))

"""Which of a table's columns make a document's text, its id and its kept cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jaxca.data.read.cells import cells_of
from jaxca.data.read.columns import Column, MissingColumnError, TableRows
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

    @property
    def named(self) -> bool:
        return bool(self.texts or self.id or self.kept)

    @property
    def wanted(self) -> list[Column]:
        return [
            *(Column(name, "keep_columns") for name in self.kept),
            *([Column(self.id, "id_column")] if self.id else []),
            *(Column(name, "text_columns") for name in self.texts or ["text"]),
        ]

    def read(self, table: Table, start: Table | None = None) -> Iterator[Documents]:
        """Return a table's documents. `start` reads its first rows, where `table` can be read only once."""
        layout = self.completed(start or table)
        return layout.documents(table(layout.wanted))

    def filled(self, block: Documents) -> Documents:
        """Give empty kept cells to documents that come from no table."""
        if block.columns or not self.kept:
            return block
        return replace(block, columns={name: cells_of([None] * len(block.texts)) for name in self.kept})

    def completed(self, table: Table) -> "Layout":
        """Fill in what the caller did not name with those of the usual columns that the table has."""
        usual = Layout(
            self.texts or column_list(self.usual.get("text_columns")),
            self.id or self.usual.get("id_column"),
            self.kept or column_list(self.usual.get("keep_columns")),
        )
        lacking: list[str] = []
        while lacking or usual.wanted != self.wanted:
            try:
                next(table(usual.wanted), None)
                break
            except MissingColumnError as error:
                if error.column in self.wanted:
                    raise
                lacking.append(error.column.name)
                usual = usual._without(error.column.name, self)
        if lacking:
            names = ", ".join(map(repr, lacking[:5])) + f" and {len(lacking) - 5} more" * (len(lacking) > 5)
            log.warning(f"The other texts came with the column(s) {names}, which this table lacks.")
        return usual

    def _without(self, name: str, asked: "Layout") -> "Layout":
        texts, kept = ([other for other in names if other != name] for names in (self.texts, self.kept))
        return Layout(asked.texts or texts, asked.id or (None if self.id == name else self.id), asked.kept or kept)

    def documents(self, blocks: Iterable[TableRows]) -> Iterator[Documents]:
        for block in blocks:
            first, *others = range(len(self.kept) + bool(self.id), len(block.columns))
            texts: list[Text] = block.texts(first)
            if others:
                parts = zip(*map(block.strings, [first, *others]), strict=True)
                texts = [" ".join(filter(None, part)) for part in parts]
            ids = block.ids(len(self.kept)) if self.id else None
            kept = {name: cells_of(block.columns[column]) for column, name in enumerate(self.kept)}
            yield from Documents(texts, ids, None, kept).blocks()


def column_list(columns: Iterable[str] | None) -> list[str]:
    """Return one name, several names or None as a list of names."""
    return [] if columns is None else [columns] if isinstance(columns, str) else list(map(str, columns))

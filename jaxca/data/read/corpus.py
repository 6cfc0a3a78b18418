"""Corpora: send each source to its reader, and join what comes back."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.columns import Block, Column, MissingColumnError
from jaxca.data.read.conllu import read_conllu
from jaxca.data.read.documents import Documents, Text, check_ids, text_size
from jaxca.data.read.files import File, opened
from jaxca.data.read.objects import read_objects
from jaxca.data.read.tables import TABLES, is_frame, read_table, read_table_file
from jaxca.data.read.tfds import is_tfds, read_tfds
from jaxca.errors import JaxcaError
from jaxca.progress import log

CONLLU = ".conllu"
TEXTS = {".txt", ".text", ".md", ".rst"}

_Table = Callable[[Sequence[Column]], Iterator[Block]]


def read_documents(source: Any, **columns: Any) -> Documents:
    """A whole corpus, from one or more `Path`s or from Python data, with its ids checked. See `iter_documents`."""
    blocks = list(iter_documents(source, **columns))
    whole = Documents([], columns={name: [] for name in _names(columns.get("keep_columns", ()))})
    if any(block.ids is not None for block in blocks):
        whole.ids = []
    if blocks and all(block.tags is not None for block in blocks):
        whole.tags = [tags for block in blocks for tags in block.tags or ()]
    for block in blocks:
        if whole.ids is not None:
            whole.ids += block.ids or _numbered(len(whole.texts), block)
        whole.texts += block.texts
        for name, values in whole.columns.items():
            values += block.columns[name]
    check_ids(whole.ids or ())
    return whole


def iter_documents(
    source: Any,
    *,
    text_columns: Sequence[str] = (),
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    usual: Mapping[str, Any] | None = None,
) -> Iterator[Documents]:
    """The corpus in blocks of a few megabytes. Checking ids across blocks is left to the caller: see `check_ids`.

    `usual` holds the same three options as a model was trained with. They fill in for a table that has those columns.
    """
    if type(source) is list and source and type(source[0]) is str and not keep_columns:
        yield from read_objects(source)  # embedding one sentence should not wait for the search for a reader
        return
    layout = _Layout(_names(text_columns), id_column, _names(keep_columns), usual or {})
    for block in _read(source, layout):
        block.columns = block.columns or {name: [""] * len(block.texts) for name in layout.kept}
        yield block


@dataclass(frozen=True)
class _Layout:
    """Which of a table's columns make a document."""

    texts: list[str]
    id: str | None
    kept: list[str]
    usual: Mapping[str, Any]

    @property
    def named(self) -> bool:
        return bool(self.texts or self.id or self.kept)

    @property
    def wanted(self) -> list[Column]:
        return [
            *(Column(name, "--keep-column") for name in self.kept),
            *([Column(self.id, "--id-column")] if self.id else []),
            *(Column(name, "--text-column") for name in self.texts or ["text"]),
        ]

    def read(self, table: _Table, start: _Table | None = None) -> Iterator[Documents]:
        """`start` reads the table's first rows, where `table` can be read only once."""
        usual = _Layout(
            self.texts or _names(self.usual.get("text_columns", ())),
            self.id or self.usual.get("id_column"),
            self.kept or _names(self.usual.get("keep_columns", ())),
            {},
        )
        while usual.wanted != self.wanted:
            try:
                next((start or table)(usual.wanted), None)
                break
            except MissingColumnError as error:
                if error.column in self.wanted:
                    raise
                log.warning(f"The model was trained with the column '{error.column.name}', which this table lacks.")
                usual = usual._without(error.column.name, self)
        return usual._documents(table(usual.wanted))

    def _without(self, name: str, asked: "_Layout") -> "_Layout":
        texts, kept = ([other for other in names if other != name] for names in (self.texts, self.kept))
        return _Layout(asked.texts or texts, asked.id or (None if self.id == name else self.id), asked.kept or kept, {})

    def _documents(self, blocks: Iterable[Block]) -> Iterator[Documents]:
        for block in blocks:
            first, *others = range(len(self.kept) + bool(self.id), len(block.columns))
            texts: list[Text] = block.texts(first)
            if others:
                parts = zip(*map(block.strings, [first, *others]), strict=True)
                texts = [" ".join(filter(None, part)) for part in parts]
            ids = block.labels(len(self.kept)) if self.id else None
            kept = {name: block.labels(column) for column, name in enumerate(self.kept)}
            start = 0
            for piece in limits.in_blocks(texts, text_size):
                rows = slice(start, start := start + len(piece))
                yield Documents(piece, ids and ids[rows], None, {name: kept[name][rows] for name in kept})


def _read(source: Any, layout: _Layout) -> Iterator[Documents]:
    if isinstance(source, str | bytes):
        raise JaxcaError(
            f"expected documents, but got the single string {source[:40]!r}. "
            "For one document, wrap it in a list; for a file, pass a pathlib.Path."
        )
    if isinstance(source, os.PathLike):
        return _read_paths([Path(source)], layout)
    if is_frame(source):
        return layout.read(partial(read_table, source))
    if isinstance(source, Set) or not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
        raise JaxcaError(f"cannot read documents, in order, from {type(source).__name__}. Give a list of texts.")
    shape = getattr(source, "shape", None)
    if shape == ():
        return _read(source.item(), layout)
    if shape and shape[1:] == (1,):  # scikit-learn's column of texts, not documents of one token
        return _read(source.ravel(), layout)
    rest = iter(source)
    first = list(islice(rest, 1))
    items = chain(first, rest)
    if first and isinstance(first[0], os.PathLike):
        return _read_paths(list(map(Path, items)), layout)
    if first and isinstance(first[0], Mapping):
        return layout.read(partial(read_table, items), partial(read_table, first))
    return read_objects(items)


def _read_paths(paths: list[Path], layout: _Layout) -> Iterator[Documents]:
    several = len(paths) > 1
    some_have_ids = several and any(
        layout.id or (path.is_dir() and not is_tfds(path)) or _suffix(path) == CONLLU for path in paths
    )
    position = 0
    for path in paths:
        for block in _read_path(path, layout, position, several):
            if some_have_ids and block.ids is None:
                block.ids = _numbered(position, block)
            position += len(block.texts)
            yield block


def _read_path(path: Path, layout: _Layout, position: int, several: bool) -> Iterator[Documents]:
    if is_tfds(path):
        yield from layout.read(partial(read_tfds, path))
    elif path.is_dir():
        yield from _read_folder(path, layout, several)
    else:
        with opened(path) as file:
            if file.suffix == CONLLU:
                yield from read_conllu(file, position)
            elif file.suffix in TABLES or (layout.named and file.suffix not in TEXTS):
                yield from layout.read(partial(read_table_file, file))
            else:
                if layout.named:
                    log.warning(f"{file.name} has no columns: each line is a document. A table is named .csv or .tsv")
                yield from (Documents([*lines]) for lines in file.line_blocks())


def _read_folder(folder: Path, layout: _Layout, several: bool) -> Iterator[Documents]:
    """Each text file is a document, named by its path. Failing those, or given columns, the tables are shards."""
    models = {file.parent for file in folder.rglob("model.json") if any(file.parent.glob("data-*/arrays"))}
    found = (path for path in folder.rglob("*") if path.is_file() and models.isdisjoint(path.parents))
    paths = sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    texts = [path for path in paths if _suffix(path) in TEXTS or not _suffix(path)]
    shards = [path for path in paths if _suffix(path) in TABLES or _suffix(path) == CONLLU]
    chosen = (shards or texts) if layout.named else (texts or shards)
    if not chosen:
        raise JaxcaError(f"{folder} holds no text files or tables. Put one .txt file in it for each document.")
    if skipped := sorted(set(paths) - set(chosen)):
        log.warning(f"{folder}: skipped {len(skipped):,} file(s) of another kind, such as {skipped[0].name}")
    if chosen is shards:
        yield from _read_paths(shards, layout)
        return
    # Folders given together, such as pos/ and neg/, often use the same file names.
    prefix = Path(folder.resolve().name if several else "")
    named = (((prefix / path.relative_to(folder)).as_posix(), _whole_text(path)) for path in texts)
    for block in limits.in_blocks(named, lambda item: len(item[1])):
        yield Documents([text for _, text in block], [name for name, _ in block])


def _whole_text(path: Path) -> str:
    text = ""
    for chunk in File(path, str(path)).chunks():
        text += chunk
        if len(text) > limits.MAX_DOCUMENT_CHARS:
            raise limits.too_long(str(path))
    return text.removesuffix("\n")


def _suffix(path: Path) -> str:
    return File(path, path.name).suffix


def _names(columns: Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _numbered(start: int, block: Documents) -> list[str]:
    return [str(position) for position in range(start, start + len(block.texts))]

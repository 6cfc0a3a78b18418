"""From the paths and URLs of a corpus to the files, folders and datasets that hold its documents."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

from jaxca.data.read.columns import fold
from jaxca.data.read.conllu import CONLLU
from jaxca.data.read.files import File, format_suffix
from jaxca.data.read.folders import (
    TEXTS,
    Chunker,
    Listing,
    Root,
    TextFolder,
    beir_corpus,
    data_files,
    is_text_file,
    table_files,
    text_files,
)
from jaxca.data.read.layout import Layout
from jaxca.data.read.locations import TemporaryCopy, find
from jaxca.data.read.tables import TABLES, ColumnNames, column_names, read_table_file
from jaxca.data.read.tfds import Dataset, is_tfds
from jaxca.data.urls import Location, as_url, check_url, display_name, local_copy
from jaxca.errors import JaxcaError, log

_BEIR_COLUMNS = {"id_column": "_id", "text_columns": ["title", "text"]}


@dataclass(frozen=True, eq=False)
class RowFile:
    """A file in which each line, row or sentence is a document."""

    file: File
    asked: Layout
    """The columns that the caller named."""
    siblings: list["RowFile"] = field(default_factory=list, repr=False)
    """The files of its folder, if it was not named by itself."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def identity(self) -> tuple[Any, ...] | None:
        return self.file.identity

    @property
    def is_table(self) -> bool:
        """Whether it is read as a table: by its suffix or, where that is unknown, because a column is named."""
        return self.file.suffix in TABLES or (self.asked.named and self.file.suffix not in {*TEXTS, CONLLU})

    @cached_property
    def layout(self) -> Layout:
        """The columns to read from this table. It is refused if it is unlike the first table of its folder."""
        first = next((sibling for sibling in self.siblings if sibling is self or sibling._names is not None), self)
        if first is not self and first._names and self._names:
            differing = (first._names.always - self._names.ever) | (self._names.always - first._names.ever)
            if differing:
                raise JaxcaError(
                    f"{self.name} and {first.name} have different columns ({', '.join(sorted(differing))}), so they "
                    "may not be one corpus. Name the files to read, or choose them with include=."
                )
        partitions = self.file.partitions
        own = self._names.ever if partitions and self._names else set()
        partitions = {name: value for name, value in partitions.items() if fold(name) not in own}
        return replace(self.asked, partitions=partitions).completed(partial(read_table_file, self.file.head))

    @cached_property
    def _names(self) -> ColumnNames | None:
        """None if the file is no table with these texts, which its own reading will report."""
        candidates = self.asked.texts or [*self.asked.usual_texts, "text"]
        try:
            return column_names(self.file, candidates) if self.is_table else None
        except JaxcaError:
            return None


Input = RowFile | TextFolder | Dataset


@dataclass
class InputFinder:
    """Finds what each location holds, and notes the folders of texts that it meets."""

    layout: Layout
    encoding: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    chunker: Chunker | None = None
    roots: list[Root] = field(default_factory=list)
    """The folders of texts that a model has read before, and then those that are met."""
    implied: dict[str, Any] = field(default_factory=dict)
    """The column options that a folder's layout implied."""

    def inputs(self, locations: Sequence[Location]) -> list[Input]:
        """Return the inputs in order, with a folder of tables as its files. A file of texts comes only once."""
        for location in locations:
            check_url(location)
        # Outer folders go first, so that they give their ids to whatever is named inside them.
        order = sorted(range(len(locations)), key=lambda number: len(_place(locations[number])))
        found = {number: list(self._inputs_at(locations[number], len(locations) > 1)) for number in order}
        inputs: list[Input] = []
        seen: set[tuple[str, str]] = set()
        for item in (item for number in sorted(found) for item in found[number]):
            if not isinstance(item, TextFolder):
                inputs.append(item)
                continue
            files = dict(item.files)
            if len(locations) > 1:
                files = {label: file for label, file in files.items() if (label, file.address) not in seen}
                seen.update((label, file.address) for label, file in files.items())
            last = inputs[-1] if inputs else None
            if isinstance(last, TextFolder) and len(item.files) == 1 and files.keys().isdisjoint(last.files):
                last.files.update(files)  # files that are named one by one share shards
            elif files:
                inputs.append(replace(item, files=files))
        return inputs

    def _inputs_at(self, location: Location, several: bool) -> Iterator[Input]:
        name = display_name(location)
        if not as_url(location) and is_tfds(Path(location)):
            yield Dataset(Path(location), name)
            return
        found = find(location, self.encoding)
        place = _place(location)
        root, inner = self._root_of(place)
        if isinstance(found, File):
            if root and is_text_file(inner.name, root, self.chunker):
                yield TextFolder(name, {str(root.prefix / inner): found}, self.chunker)
            elif self.chunker and format_suffix(found.path) in TABLES and not self.include:
                raise JaxcaError(
                    f"{name} is a table, and chunk=True cuts only files of text. Leave it out to train on whole rows, "
                    "or save each row's text as a file in a folder."
                )
            elif self.chunker:
                yield TextFolder(name, {posixpath.basename(found.path): found}, self.chunker)
            else:
                yield RowFile(found, self.layout)
        elif "features.json" in found:
            copy = TemporaryCopy(local_copy(location))
            yield Dataset(copy.path, name, " ".join(f"{file.size} {file.stamp}" for file in found.values()), copy)
        elif root and not (self.layout.named and any(format_suffix(path) in TABLES for path in found)):
            root = root._replace(include=self.include or root.include, exclude=self.exclude or root.exclude)
            below = f"{inner}/" if inner.parts else ""
            # The whole folder tells what git ignores, and what a glob matches.
            whole = find(root.place, self.encoding) if inner.parts and not as_url(location) else None
            listing = whole if isinstance(whole, dict) else {below + path: file for path, file in found.items()}
            paths = self._texts(listing, data_files(listing, root), root, name)
            yield self._text_folder(listing, [path for path in paths if path.startswith(below)], root, name)
        else:
            # Folders given together, such as pos/ and neg/, often use the same file names.
            prefix = PurePosixPath(place).name if several else ""
            yield from self._new_folder(found, Root(place, prefix, self.include, self.exclude), name)

    def _new_folder(self, found: Listing, root: Root, name: str) -> Sequence[Input]:
        paths = data_files(found, root)
        texts = [path for path in paths if is_text_file(path, root, self.chunker)]
        tables = [] if self.chunker else table_files(found, paths, texts, name, self.layout.named)
        corpus = [] if self.chunker else beir_corpus(paths)
        layout = self.layout
        if corpus and (tables or "/" not in corpus[0]):
            tables = corpus
            self.implied = _beir_columns(found[corpus[0]])
            layout = replace(layout, usual={**layout.usual, **self.implied})
        skipped = sorted(set(paths) - set(tables or texts))
        if skipped and (tables or texts):
            log.warning(
                f"{name}: skipped {len(skipped):,} file(s) of another kind, such as {posixpath.basename(skipped[0])}"
            )
        if not tables:
            folder = self._text_folder(found, self._texts(found, paths, root, name), root, name)
            self.roots.append(root)
            return [folder]
        siblings: list[RowFile] = []
        # An idle worker writes an empty part.
        siblings += [RowFile(found[path], layout, siblings) for path in tables if found[path].size]
        return siblings

    def _texts(self, found: Listing, paths: list[str], root: Root, name: str) -> list[str]:
        return text_files(found, [path for path in paths if is_text_file(path, root, self.chunker)], root, name)

    def _text_folder(self, found: Listing, paths: list[str], root: Root, name: str) -> TextFolder:
        if not paths:
            chosen = " that include= and exclude= choose" if root.include or root.exclude else ""
            raise EmptyFolderError(
                f"{name} holds no text files or tables{chosen}. Put one .txt file in it for each document."
            )
        inner_roots = [other for other in self.roots if other.place.startswith(f"{root.place}/")]

        prefix = f"{root.prefix}/" if root.prefix else ""

        def label(path: str) -> str:
            if inner_roots:
                own, inner = self._root_of(f"{root.place}/{path}")
                if own:
                    return str(own.prefix / inner)
            return prefix + path

        return TextFolder(name, {label(path): found[path] for path in paths}, self.chunker)

    def _root_of(self, place: str) -> tuple[Root | None, PurePosixPath]:
        """Return the first known folder that holds a place, and the path within it.

        A folder that is no longer where it was is known by its name, so that a project can be moved.
        """
        path = PurePosixPath(place)
        for root in self.roots:
            if path.is_relative_to(root.place):
                return root, path.relative_to(root.place)
        for root in self.roots:
            if not as_url(root.place) and not Path(root.place).exists():
                for folder in (path, *path.parents):
                    if folder.name == PurePosixPath(root.place).name:
                        return root._replace(place=str(folder)), path.relative_to(folder)
        return None, path


class EmptyFolderError(JaxcaError):
    """A folder holds nothing to read."""


def _beir_columns(file: File) -> dict[str, Any]:
    """Return those of BEIR's column options that a corpus has the columns for."""
    try:
        names = column_names(file, ["text"]).ever
    except JaxcaError:
        return {}
    needed = {"id_column": "_id", "text_columns": "title"}
    return {option: value for option, value in _BEIR_COLUMNS.items() if fold(needed[option]) in names}


def _place(location: Location) -> str:
    """Return the one name of a location: its URL, or its absolute path without links to folders."""
    if as_url(location):
        return display_name(location).rstrip("/")
    path = Path(location)
    return (path.resolve() if path.is_dir() else path.parent.resolve() / path.name).as_posix()

"""Input shards: runs of documents that can be read on their own, and whose bounds follow from the data alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import xxhash

from jaxca.data.read import limits
from jaxca.data.read.conllu import CONLLU, read_conllu
from jaxca.data.read.documents import Documents, text_size
from jaxca.data.read.files import TextFile
from jaxca.data.read.folders import TextFolder
from jaxca.data.read.grids import open_grid, read_grid
from jaxca.data.read.inputs import Input, RowFile
from jaxca.data.read.layout import Layout
from jaxca.data.read.parquet import PARQUET, parquet_runs
from jaxca.data.read.pieces import can_be_cut, cut
from jaxca.data.read.records import read_json
from jaxca.data.read.tables import is_json, read_table_file
from jaxca.data.read.tfds import Dataset
from jaxca.data.read.workbooks import SPREADSHEETS
from jaxca.errors import JaxcaError, log

Reader = Callable[[], Iterator[Documents]]
SizedReader = tuple[int, Reader]


@dataclass(frozen=True)
class InputShard:
    """Consecutive documents of one input."""

    input_name: str
    """The file, folder or dataset, as messages call it."""
    number: int
    """Its place among the shards of that input, from 0."""
    version: str | None
    """Changes whenever the content or the reading options do. None for Python data and pipes."""
    size: int
    """Roughly its characters, as far as they are known without parsing. A small compressed file gives its bytes."""
    read: Reader
    """Yields the documents in blocks. It may be called at any later time, more than once, and from any thread."""
    is_pipe: bool = False

    @property
    def name(self) -> str:
        return f"{self.input_name}-{self.number:05d}"


class ListedInput(NamedTuple):
    """A file, a folder of texts, a dataset or Python data, of which nothing has been read yet."""

    name: str
    size: int
    """Its bytes as they are stored; 1 for Python data."""
    shards: Callable[[], Iterator[InputShard]]
    """For Python data, it works only once."""
    is_pipe: bool = False
    learnt: Mapping[str, Any] | None = None
    """What listing all the inputs showed of how they are read. See `remembered`."""
    folder: TextFolder | None = None
    """The files, where the input is a folder of texts."""


def is_piped(source: Input) -> bool:
    """Tell whether an input came from a pipe, which no other process can read."""
    return isinstance(source, RowFile) and source.file.stamp is None


def shards_of_blocks(blocks: Iterable[Documents]) -> Iterator[InputShard]:
    """Group documents that are in memory."""
    for number, (size, reader) in enumerate(_grouped(blocks)):
        yield InputShard("documents", number, None, size, reader)


def shards_of_input(source: Input, layout: Layout) -> Iterator[InputShard]:
    """List the shards of a file, a folder or a dataset. Where a fault ends the list, the last shard raises it."""
    if isinstance(source, TextFolder):
        yield from _folder_shards(source, layout)
        return
    number = 0
    identity = None

    def shard(size: int, reader: Reader) -> InputShard:
        version = identity and _version(identity, number, layout)
        return InputShard(
            source.name, number, version, size, partial(_with_kept_columns, reader, layout), is_piped(source)
        )

    try:
        identity = source.identity
        layout = source.asked if isinstance(source, RowFile) else layout
        readers = _dataset_readers(source, layout) if isinstance(source, Dataset) else _readers(source)
        for size, reader in readers:
            yield shard(size, reader)
            number += 1
    except JaxcaError as error:
        yield shard(0, partial(_fail, error))


def _folder_shards(folder: TextFolder, layout: Layout) -> Iterator[InputShard]:
    runs = limits.in_shards(folder.files.items(), lambda item: (item[1].size, 1))
    for number, files in enumerate(runs):
        identities = [(label, file.identity) for label, file in files]
        from_pipe = any(file.stamp is None for _, file in files)
        version = None if from_pipe else _version((identities, folder.chunker), number, layout)
        reader = partial(folder.read, [label for label, _ in files])
        size = sum(file.size for _, file in files)
        yield InputShard(folder.name, number, version, size, partial(_with_kept_columns, reader, layout))


def _dataset_readers(dataset: Dataset, layout: Layout) -> Iterator[SizedReader]:
    completed = cache(lambda: layout.completed(dataset.read))
    for size, rows in dataset.runs():
        yield size, partial(_read_table_part, completed, partial(dataset.read, rows=rows))


def _readers(source: RowFile) -> Iterator[SizedReader]:
    """Yield a reader for each shard of a file."""
    file = source.file
    table = source.is_table
    if source.asked.named and not table and file.suffix != CONLLU:
        log.warning(f"{file.name} has no columns: each line is a document. A table is named .csv or .tsv")

    def completed() -> Layout:
        return source.layout

    def whole() -> Iterator[Documents]:
        if table:
            return _read_table_part(completed, partial(read_table_file, file))
        return read_conllu(file) if file.suffix == CONLLU else _read_lines(file)

    if file.suffix in PARQUET:
        for size, run in parquet_runs(file, completed().wanted):
            yield size, partial(_read_table_part, completed, run)
    elif file.size <= limits.SHARD_CHARS // 8:  # small, even if it is compressed or its lines are short
        yield file.size, whole
    elif file.suffix in {CONLLU, *SPREADSHEETS} or not can_be_cut(file) or (table and file.starts_with("[")):
        yield from _grouped(whole())  # only parsing finds the bounds of these files' documents
    elif not table:
        for piece in cut(file):
            yield piece.stop - piece.start, partial(_read_lines, piece)
    elif is_json(file):
        for piece in cut(file):
            yield piece.stop - piece.start, partial(_read_table_part, completed, partial(read_json, piece))
    else:
        grid = open_grid(file, completed().wanted)
        for piece in cut(file, grid.whole_rows):
            yield piece.stop - piece.start, partial(_read_table_part, completed, partial(read_grid, piece, grid=grid))


def _read_lines(file: TextFile) -> Iterator[Documents]:
    return (Documents([*lines]) for lines in file.line_blocks())


def _read_table_part(layout: Callable[[], Layout], table: Any) -> Iterator[Documents]:
    return layout().documents(table(layout().wanted))


def _grouped(blocks: Iterable[Documents]) -> Iterator[SizedReader]:
    for run in limits.in_shards(blocks, lambda block: (sum(map(text_size, block.texts)), len(block.texts))):
        yield sum(sum(map(text_size, block.texts)) for block in run), partial(iter, run)


def _with_kept_columns(reader: Reader, layout: Layout) -> Iterator[Documents]:
    return map(layout.filled, reader())


def _fail(error: JaxcaError) -> Iterator[Documents]:
    raise error


def _version(identity: object, number: int, layout: Layout) -> str:
    described = (identity, number, limits.shard_size(number), replace(layout, usual=dict(sorted(layout.usual.items()))))
    return xxhash.xxh3_64_hexdigest(ascii(described).encode())

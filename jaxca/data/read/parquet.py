"""Parquet files, whole or in runs of row groups."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.columns import Column, TableRows, locate
from jaxca.data.read.files import File

PARQUET = {".parquet", ".pq"}

Run = Callable[[Sequence[Column]], Iterator[TableRows]]


def read_parquet(
    file: File, wanted: Sequence[Column], groups: list[int] | None = None, first_row: int = 1
) -> Iterator[TableRows]:
    """Yield the wanted columns of the whole file, or of the row groups that start at `first_row`."""
    return _as_rows(_batches(file, wanted, groups), file, first_row, wanted)


def parquet_runs(file: File, wanted: Sequence[Column]) -> Iterator[tuple[int, Run]]:
    """Yield the bytes and a reader of each shard. A row group that is far too large is decompressed to be cut."""
    import pyarrow.parquet as pq

    with file.binary() as stream:
        metadata = pq.read_metadata(stream)
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    first_row = 1
    number = 0
    waiting = list(reversed(range(len(groups))))
    while waiting:
        most_bytes, most_rows = limits.shard_size(number)
        run = [waiting.pop()]
        size = groups[run[0]].total_byte_size
        rows = groups[run[0]].num_rows
        if size > 2 * most_bytes or rows > 2 * most_rows:
            batches = _batches(file, wanted, run)
            for held in limits.in_shards(batches, lambda batch: (batch.nbytes, len(batch)), number):
                yield sum(batch.nbytes for batch in held), partial(_as_rows, held, file, first_row)
                first_row += sum(map(len, held))
                number += 1
            continue
        while waiting:
            following = groups[waiting[-1]]
            if size + following.total_byte_size > most_bytes or rows + following.num_rows > most_rows:
                break
            size += following.total_byte_size
            rows += following.num_rows
            run.append(waiting.pop())
        yield size, partial(read_parquet, file, groups=run, first_row=first_row)
        first_row += rows
        number += 1


def parquet_schema(file: File) -> Any:
    """Return a file's Arrow schema."""
    import pyarrow.parquet as pq

    with file.binary() as stream:
        return pq.read_schema(stream)


def whole_batches(file: File) -> Iterator[Any]:
    """Yield Arrow record batches of all columns."""
    import pyarrow.parquet as pq

    with file.binary() as stream:
        yield from pq.ParquetFile(stream).iter_batches(limits.BATCH_ROWS)


def _batches(file: File, wanted: Sequence[Column], groups: list[int] | None) -> Iterator[Any]:
    """Yield Arrow record batches of the wanted columns, in their order."""
    import pyarrow.parquet as pq

    with file.binary() as stream:
        parquet = pq.ParquetFile(stream, buffer_size=limits.BLOCK_CHARS, pre_buffer=False)
        header = parquet.schema_arrow.names
        names = [header[position] for position in locate(header, wanted, file.name)]
        for batch in parquet.iter_batches(limits.BATCH_ROWS, groups, list(dict.fromkeys(names)), use_threads=False):
            yield batch.select(names)


def _as_rows(batches: Iterable[Any], file: File, first_row: int, wanted: Sequence[Column]) -> Iterator[TableRows]:
    for batch in batches:
        numbers = range(first_row, first_row + len(batch))
        yield TableRows(batch.columns, lambda row: f"{file.name}, row {row}", numbers)
        first_row = numbers.stop

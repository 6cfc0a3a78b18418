"""A job's rows as one stream, and that stream as one file."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Float32

from jaxca.data.read import Documents, ListedInput
from jaxca.data.read.cells import cells_of
from jaxca.data.read.documents import check_ids
from jaxca.data.read.parquet_stream import ParquetStream
from jaxca.data.spool import Spool
from jaxca.data.text.hashing import keys_of
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError
from jaxca.estimators.jobs.pipeline import Piece, computed, with_row_numbers
from jaxca.estimators.jobs.sharded import write_shards
from jaxca.estimators.jobs.tables import Job, VectorJob
from jaxca.estimators.jobs.tasks import Task
from jaxca.runtime import processes
from jaxca.storage import export, locations

T = TypeVar("T")


def write_file(
    job: Job, inputs: Sequence[ListedInput], output: Location, write: Callable[[Path, Iterator[pa.Table]], T]
) -> T | None:
    """Call `write` with a temporary file and all the job's tables in order, and move that file to `output`.

    Joined processes first write their shards into a folder beside the file. Only their leader then calls `write`,
    and the others return None.
    """
    if processes.count() == 1:
        with locations.output(output) as file:
            return write(file, all_tables(job, inputs))

    with ExitStack() as stack:
        file = stack.enter_context(locations.output(output)) if processes.leading() else Path()
        shards = Path(processes.from_leader("output", str(file.absolute().with_name("shards"))))
        if not processes.all_share(shards):
            raise JaxcaError(
                "with --distributed, a single output file must be on a file system that all processes share. "
                "Write to a folder instead, which may be a URL."
            )
        report = write_shards(job, inputs, shards, Task())
        report.raise_failures("Nothing was written.")
        if not processes.leading():
            return None
        files = [shards / outcome.file for outcome in report.outcomes if outcome.file]
        return write(file, _tables_in(files) if files else all_tables(job, []))


def all_tables(job: Job, inputs: Sequence[ListedInput]) -> Iterator[pa.Table]:
    """Yield all the tables of a job that this process does alone. There is at least one."""
    for piece in computed(job, map(Piece, _blocks(inputs))):
        if piece.error is not None:
            raise piece.error
        yield from piece.tables


def write_parquet(job: Job, file: Path, tables: Iterable[pa.Table]) -> int:
    """Write tables as one Parquet file, and return its number of rows."""
    rows = 0
    with ParquetStream(file, job.parquet_options) as stream:
        for table in tables:
            stream.write(table)
            rows += len(table)
    return rows


def write_vectors(job: VectorJob, file: Path, tables: Iterable[pa.Table]) -> int:
    """Write tables of vectors in the format that the file's ending names, and return how many there are."""
    size = job.model.collection.vector_size
    if file.suffix == ".parquet":
        return write_parquet(job, file, tables)
    if file.suffix == ".npy":
        return _write_npy(file, map(_vectors_of, tables), size)
    keys: list[str] = []
    vectors = Spool(np.float32, size)
    for table in tables:
        keys += cells_of(table["id"])
        vectors.append(_vectors_of(table))
    export.write_vectors(file, keys, vectors.finish())
    return len(keys)


def list_values(column: pa.ChunkedArray) -> Float32[np.ndarray, " values"]:
    """Return the numbers of a column of lists, end to end. Arrow's `to_numpy` would import pandas."""
    runs = [np.from_dlpack(chunk.flatten()) for chunk in column.chunks]
    return np.concatenate([np.empty(0, np.float32), *runs])


def _blocks(inputs: Sequence[ListedInput]) -> Iterator[Documents]:
    """Yield all blocks with their ids, and then refuse a blank or repeated one. An empty corpus gives one block."""
    row = 0
    hashes = Spool(np.uint64)
    # Memory holds only hashes. The ids themselves wait on the disk, in case one has to be named.
    with tempfile.TemporaryFile("w+") as own_ids:
        for block in (block for listed in inputs for shard in listed.shards() for block in shard.read()):
            if block.ids is not None:
                hashes.append(keys_of([label if label.strip() else "" for label in block.ids]))
                own_ids.write(json.dumps(block.ids) + "\n")
            yield with_row_numbers(block, row)
            row += len(block.texts)
        hashes.append(keys_of([""]))  # so that a blank id counts as a repeat
        in_order = np.sort(hashes.finish())
        if (in_order[1:] == in_order[:-1]).any():
            own_ids.seek(0)
            check_ids(label for line in own_ids for label in json.loads(line))
    if row == 0:
        yield Documents([], [])


def _tables_in(files: Iterable[Path]) -> Iterator[pa.Table]:
    for file in files:
        with pq.ParquetFile(file) as parquet:
            yield from map(parquet.read_row_group, range(parquet.num_row_groups))
        file.unlink()


def _vectors_of(table: pa.Table) -> Float32[np.ndarray, "rows dim"]:
    return list_values(table["vector"]).reshape(len(table), table["vector"].type.list_size)


def _write_npy(file: Path, blocks: Iterable[Float32[np.ndarray, "rows dim"]], size: int) -> int:
    """Write rows as they come. NumPy leaves room in its header for their number to grow."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (0, size)}
    rows = 0
    with file.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for block in blocks:
            stream.write(block.tobytes())
            rows += len(block)
        stream.seek(0)
        np.lib.format.write_array_header_1_0(stream, header | {"shape": (rows, size)})
    return rows

"""The two kinds of file in a model folder. Each has a name of its own and never changes, so a save skips known ones.

No byte of a stored file reaches a caller before it has matched its checksum.
"""

import json
import math
import os
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import numpy as np

from jaxca.data.read.cells import to_arrow
from jaxca.data.spool import pieces
from jaxca.storage import checksums
from jaxca.storage.checksums import Bytes, CheckedBytes, CheckedStream
from jaxca.storage.lazy import LazyArray
from jaxca.storage.mapping import map_file

CHECKED_BYTES = 1 << 22
"""Opening a file up to this size checks all of it, which takes about a millisecond."""
ROW_GROUP = 512
"""The rows of a table that are compressed together, and so have to be read together."""
PARTIAL = ".partial"
"""The ending of a file that is still being written."""


class File:
    """A file of a model, which is either still in memory or was opened from the disk."""

    suffix: ClassVar[str]
    name: str
    stored: CheckedBytes | None = None
    """The bytes on the disk, for a file that was opened."""
    work_path: Path | None = None
    """Where `persist` put the file. A save links to it there, instead of writing it again."""

    def __init__(self) -> None:
        self.name = uuid.uuid4().hex[:16] + self.suffix

    @classmethod
    def open(cls, path: Path, checksum: str, model: str) -> Self:
        """Open a file that the manifest of `model` lists with this checksum."""
        damage = f"the model {model} is damaged: {path.name} is altered. Restore it or train it again."
        file = cls._mapped(path, checksum, damage)
        file.name = path.name
        return file

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """Open a file that `persist` wrote, in this process or in another."""
        file = cls._mapped(path, None, f"the work file {path} is damaged. Delete it, and run the command again.")
        file.work_path = path.absolute()
        return file

    def persist(self, path: Path, notes: dict[str, Any] | None = None) -> Self:
        """Write the file to `path`, whole or not at all, and return it opened from there.

        The `notes` are small and JSON-ready. They stay in the file, also when it becomes part of a model.
        """
        partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:12]}{PARTIAL}")
        try:
            with partial.open("wb") as stream:
                self.write(stream, notes)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return self.reopen(path)

    @property
    def notes(self) -> dict[str, Any]:
        """What `persist` was given to keep with the file."""
        return self.stored.notes if self.stored else {}

    @property
    def size(self) -> int:
        """The file's length in bytes. Before it is written, that is without its header and its checksums."""
        return len(self.stored.unchecked) if self.stored else self._size_in_memory()

    @cached_property
    def checksum(self) -> str:
        """A hash of the content, which takes a pass over a file that is not stored yet."""
        if self.stored:
            return self.stored.checksum
        with Path(os.devnull).open("wb") as nowhere:
            return self.write(nowhere)

    def write(self, stream: IO[bytes], notes: dict[str, Any] | None = None) -> str:
        """Write the file with its checksums, and return the one that stands for them all."""
        notes = notes or {}
        return checksums.write(stream, self._body(notes), notes, self._footer())

    def verify(self) -> None:
        """Check every byte now."""
        if self.stored:
            self.stored.check(0, len(self.stored.unchecked))

    @classmethod
    def _mapped(cls, path: Path, checksum: str | None, damage: str) -> Self:
        file = cls.__new__(cls)
        File.__init__(file)
        unchecked = map_file(path)
        file.stored = CheckedBytes(unchecked, cls._footer_bytes(unchecked), checksum, damage)
        if len(unchecked) <= CHECKED_BYTES:
            file.verify()
        return file

    def _size_in_memory(self) -> int:
        raise NotImplementedError

    def _body(self, notes: dict[str, Any]) -> Iterator[Any]:
        raise NotImplementedError

    def _footer(self) -> bytes:
        return b""

    @staticmethod
    def _footer_bytes(content: Bytes) -> int:
        return 0


class ArrayFile(File):
    """Nested dictionaries of arrays in the safetensors layout, whose own library can neither map nor stream them."""

    suffix = ".safetensors"
    _CHECKSUMS = "__checksums__"
    """The name under which other readers see the checksums."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__()
        vars(self)["arrays"] = arrays

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The arrays, every byte of which has been checked."""
        return self.lazy_arrays()

    def lazy_arrays(self, *names: str) -> dict[str, Any]:
        """Return the arrays, with those that have one of these names, or lie under one, checked only as they are read.

        That is for tables of which a query reads little. In a large stored file they come as `LazyArray`s.
        """
        if self.stored is None:
            return self.arrays
        is_large = len(self.stored.unchecked) > CHECKED_BYTES
        return nested(dict(self._stored_arrays(self.stored, names if is_large else ())))

    def _stored_arrays(self, stored: CheckedBytes, lazy: Collection[str]) -> Iterator[tuple[str, Any]]:
        data_start = 8 + int.from_bytes(stored.read(0, 8).tobytes(), "little")
        for name, entry in json.loads(stored.read(8, data_start).tobytes()).items():
            if name == self._CHECKSUMS:
                continue
            start, stop = (data_start + offset for offset in entry["data_offsets"])
            array = stored.unchecked[start:stop].view(_numpy_dtype(entry["dtype"])).reshape(entry["shape"])
            if array.ndim and array.size and any(part in lazy for part in name.split("/")):
                yield name, LazyArray(array, stored, start)
            else:
                stored.check(start, stop)
                yield name, array

    def _size_in_memory(self) -> int:
        return sum(array.nbytes for _, array in _flattened(self.arrays))

    def _body(self, notes: dict[str, Any]) -> Iterator[Any]:
        arrays = dict(_flattened(self.arrays))
        widest_first = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # which aligns them all
        header: dict[str, Any] = dict.fromkeys(arrays)
        end = 0
        for name in widest_first:
            header[name] = _header_entry(arrays[name].dtype, arrays[name].shape, end)
            end += arrays[name].nbytes

        # The header lists the checksums, whose number depends on the header's length. So it gets room to spare.
        data_start = 64 * ((len(json.dumps(header)) + 256) // 64)
        checksum_bytes = checksums.overhead(data_start + end, notes)
        header[self._CHECKSUMS] = _header_entry(np.dtype(np.uint8), (checksum_bytes,), end)
        yield (data_start - 8).to_bytes(8, "little") + json.dumps(header).encode().ljust(data_start - 8)
        for name in widest_first:
            for piece in pieces(np.atleast_1d(arrays[name])):
                yield np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data


class TableFile(File):
    """A table as Parquet. It stays compressed, and only the rows that are asked for are read."""

    suffix = ".parquet"

    def __init__(self, content: Bytes) -> None:
        """Take the bytes of a Parquet file."""
        super().__init__()
        vars(self)["content"] = content

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Any]]) -> Self:
        """Store columns of Python values."""
        import pyarrow as pa

        return cls.of_arrow(pa.table({name: to_arrow(values) for name, values in columns.items()}))

    @classmethod
    def of_arrow(cls, table: Any) -> Self:
        """Store an Arrow table."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, ROW_GROUP, compression="zstd", use_dictionary=False, write_statistics=False)
        return cls(np.frombuffer(sink.getvalue(), np.uint8))

    @cached_property
    def content(self) -> Bytes:
        """All the bytes of the Parquet file, checked."""
        assert self.stored is not None
        return self.stored.read(0, len(self.stored.unchecked))

    def parquet(self) -> Any:
        """Return a new `ParquetFile`, since one cannot be shared between threads. It checks whatever it reads."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        if self.stored and len(self.stored.unchecked) > CHECKED_BYTES:
            # Buffering ahead would call the stream from Arrow's own threads.
            return pq.ParquetFile(CheckedStream(self.stored), pre_buffer=False)
        return pq.ParquetFile(pa.BufferReader(pa.py_buffer(self.content)))

    def read(self, name: str) -> list[str]:
        """Return a column of strings."""
        values = self.parquet().read([name], use_threads=False)[name].to_pylist()
        # A column that holds a lone surrogate, as an undecodable file name does, is not UTF-8 and is kept as bytes.
        return [value.decode("utf-8", "surrogatepass") if type(value) is bytes else value for value in values]

    def _size_in_memory(self) -> int:
        return len(self.content)

    def _body(self, notes: dict[str, Any]) -> Iterator[Any]:
        if self.stored:
            return self.stored.body_pieces()
        return iter([self.content[: -self._footer_bytes(self.content)].data])

    def _footer(self) -> bytes:
        if self.stored:
            size = len(self.stored.unchecked)
            return self.stored.read(size - self._footer_bytes(self.stored.unchecked), size).tobytes()
        return self.content[-self._footer_bytes(self.content) :].tobytes()

    @staticmethod
    def _footer_bytes(content: Bytes) -> int:
        """Parquet ends with its metadata, the length of that in four bytes, and four letters."""
        return int.from_bytes(content[-8:-4].tobytes(), "little") + 8


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turn names such as `table/rows` into nested dictionaries."""
    root: dict[str, Any] = {}
    for name, value in flat.items():
        *parents, leaf = name.split("/")
        node = root
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return root


def _flattened(arrays: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in arrays.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif value is not None:
            yield prefix + name, np.asarray(value)


def _header_entry(dtype: np.dtype, shape: tuple[int, ...], start: int) -> dict[str, Any]:
    """Describe an array as safetensors does."""
    if dtype.kind not in "bfiu":
        raise TypeError(f"arrays of {dtype} cannot be stored")
    kind = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
    return {"dtype": kind, "shape": shape, "data_offsets": [start, start + dtype.itemsize * math.prod(shape)]}


def _numpy_dtype(kind: str) -> str:
    return "?" if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}"

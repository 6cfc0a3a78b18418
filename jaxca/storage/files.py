"""The two kinds of file in a model folder. Each has a name of its own and never changes, so a save skips known ones."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import numpy as np
import xxhash
from jaxtyping import Int, UInt8

from jaxca.data.spool import pieces
from jaxca.errors import JaxcaError

MAPPED = os.name != "nt"
"""Windows cannot delete a mapped file, which would keep a removed document on the disk. There, files are read."""
ROW_GROUP = 512


class File:
    suffix: ClassVar[str]
    name: str
    content: UInt8[np.ndarray, " bytes"] | None = None
    """The bytes as they are on the disk, for a file that was opened or is built as bytes."""
    checksum: str | None = None
    """As the manifest gave it, for a file that was opened."""
    model: str = ""

    def __init__(self) -> None:
        self.name = uuid.uuid4().hex[:16] + self.suffix

    @classmethod
    def open(cls, path: Path, checksum: str, model: str) -> Self:
        file = cls.__new__(cls)
        file.name, file.checksum, file.model = path.name, checksum, model
        file.content = np.asarray(np.memmap(path, np.uint8, "r")) if MAPPED else np.fromfile(path, np.uint8)
        return file

    def write(self, stream: IO[bytes] | None) -> str:
        """Write the bytes and return their checksum. Damage to an opened file is never passed on."""
        digest = xxhash.xxh3_64()
        for piece in self._pieces():
            digest.update(piece)
            if stream:
                stream.write(piece)
        if self.checksum not in (None, digest.hexdigest()):
            raise self.damaged("is altered")
        return digest.hexdigest()

    def verify(self) -> None:
        if self.checksum:
            self.write(None)

    def damaged(self, problem: str) -> JaxcaError:
        return JaxcaError(f"the model {self.model} is damaged: {self.name} {problem}. Restore it or train it again.")

    def _pieces(self) -> Iterator[Any]:
        assert self.content is not None
        return (piece.data for piece in pieces(self.content))


class ArrayFile(File):
    """Nested dictionaries of arrays in the safetensors layout, whose own library can neither map nor stream them."""

    suffix = ".safetensors"
    _KINDS: ClassVar = {"f": "F", "i": "I", "u": "U"}

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__()
        vars(self)["arrays"] = arrays

    @cached_property
    def arrays(self) -> dict[str, Any]:
        assert self.content is not None
        arrays: dict[str, Any] = {}
        try:
            start = 8 + int(self.content[:8].view("<u8")[0])
            for name, entry in json.loads(self.content[8:start].tobytes()).items():
                kind, (first, last), (*folders, leaf) = entry["dtype"], entry["data_offsets"], name.split("/")
                dtype = "?" if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}"
                array = self.content[start + first : start + last].view(dtype).reshape(entry["shape"])
                reduce(lambda node, key: node.setdefault(key, {}), folders, arrays)[leaf] = array
        except (ValueError, LookupError, TypeError) as error:
            raise self.damaged("is altered") from error
        return arrays

    def _pieces(self) -> Iterator[Any]:
        if self.content is not None:
            yield from super()._pieces()
            return
        arrays, header, end = dict(_flattened(self.arrays)), dict[str, Any](), 0
        widest_first = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # which aligns them all
        for name in widest_first:
            array = arrays[name]
            kind = "BOOL" if array.dtype == bool else f"{self._KINDS[array.dtype.kind]}{8 * array.itemsize}"
            header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
        text = json.dumps({name: header[name] for name in arrays}).encode()
        text += b" " * (-(8 + len(text)) % 64)
        yield len(text).to_bytes(8, "little") + text
        for name in widest_first:
            for piece in pieces(np.atleast_1d(arrays[name])):
                yield np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data


class TableFile(File):
    """Columns of strings as Parquet. They stay compressed, and only the rows that are asked for are read."""

    suffix = ".parquet"

    def __init__(self, content: UInt8[np.ndarray, " bytes"]) -> None:
        super().__init__()
        self.content = content

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[str]]) -> "TableFile":
        import pyarrow as pa
        import pyarrow.parquet as pq

        table, sink = pa.table({name: _to_arrow(values) for name, values in columns.items()}), pa.BufferOutputStream()
        options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
        pq.write_table(table, sink, row_group_size=ROW_GROUP, compression="zstd", **options)
        return cls(np.frombuffer(sink.getvalue(), np.uint8))

    @property
    def names(self) -> list[str]:
        return self._parquet().schema_arrow.names

    def read(self, name: str, rows: Int[np.ndarray, " n"] | None = None) -> list[str]:
        """Return a column, or these rows of it."""
        values = self._column(name, None if rows is None else (groups := np.unique(rows // ROW_GROUP)).tolist())
        if rows is None:
            strings = values.to_pylist()
        else:
            places = (groups.searchsorted(rows // ROW_GROUP) * ROW_GROUP + rows % ROW_GROUP).tolist()
            strings = [values[place].as_py() for place in places]
        return [text.decode("utf-8", "surrogatepass") for text in strings] if "binary" in str(values.type) else strings

    def find(self, name: str, wanted: Sequence[str]) -> dict[str, int]:
        """Return the row of each wanted value that the column holds."""
        import pyarrow as pa
        import pyarrow.compute as pc

        values = self._column(name, None).cast(pa.large_binary())
        held = pc.is_in(values, _to_arrow(wanted).cast(pa.large_binary()))
        rows = pc.indices_nonzero(held).to_pylist()
        found = (value.decode("utf-8", "surrogatepass") for value in values.filter(held).to_pylist())
        return dict(zip(found, rows, strict=True))

    def _column(self, name: str, groups: list[int] | None) -> Any:
        try:
            parquet = self._parquet()
            groups = list(range(parquet.num_row_groups)) if groups is None else groups
            return parquet.reader.read_row_groups(groups, [parquet.schema_arrow.names.index(name)], False).column(0)
        except (OSError, ValueError) as error:
            raise self.damaged("is altered") from error

    def _parquet(self) -> Any:
        """Open the bytes anew each time, since a reader cannot be shared between threads."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.ParquetFile(pa.BufferReader(pa.py_buffer(self.content)), page_checksum_verification=True)


def _flattened(arrays: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in arrays.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif value is not None:
            yield prefix + name, np.asarray(value)


def _to_arrow(values: Sequence[str]) -> Any:
    """Build an array from its buffers, since `pyarrow.array` would first import pandas.

    A column that holds a lone surrogate, as an undecodable file name does, is not UTF-8 and is kept as bytes.
    """
    import pyarrow as pa

    try:
        kind, encoded = pa.large_string(), list(map(str.encode, values))
    except UnicodeEncodeError:
        kind, encoded = pa.large_binary(), [value.encode("utf-8", "surrogatepass") for value in values]
    ends = np.fromiter(map(len, [b"", *encoded]), np.int64, len(encoded) + 1).cumsum()
    return pa.Array.from_buffers(kind, len(encoded), [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))])

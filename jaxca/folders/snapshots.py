"""What a model remembers of its folders, to tell which files have changed. It holds hashes, and no names."""

import dataclasses
import functools
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from jaxtyping import Shaped, UInt64

from jaxca.data.read.files import File
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.vocabulary import find_keys
from jaxca.errors import JaxcaError

Records = Shaped[np.ndarray, " files"]

RECORD = np.dtype([("key", "<u8"), ("folder", "<u8"), ("stamp", "<u8"), ("digest", "<u8")])
"""Of a file: a hash of its id, the number of its folder, a hash of its size and times, and one of its content."""

_COARSEST_CLOCK = 2 * 10**9
"""Nanoseconds. A file system may not show a second change within this time, so such a recent file gets no stamp."""
_NO_STAMP = keys_of([""])[0]


@dataclass(frozen=True)
class Snapshot:
    """How a model reads its files, and the state in which it last read each."""

    chunked: bool = False
    encoding: str | None = None
    records: Records = field(default_factory=lambda: np.empty(0, RECORD))
    """In the order of their keys."""

    def observe(self, files: Mapping[str, File], folders: Sequence[int]) -> Records:
        """Return the records of files as they are now. A file whose stamp is the known one is not read.

        Do this before reading their texts: a file that changes in between then counts as changed next time.
        """
        records = np.zeros(len(files), RECORD)
        records["key"] = keys_of(list(files))
        records["folder"] = folders
        settled = time.time_ns() - _COARSEST_CLOCK
        records["stamp"] = keys_of([_stamp(file, settled) for file in files.values()])
        known = self.known(records["key"])
        records["digest"] = known["digest"]
        listed = list(files.values())
        for number in np.flatnonzero((records["stamp"] != known["stamp"]) | (records["stamp"] == _NO_STAMP)).tolist():
            records["digest"][number] = _digest(listed[number])
        return records

    def known(self, keys: UInt64[np.ndarray, " n"]) -> Records:
        """Return the records of these files. That of an unknown file is all zeros."""
        return np.append(self.records, np.zeros(1, RECORD))[find_keys(self.records["key"].copy(), keys)]

    def updated(self, records: Records, whole_folder: int | None = None) -> "Snapshot":
        """Return the snapshot with new records, which may stand for all the files of a folder."""
        is_kept = ~np.isin(self.records["key"], records["key"]) & (self.records["folder"] != whole_folder)
        merged = np.concatenate([self.records[is_kept], records])
        return dataclasses.replace(self, records=merged[merged["key"].argsort()])

    def arrays(self) -> dict[str, np.ndarray]:
        about = json.dumps({"chunked": self.chunked, "encoding": self.encoding}).encode()
        return {"about": np.frombuffer(about, np.uint8), "records": self.records.view("<u8")}

    @classmethod
    def restore(cls, arrays: Mapping[str, Any]) -> "Snapshot":
        return cls(**json.loads(arrays["about"].tobytes()), records=np.array(arrays["records"]).view(RECORD))


def folder_numbers(files: Mapping[str, File], places: Sequence[str]) -> list[int]:
    """Return the first of these folders that holds each file, or -1."""

    @functools.cache
    def number_of(parent: str, is_local: bool) -> int:
        place = os.path.realpath(parent).replace(os.sep, "/") if is_local else parent
        return next((number for number, folder in enumerate(places) if f"{place}/".startswith(f"{folder}/")), -1)

    return [number_of(os.path.dirname(file.address), file.store is None) for file in files.values()]  # noqa: PTH120


def _stamp(file: File, settled: int) -> str:
    """Return what changes whenever a file does. Tools that copy files set the time of modification, but not ctime."""
    if file.store is not None:
        return f"{file.size} {file.stamp}"
    try:
        changed = os.stat(file.path).st_ctime_ns  # noqa: PTH116
    except OSError:  # reading it will tell why
        return ""
    return f"{file.size} {file.stamp} {changed}" if changed < settled else ""


def _digest(file: File) -> int:
    digest = xxhash.xxh3_64()
    try:
        with open(file.path, "rb", buffering=0) if file.store is None else file.binary() as stream:  # noqa: PTH123
            while data := stream.read(1 << 16):
                digest.update(data)
    except OSError as error:
        raise JaxcaError(f"cannot read {file.name}: {error.strerror}. Check that it is readable.") from error
    return digest.intdigest()

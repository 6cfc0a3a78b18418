"""A job's output folder, at a path or at a URL. The names of its files say what they were made from.

    STEM-INPUT-NUMBER-VERSION.KIND.parquet

`INPUT` is a hash of the model, the job's options and the input's path, `NUMBER` counts that input's shards, and
`VERSION` is a hash of the shard's content. A file only gets such a name once it is whole. So any task can tell by one
listing what is finished and what is out of date, and tasks need no coordinator.
"""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_64_hexdigest

from jaxca.data import urls
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError

DOCUMENTS = "jaxca.documents"
"""The key in a file's footer under which it has its number of documents."""
_COUNTS = ".counts"
"""A hidden folder in which tasks leave each other the sizes of shards that have no ids."""
_OWN_FILE = re.compile(r"\.?(?P<input>.*-[0-9a-f]{10})-(?P<number>\d{5,})-[0-9a-f]{10}\.(?P<kind>[a-z-]+)\.parquet.*")


class Slot(NamedTuple):
    """The place of one input shard's output, which one file at most should fill."""

    input: str
    number: int


class Finished(NamedTuple):
    documents: int
    rows: int


def short_hash(*parts: Any) -> str:
    """Return ten hexadecimal digits that stand for JSON-ready values."""
    return xxh3_64_hexdigest(json.dumps(parts, sort_keys=True).encode())[:10]


class OutputFolder:
    """The files of one kind of job in a folder, as they were when this was made."""

    def __init__(self, location: Location, kind: str) -> None:
        urls.check_url(location, writing=True)
        self._url = urls.as_url(location)
        self._path = Path(location)
        self._kind = kind
        self._held: defaultdict[str, defaultdict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in self._list():
            match = _OWN_FILE.fullmatch(name)
            if match and match["kind"] == kind:
                self._held[match["input"]][int(match["number"])].append(name)
            elif name.endswith(".parquet") and not name.startswith("."):
                raise JaxcaError(
                    f"{urls.display_name(location)} holds {name}, which is no file of {kind} from such a job, and "
                    "would be read together with the output. Choose another folder."
                )

    def name_of(self, slot: Slot, version: str) -> str:
        """Return the name of the file that holds this version of a shard."""
        return f"{slot.input}-{slot.number:05d}-{version}.{self._kind}.parquet"

    def finished(self, slot: Slot, name: str) -> Finished | None:
        """Describe a file if it is there and whole. A disk that lost power can have cut it short."""
        if name not in self._held[slot.input][slot.number]:
            return None
        with self._opened(name) as stream, suppress(pa.ArrowInvalid, KeyError, TypeError):
            footer = pq.read_metadata(stream)
            return Finished(int(footer.metadata[DOCUMENTS.encode()]), footer.num_rows)
        return None

    def delete_other_inputs(self, inputs: Collection[str]) -> int:
        """Delete the output of all but these inputs, which is of another model or of other files. Returns how many."""
        others = [key for key in self._held if key not in inputs]
        return sum(self.delete_from(Slot(key, 0)) for key in others)

    def delete_from(self, first: Slot) -> int:
        """Delete the output of an input's shards from this one on. Returns how many files that were."""
        numbers = [number for number in self._held[first.input] if number >= first.number]
        return sum(self.clear(Slot(first.input, number)) for number in numbers)

    def clear(self, slot: Slot, keeping: str | None = None) -> int:
        """Delete a slot's files, including half-written ones. Returns how many there were."""
        names = [name for name in self._held[slot.input].pop(slot.number, []) if name != keeping]
        for name in names:
            if self._url:
                urls.delete(urls.joined(self._url, name))
            else:
                (self._path / name).unlink(missing_ok=True)
        return len(names)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which takes this name in the folder if the block succeeds."""
        if self._url:
            with urls.uploading(urls.joined(self._url, name)) as file:
                yield file
            return
        target = self._path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:12]}")
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def noted_count(self, version: str) -> int | None:
        """Return the number of documents in a shard, if a task has noted it."""
        with suppress(JaxcaError, OSError, ValueError), self._opened(f"{_COUNTS}/{version}") as stream:
            return int(json.loads(stream.read())["documents"])
        return None

    def note_count(self, version: str, count: int) -> None:
        """Leave the number of documents in a shard for the other tasks."""
        with self.writing(f"{_COUNTS}/{version}") as file:
            file.write_text(json.dumps({"documents": count}))

    def _list(self) -> list[str]:
        if self._url:
            names = list(urls.files_under(self._url))
            if names == [""]:
                raise JaxcaError(f"{urls.display_name(self._url)} is a file. Give a folder for the output.")
            return [name for name in names if "/" not in name]
        if self._path.is_file():
            raise JaxcaError(f"{self._path} is a file. Give a folder for the output.")
        return [path.name for path in self._path.iterdir()] if self._path.exists() else []

    @contextmanager
    def _opened(self, name: str) -> Iterator[Any]:
        if self._url:
            with urls.file_system(urls.joined(self._url, name)) as (store, path), store.open(path) as stream:
                yield stream
        else:
            with (self._path / name).open("rb") as stream:
                yield stream

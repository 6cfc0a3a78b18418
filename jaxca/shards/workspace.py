"""Mapping shards to shards. A finished shard is a file that was renamed into place.

That one idea gives three things. A rerun finds the files of the run that was killed, a run with the same `cache_dir`
finds those of an earlier one, and the processes of a job each write some of the files and then open the rest.
"""

import itertools
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xxhash

from jaxca.data.spool import pieces
from jaxca.data.text.packing import pack_strings, unpack_strings
from jaxca.data.threads import mapped
from jaxca.errors import JaxcaError, log
from jaxca.runtime import processes
from jaxca.storage.files import ArrayFile, File

T = TypeVar("T")
F = TypeVar("F", bound=File)

IN_MEMORY_BYTES = 1 << 25
"""A stage holds its first results in memory, up to this size, so that a small corpus writes no file."""


class _Outcome(NamedTuple):
    number: int
    name: str
    file: Any
    reused: bool


class Workspace:
    """Where one stage keeps its finished shards.

    With a `folder`, they are files there, and the job's processes divide the work. Without one, each process does all
    the work, and large results go to temporary files that vanish with it.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._bytes_in_memory = 0

    @property
    def process_count(self) -> int:
        """The number of processes that divide the work."""
        return processes.count() if self.folder else 1

    @property
    def process_index(self) -> int:
        return processes.index() if self.folder else 0

    def own(self, shards: Iterable[T]) -> Iterator[tuple[int, T]]:
        """Yield this process's shards with their numbers. Shards are dealt to the processes in turn."""
        return itertools.islice(enumerate(shards), self.process_index, None, self.process_count)

    def exchange(self, *arrays: np.ndarray) -> list[processes.Arrays]:
        """Return the arrays of each process that shares the work."""
        return processes.exchange(*arrays) if self.process_count > 1 else [arrays]

    def total(self, counts: np.ndarray) -> np.ndarray:
        """Add up the counts of the processes that share the work."""
        return processes.summed_over_processes(counts) if self.process_count > 1 else counts

    def map(
        self,
        stage: str,
        compute: Callable[[int, T], F],
        shards: Iterable[T],
        *,
        kind: type[F] = ArrayFile,  # type: ignore[assignment]
        name_of: Callable[[T], str | None] = lambda shard: None,
        on_finished: Callable[[int, F], object] = lambda number, file: None,
        threads: bool = True,
    ) -> list[F]:
        """Return `compute(number, shard)` for every shard, computing only this process's unfinished ones.

        A file is named by its shard's number, or by `name_of` where the same number may stand for other content in
        another run. Without `threads`, shards are taken one at a time, for work that fills the machine by itself.
        """

        def finish(numbered: tuple[int, T]) -> _Outcome:
            number, shard = numbered
            name = f"{stage}-{name_of(shard) or number}"
            found = self.find(name, kind)
            if found is not None:
                return _Outcome(number, name, found, reused=True)
            return _Outcome(number, name, compute(number, shard), reused=False)

        outcomes = []
        for outcome in (mapped if threads else map)(finish, self.own(shards)):
            if not outcome.reused:
                outcome = outcome._replace(file=self.keep(outcome.name, outcome.file))
            outcomes.append(outcome)
            on_finished(outcome.number, outcome.file)
        files = {outcome.number: outcome.file for outcome in outcomes}
        numbers = np.array(list(files), np.int64)
        names = pack_strings([outcome.name for outcome in outcomes])
        reused = 0
        for numbers_there, names_there, reused_there in self.exchange(
            numbers, names, np.array([outcome.reused for outcome in outcomes])
        ):
            reused += int(reused_there.sum())
            for number, name in zip(numbers_there.tolist(), unpack_strings(names_there), strict=True):
                if number not in files:
                    files[number] = self._open_from_another_process(name, kind)
                    on_finished(number, files[number])
        if reused:
            log.info(f"Resuming '{stage}': {reused:,} of {len(files):,} shards were already finished")
        return [files[number] for number in range(len(files))]

    def find(self, name: str, kind: type[F]) -> F | None:
        """Return the file that an earlier run finished under this name, if it is whole."""
        if self.folder is None:
            return None
        path = self.folder / (name + kind.suffix)
        try:
            if not path.exists():
                return None
            file = kind.reopen(path)
            file.verify()
        except JaxcaError:
            log.warning(f"{path} is damaged, so it is computed again.")
            return None
        except OSError:  # a folder that may not be entered holds nothing of ours
            return None
        return file

    def keep(self, name: str, file: F) -> F:
        """Keep a finished result, and return it in the form that takes no memory where it is large."""
        self._bytes_in_memory += file.size
        is_large = self._bytes_in_memory > IN_MEMORY_BYTES
        if is_large or self.process_count > 1 or self._keeps_small_results():
            written = self.write(name, file)
            if written is not None:
                return written
        return _in_temporary_file(file) if is_large else file

    def write(self, name: str, file: F) -> F | None:
        """Put a file in the folder and return it as mapped from there, or None where it could not be put."""
        if self.folder is None:
            return None
        try:
            self._create_folder()
            return file.persist(self.folder / (name + file.suffix))
        except OSError as error:
            self._cannot_write(error)
            return None

    def _keeps_small_results(self) -> bool:
        return True

    def _create_folder(self) -> None:
        assert self.folder is not None
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)  # shards hold the user's data

    def _cannot_write(self, error: OSError) -> None:
        raise JaxcaError(f"cannot write to {self.folder}: {error.strerror}. Choose another folder.") from error

    def _open_from_another_process(self, name: str, kind: type[F]) -> F:
        assert self.folder is not None
        path = self.folder / (name + kind.suffix)
        if not path.exists():
            raise JaxcaError(
                f"this process cannot see {path}, which another one has written. The folders for checkpoints and "
                "for the cache must be on a file system that all processes share."
            )
        return kind.reopen(path)


def _in_temporary_file(file: F) -> F:
    """Move a result to a file that has no name, so that not even a kill leaves it behind."""
    try:
        with tempfile.TemporaryDirectory(prefix="jaxca-") as folder:
            return file.persist(Path(folder, file.name))
    except OSError as error:
        raise JaxcaError(
            f"cannot write working files to {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder on a disk with more room."
        ) from error


def key(*parts: Any) -> str:
    """Return a short name for arrays and JSON-ready values, under which to keep what follows from them."""
    digest = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            for piece in pieces(part):
                digest.update(np.ascontiguousarray(piece).data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:20]

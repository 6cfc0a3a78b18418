"""Mapping each shard of a corpus to a Parquet file in a folder."""

import itertools
import json
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from jaxca.data.read import Documents, InputShard, ListedInput
from jaxca.data.read.cells import Cells, to_arrow
from jaxca.data.read.documents import check_ids
from jaxca.data.read.parquet_stream import ParquetStream
from jaxca.data.urls import Location, display_name
from jaxca.errors import JaxcaError, log
from jaxca.estimators.jobs.folder import DOCUMENTS, Finished, OutputFolder, Slot, short_hash
from jaxca.estimators.jobs.pipeline import Piece, computed, with_row_numbers
from jaxca.estimators.jobs.tables import Job
from jaxca.estimators.jobs.tasks import Share, Task
from jaxca.runtime import processes

_FAULTS_OF_INPUT = (JaxcaError, OSError)
_NAMED_FAILURES = 20


class Outcome(NamedTuple):
    """What became of one shard."""

    input_index: int
    number: int
    file: str | None = None
    documents: int = 0
    rows: int = 0
    skipped: bool = False
    failure: str | None = None


@dataclass(frozen=True)
class Report:
    """What a job, or one task of it, has done."""

    outcomes: list[Outcome] = field(default_factory=list)
    """In the order of the corpus."""

    def summary(self) -> dict[str, int]:
        """Count the shards that were written now and earlier, and the documents and rows in both."""
        return {
            "written": sum(bool(outcome.file) and not outcome.skipped for outcome in self.outcomes),
            "skipped": sum(outcome.skipped for outcome in self.outcomes),
            "documents": sum(outcome.documents for outcome in self.outcomes),
            "rows": sum(outcome.rows for outcome in self.outcomes),
        }

    def raise_failures(self, advice: str = "") -> None:
        """Raise an error that names the shards that failed, if any did."""
        failures = list(dict.fromkeys(outcome.failure for outcome in self.outcomes if outcome.failure))
        if failures:
            named = " ".join(failures[:_NAMED_FAILURES])
            more = f" And {len(failures) - _NAMED_FAILURES:,} more." if len(failures) > _NAMED_FAILURES else ""
            raise JaxcaError(f"{len(failures):,} shard(s) failed. {named}{more} {advice}".rstrip())


def write_shards(job: Job, inputs: Sequence[ListedInput], output: Location, task: Task) -> Report:
    """Write a file for each shard of this task that has none yet, and delete the files that are out of date.

    A shard that cannot be read is reported, and does not stop the others. Joined processes divide the task, and each
    gets the report of all.
    """
    own = task.among_processes()
    if own.count > 1 and any(listed.is_pipe for listed in inputs):
        raise JaxcaError("several processes cannot share a pipe, since each would get a part of it. Save it to a file.")
    outcomes = _Writer(job, list(inputs), output, own).run()
    gathered = []
    for (message,) in processes.exchange(np.frombuffer(json.dumps(outcomes).encode(), np.uint8)):
        gathered += json.loads(message.tobytes())
    return Report(sorted((Outcome(*outcome) for outcome in gathered), key=lambda outcome: outcome[:2]))


@dataclass(frozen=True, eq=False)
class _Target:
    """A shard that is to be written."""

    shard: InputShard
    input_index: int
    file: str


class _Writer:
    """One process's share of a job."""

    def __init__(self, job: Job, inputs: list[ListedInput], output: Location, task: Task) -> None:
        self._job = job
        self._task = task
        self._name = display_name(output)
        self._folder = OutputFolder(output, job.kind)
        self._inputs, first = _with_first_block(inputs)
        self._numbered = first.ids is None
        """Whether ids are row numbers, for which a shard needs the sizes of all that come before it."""
        self._no_documents = _emptied(first)
        self._keys = _input_keys(job, self._inputs)
        self._shares = task.shares_of([listed.size for listed in self._inputs])
        self._outcomes: list[Outcome] = []
        self._next_row = 0

    def run(self) -> list[Outcome]:
        deleted = self._folder.delete_other_inputs(set(self._keys))
        if deleted:
            log.info(f"Deleted {deleted:,} file(s) of another model, other options or other inputs from {self._name}")
        if self._numbered and self._task.count > 1:
            self._count_own_shards()
        for target, pieces in itertools.groupby(computed(self._job, self._pieces()), lambda piece: piece.target):
            self._outcomes.append(self._write(target, pieces))
        return self._outcomes

    def _count_own_shards(self) -> None:
        """Note the sizes of this task's shards first, so that tasks that start together count each shard once."""
        for listed, share in zip(self._inputs, self._shares, strict=True):
            if share and not _is_python_data(listed):
                for shard in listed.shards():
                    if shard.number in share:
                        self._count(shard)

    def _pieces(self) -> Iterator[Piece]:
        """Yield the blocks of this task's unfinished shards."""
        last_own = max((index for index, share in enumerate(self._shares) if share), default=-1)
        for index, listed in enumerate(self._inputs[: last_own + 1]):
            if self._shares[index] or self._numbered:
                yield from self._pieces_of_input(index, listed, self._shares[index])

    def _pieces_of_input(self, index: int, listed: ListedInput, share: Share) -> Iterator[Piece]:
        shards = 0
        for shard in listed.shards():
            shards += 1
            if shard.number in share:
                yield from self._pieces_of_shard(index, shard)
            elif self._numbered:
                self._count_other_shard(index, shard)
        self._folder.delete_from(Slot(self._keys[index], shards))  # the input may have shrunk

    def _pieces_of_shard(self, index: int, shard: InputShard) -> Iterator[Piece]:
        slot = Slot(self._keys[index], shard.number)
        version = shard.version or uuid.uuid4().hex  # nothing tells whether a pipe or Python data has changed
        file = self._folder.name_of(slot, short_hash(version, self._next_row if self._numbered else None))
        finished = self._folder.finished(slot, file)
        self._folder.clear(slot, keeping=file if finished else None)
        if finished:
            self._outcomes.append(Outcome(index, shard.number, file, *finished, skipped=True))
            self._next_row += finished.documents
            return

        target = _Target(shard, index, file)
        row = self._next_row
        try:
            for block in shard.read():
                if block.ids is None and not self._numbered:
                    raise JaxcaError("it has no ids, unlike the inputs before it. Give all of them an id column.")
                yield Piece(with_row_numbers(block, row), target)
                row += len(block.texts)
        except _FAULTS_OF_INPUT as error:
            yield Piece(self._no_documents, target, error=error)
            return
        if row == self._next_row:
            yield Piece(self._no_documents, target)
        self._next_row = row

    def _count_other_shard(self, index: int, shard: InputShard) -> None:
        count = self._count(shard)
        if isinstance(count, int):
            self._next_row += count
        else:  # the ids after it are not yet what they will be
            self._outcomes.append(_failed(index, shard, count))

    def _count(self, shard: InputShard) -> int | Exception:
        """Return a shard's number of documents, or the fault that keeps it from being read."""
        count = self._folder.noted_count(shard.version) if shard.version else None
        if count is None:
            try:
                count = sum(len(block.texts) for block in shard.read())
            except _FAULTS_OF_INPUT as error:
                return error
            if shard.version:
                self._folder.note_count(shard.version, count)
        return count

    def _write(self, target: _Target, pieces: Iterable[Piece]) -> Outcome:
        try:
            with self._folder.writing(target.file) as path, ParquetStream(path, self._job.parquet_options) as stream:
                finished = self._fill(stream, pieces)
        except _BadShardError as bad:
            return _failed(target.input_index, target.shard, bad.args[0])
        return Outcome(target.input_index, target.shard.number, target.file, *finished)

    def _fill(self, stream: ParquetStream, pieces: Iterable[Piece]) -> Finished:
        ids: list[str] = []
        documents = 0
        rows = 0
        for piece in pieces:
            if piece.error is not None:
                raise _BadShardError(piece.error)
            for table in piece.tables:
                stream.write(table)
                rows += len(table)
            documents += len(piece.block.texts)
            if not self._numbered:
                ids += piece.block.ids or []
        try:
            check_ids(ids)
        except JaxcaError as error:
            raise _BadShardError(error) from error
        stream.add_metadata({DOCUMENTS: str(documents)})
        return Finished(documents, rows)


class _BadShardError(Exception):
    """Wraps the fault of one shard, as opposed to a failure to write, which ends the job."""


def _is_python_data(listed: ListedInput) -> bool:
    """Tell whether an input is held in memory, and so can be listed only once."""
    return (listed.name, listed.size) == ("documents", 1)


def _failed(input_index: int, shard: InputShard, error: Exception) -> Outcome:
    message = str(error).rstrip(".")
    if shard.input_name not in message:
        message = f"{shard.input_name}, shard {shard.number}: {message}"
    return Outcome(input_index, shard.number, failure=f"{message}.")


def _with_first_block(inputs: list[ListedInput]) -> tuple[list[ListedInput], Documents]:
    """Return the inputs, still unread, and their first block that can be read.

    If none can, the fault is most likely the command's, such as a misspelt column. It is raised before any earlier
    output is deleted.
    """
    faults = []
    for index, listed in enumerate(inputs):
        shards = listed.shards()
        if _is_python_data(listed):
            held = list(itertools.islice(shards, 1))
            inputs[index] = listed._replace(shards=partial(itertools.chain, held, shards))
            shards = iter(held)
        for shard in shards:
            try:
                for block in shard.read():
                    if block.texts:
                        return inputs, block
            except _FAULTS_OF_INPUT as error:
                faults.append(error)
    if faults:
        raise faults[0]
    return inputs, Documents([])


def _emptied(block: Documents) -> Documents:
    """Return a block without documents whose columns have this one's types."""
    columns: dict[str, list[str]] = {name: Cells([], to_arrow(cells)[:0]) for name, cells in block.columns.items()}
    return Documents([], Cells([], to_arrow(block.ids or [])[:0]), None, columns)


def _input_keys(job: Job, inputs: Sequence[ListedInput]) -> list[str]:
    """Return what the names of each input's files start with: its own name, and a hash of its path and of the job."""
    identity = job.identity()
    seen = Counter[str]()
    keys = []
    for listed in inputs:
        place = str(Path(listed.name).absolute()) if Path(listed.name).exists() else listed.name
        stem = re.sub(r"[^\w-]+", "-", PurePosixPath(place).name.partition(".")[0], flags=re.ASCII)[:80]
        # Readers of Parquet folders skip a name that starts with an underscore.
        keys.append(f"{stem.strip('_-') or 'input'}-{short_hash(identity, place, seen[place])}")
        seen[place] += 1
    return keys

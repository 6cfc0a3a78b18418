"""A job's work on a stream of blocks: reading ahead on all cores, and keeping a block's fault to that block."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from jaxca.data.read import Documents
from jaxca.data.threads import mapped
from jaxca.embed.encoder import Read
from jaxca.errors import JaxcaError
from jaxca.estimators.jobs.tables import Job, VectorJob
from jaxca.estimators.parts import note_empty
from jaxca.runtime.progress import Progress


@dataclass(frozen=True)
class Piece:
    """A block of documents on its way through a job, or the fault that has stopped it."""

    block: Documents
    target: Any = None
    """Where the caller wants it written."""
    read: Read | None = None
    tables: list[pa.Table] = field(default_factory=list)
    error: Exception | None = None


def with_row_numbers(block: Documents, first_row: int) -> Documents:
    """Give a block without ids its row numbers as ids."""
    if block.ids is not None:
        return block
    return dataclasses.replace(block, ids=list(map(str, range(first_row, first_row + len(block.texts)))))


def computed(job: Job, pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Yield the pieces in order, with their tables. Only a few are in memory at a time."""
    rest = iter(pieces)
    first = list(itertools.islice(rest, 1))
    pieces = itertools.chain(first, rest)
    if first and job.uses_devices(first[0].block):
        read_ahead = mapped(partial(_attempt, job, [_read]), pieces)
        results: Iterable[Piece] = map(partial(_attempt, job, [_tabulate]), read_ahead)
    else:
        results = mapped(partial(_attempt, job, [_read, _tabulate]), pieces)

    without_words = 0
    with Progress.current().stage(job.stage, 0, "texts", job.devices.name) as stage:
        for piece in results:
            if piece.read is not None:
                without_words += int(np.count_nonzero(piece.read.written.lengths == 0))
            stage.advance(len(piece.block.texts))
            yield piece
    if isinstance(job, VectorJob):
        note_empty(without_words)


def _attempt(job: Job, steps: list[Callable[[Job, Piece], Piece]], piece: Piece) -> Piece:
    if piece.error is not None:
        return piece
    try:
        for step in steps:
            piece = step(job, piece)
    except JaxcaError as error:
        return dataclasses.replace(piece, error=error)
    return piece


def _read(job: Job, piece: Piece) -> Piece:
    return dataclasses.replace(piece, read=job.read(piece.block))


def _tabulate(job: Job, piece: Piece) -> Piece:
    assert piece.read is not None
    with job.devices.as_default():  # JAX keeps that setting for each thread
        return dataclasses.replace(piece, tables=list(job.tables(piece.block, piece.read)))

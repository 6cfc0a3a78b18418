"""Stages with one result for the whole corpus, such as a trained table. It is kept as a single finished shard."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxca.errors import log
from jaxca.runtime import processes
from jaxca.shards.workspace import Workspace
from jaxca.storage.files import ArrayFile
from jaxca.train.run import Run

T = TypeVar("T")
Arrays = dict[str, Any]

_RESULT = "result"


def cached(run: Run, name: str, compute: Callable[[Run], Arrays], folder: Path | None = None) -> Arrays:
    """Return the arrays of `compute`, from an earlier run if one kept them, with what they added to the history.

    They are kept in `folder`, where other runs can reuse them, or else among a long run's checkpoints.
    """
    with run.inner(name) as run:
        work = Workspace(folder) if folder else run.workspace(_RESULT)
        found = _find(work)
        if found:
            arrays, notes = found
            log.info(f"Reusing '{name}' from {work.folder}")
            run.history.extend(notes["history"])
            return arrays
        earlier_records = len(run.history)
        arrays = compute(run)
        if folder or (run.slot and run.slot.worth_keeping):
            _keep(run, work, arrays, history=run.history[earlier_records:])
        return arrays


def fold(run: Run, name: str, step: Callable[[Run, Arrays, T], Arrays], state: Arrays, items: Sequence[T]) -> Arrays:
    """Do `reduce(step, items, state)`, keeping the state. Stages inside `step` need a name for each item."""
    done = 0
    earlier_records = len(run.history)
    with run.inner(name, stepping=True) as run:
        work = run.workspace(_RESULT)
        found = _find(work)
        if found:
            arrays, notes = found
            state = {key: np.array(array) for key, array in arrays.items()}
            done = notes["items"]
            run.history.extend(notes["history"])
            log.info(f"Resuming '{name}' after {done:,} of {len(items):,}")

        def write() -> None:
            _keep(run, work, state, items=done, history=run.history[earlier_records:])

        for item in items[done:]:
            state = step(run, state, item)
            done += 1
            if run.slot and done == len(items) and run.slot.worth_keeping:
                run.slot.save(write)
            elif run.slot:
                run.slot.offer(write)
    return state


def _keep(run: Run, work: Workspace, arrays: Arrays, **notes: Any) -> None:
    """Have the first process write the result, which then stands for the checkpoints of the stages inside it."""
    if not processes.leading():
        return
    file = ArrayFile({"arrays": arrays, "notes": np.frombuffer(json.dumps(notes).encode(), np.uint8)})
    if work.write(_RESULT, file) and run.slot:
        run.slot.drop_inner()


def _find(work: Workspace) -> tuple[Arrays, dict[str, Any]] | None:
    """Return a kept stage's arrays and notes, provided that every process can read them."""
    file = work.find(_RESULT, ArrayFile)
    if not processes.gathered(file is not None).all() or file is None:
        return None
    return file.arrays["arrays"], json.loads(file.arrays["notes"].tobytes())

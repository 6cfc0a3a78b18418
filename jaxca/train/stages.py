"""Stages outside the training loop, and how each kind is kept: whole, block by block, or as a running state."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxca.data.spool import Spool, pieces
from jaxca.errors import JaxcaError, log
from jaxca.runtime import processes
from jaxca.storage import folder as folders
from jaxca.storage.files import ArrayFile
from jaxca.train.checkpoints import Slot
from jaxca.train.run import Run

T = TypeVar("T")
Arrays = dict[str, Any]


def cached(run: Run, name: str, compute: Callable[[Run], Arrays], folder: Path | None = None) -> Arrays:
    """Return the arrays of `compute`, from an earlier run if one kept them, with what they added to the history.

    They are kept in `folder`, where other runs can reuse them, or else among a long run's checkpoints.
    """
    with run.inner(name) as run:
        slot, before = run.slot, len(run.history)
        place = folder or (slot and slot.folder / "result")
        if found := place and _find(place, name):
            log.info(f"Reusing '{name}' from {place}")
            run.history.extend(found[1]["history"])
            return found[0]
        arrays = compute(run)
        if folder:
            _keep(folder, arrays, history=run.history[before:])
        elif slot and slot.worth_keeping:
            slot.save(lambda: _replace_inner(slot, arrays, history=run.history[before:]))
        return arrays


def spool_blocks(
    run: Run, name: str, compute: Callable[[T], processes.Arrays], blocks: Sequence[T], spools: Sequence[Spool]
) -> Iterator[T]:
    """Append the arrays of every block to `spools`, and yield each block that is done.

    Processes share the blocks, and a checkpoint adds only the new rows.
    """
    done = parts = 0
    with run.inner(name, stepping=True) as run:
        slot = run.slot
        while slot and (found := _find(slot.folder / f"part-{parts}", name)):
            for number, spool in enumerate(spools):
                for piece in pieces(found[0][str(number)]):
                    spool.append(piece)
            done, parts = found[1]["blocks"], parts + 1
        if done:
            log.info(f"Resuming '{name}' after block {done:,}")
        yield from blocks[:done]
        saved = list(map(len, spools))

        def write() -> None:
            nonlocal parts, saved
            assert slot is not None
            new = {str(number): spool.so_far()[saved[number] :] for number, spool in enumerate(spools)}
            _keep(slot.folder / f"part-{parts}", new, blocks=done)
            parts, saved = parts + 1, list(map(len, spools))

        for result in processes.shared(compute, blocks[done:]):
            for spool, array in zip(spools, result, strict=True):
                spool.append(array)
            yield blocks[(done := done + 1) - 1]
            if slot:
                slot.offer(write)


def fold(run: Run, name: str, step: Callable[[Run, Arrays, T], Arrays], state: Arrays, items: Sequence[T]) -> Arrays:
    """Do `reduce(step, items, state)`, keeping the state. Stages inside `step` need a name for each item."""
    done, before = 0, len(run.history)
    with run.inner(name, stepping=True) as run:
        slot = run.slot
        if found := slot and _find(slot.folder / "result", name):
            state, done = {key: np.array(array) for key, array in found[0].items()}, found[1]["items"]
            run.history.extend(found[1]["history"])
            log.info(f"Resuming '{name}' after {done:,} of {len(items):,}")

        def write() -> None:
            assert slot is not None
            _replace_inner(slot, state, items=done, history=run.history[before:])

        for item in items[done:]:
            state, done = step(run, state, item), done + 1
            if slot and done == len(items) and slot.worth_keeping:
                slot.save(write)
            elif slot:
                slot.offer(write)
    return state


def _keep(folder: Path, arrays: Arrays, **about: Any) -> None:
    if processes.leading():
        folders.save(folder, folders.Stored("stage", about, {"arrays": ArrayFile(arrays)}))


def _replace_inner(slot: Slot, arrays: Arrays, **about: Any) -> None:
    _keep(slot.folder / "result", arrays, **about)
    if processes.leading():
        slot.drop_inner()


def _find(folder: Path, name: str) -> tuple[Arrays, dict[str, Any]] | None:
    """Return a kept stage's arrays and notes, provided that every process can read the same one."""
    found = None
    try:
        if folder.exists():
            stored = folders.load(folder, "stage")
            stored.verify()
            found = stored.arrays("arrays"), stored.about
    except JaxcaError as error:
        log.warning(f"Computing '{name}' again: {error}")
    except OSError:  # a folder that may not be entered holds nothing of ours
        pass
    return found if processes.gathered(found is not None).all() else None

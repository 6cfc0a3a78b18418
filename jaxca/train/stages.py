"""Stages outside the training loop, and how each kind is kept: whole, block by block, or as a running state."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxca import progress
from jaxca.data.spool import Spool, pieces
from jaxca.errors import JaxcaError
from jaxca.train import checkpoints, processes, store

T = TypeVar("T")
Arrays = dict[str, Any]


def remembered(
    name: str, compute: Callable[[], Arrays], history: list[Any] | None = None, cached: Path | None = None
) -> Arrays:
    """The arrays of `compute()`, kept with what it adds to `history`.

    They go to the folder `cached`, where other runs can reuse them, or else among a long run's checkpoints.
    """
    history = [] if history is None else history
    with checkpoints.stage(name) as slot:
        folder = cached or (slot and slot.folder / "result")
        if stored := folder and _found(folder, name):
            progress.log.info(f"Reusing '{name}' from {folder}")
            history += stored.about["history"]
            return stored.arrays
        before = len(history)
        arrays = compute()
        if cached:
            _keep(cached, arrays, history=history[before:])
        elif slot and slot.worth_keeping:
            slot.save(lambda: _replace_inner(slot, arrays, history=history[before:]))
        return arrays


def streamed(name: str, compute: Callable[[T], np.ndarray], blocks: Iterable[T], *row_shape: int) -> np.ndarray:
    """The float32 rows of every block, end to end. Processes share the blocks; a checkpoint adds only new rows."""
    spool, done, parts, saved = Spool(np.float32, *row_shape), 0, 0, 0
    with checkpoints.stage(name, stepping=True) as slot:
        while slot and (part := _found(slot.folder / f"part-{parts}", name)):
            for piece in pieces(part.arrays["rows"]):
                spool.append(piece)
            done, parts, saved = part.about["blocks"], parts + 1, len(spool)
        if done:
            progress.log.info(f"Resuming '{name}' after block {done:,}")

        def write() -> None:
            nonlocal parts, saved
            if slot and len(spool) > saved:
                _keep(slot.folder / f"part-{parts}", {"rows": spool.so_far()[saved:]}, blocks=done)
                parts, saved = parts + 1, len(spool)

        for (rows,) in processes.shared(lambda block: (compute(block),), itertools.islice(blocks, done, None)):
            spool.append(rows)
            done += 1
            if slot:
                slot.offer(write)
    return spool.finish()


def folded(
    name: str, step: Callable[[Arrays, T], Arrays], state: Arrays, items: Sequence[T], history: list[Any]
) -> Arrays:
    """`reduce(step, items, state)`, kept with what it adds to `history`. Stages inside need a name for each item."""
    done, before = 0, len(history)
    with checkpoints.stage(name, stepping=True) as slot:
        if stored := slot and _found(slot.folder / "result", name):
            state, done = {key: np.array(array) for key, array in stored.arrays.items()}, stored.about["items"]
            history += stored.about["history"]
            progress.log.info(f"Resuming '{name}' after {done:,} of {len(items):,}")

        def write() -> None:
            assert slot is not None
            _replace_inner(slot, state, items=done, history=history[before:])

        for item in items[done:]:
            state, done = step(state, item), done + 1
            if slot and done == len(items) and slot.worth_keeping:
                slot.save(write)
            elif slot:
                slot.offer(write)
    return state


def _keep(folder: Path, arrays: Arrays, **about: Any) -> None:
    if processes.leading():
        store.save(folder, store.Stored("stage", about, arrays, {}))


def _replace_inner(slot: checkpoints.Slot, arrays: Arrays, **about: Any) -> None:
    _keep(slot.folder / "result", arrays, **about)
    if processes.leading():
        slot.drop_inner()


def _found(folder: Path, name: str) -> store.Stored | None:
    """A kept stage, provided that every process can read the same one."""
    stored = None
    try:
        stored = store.load(folder, "stage") if folder.exists() else None
    except JaxcaError as error:
        progress.log.warning(f"Computing '{name}' again: {error}")
    except OSError:  # a folder that may not be entered holds nothing of ours
        pass
    return stored if processes.gathered(stored is not None).all() else None

"""Checkpoints of training, which restore on any number of processes and devices."""

import re
import shutil
from collections.abc import Container, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, PyTree

from jaxca.errors import JaxcaError
from jaxca.runtime import processes
from jaxca.storage import folder as folders
from jaxca.storage.files import ArrayFile
from jaxca.train.checkpoints import Slot
from jaxca.train.merging import SharedTable
from jaxca.train.sparse import Table, Tables

CHUNK_BYTES = 1 << 26
BACKGROUND_BYTES = 1 << 28
"""Training on during a save holds a second copy of the state. A larger one is waited for."""


class Snapshots:
    """Keeps the last state of a loop, which all processes hold, as an asynchronous Orbax checkpoint.

    Orbax is slow to import, so it loads only when there is a checkpoint to read or write.
    """

    def __init__(self, slot: Slot | None) -> None:
        self._slot = slot

    def save(self, arrays: PyTree[np.ndarray], position: list[Any]) -> None:
        """Start writing the arrays, which must not change any more."""
        import orbax.checkpoint as ocp

        odd = re.search(r"\\|[\ud800-\udfff]|\.__lock(?=/|$)", self._folder.as_posix())
        if odd:
            raise ValueError(f"Orbax would misread the {odd[0]!r} in its name")
        leaves = _numbered(arrays)
        chunks = {name: ocp.SaveArgs(chunk_byte_size=CHUNK_BYTES) for name in leaves}
        assert self._slot is not None
        with self._slot.tolerating_write_errors():  # that the last save failed is no reason not to try
            self._manager.wait_until_finished()
        items = ocp.args.Composite(
            arrays=ocp.args.PyTreeSave(leaves, chunks), position=ocp.args.JsonSave({"at": position})
        )
        self._manager.save(max(self._steps(), default=0) + 1, args=items, force=True)
        if sum(leaf.nbytes for leaf in leaves.values()) > BACKGROUND_BYTES:
            self._manager.wait_until_finished()

    def position(self) -> list[Any] | None:
        """Return where the last checkpoint was taken, if there is one."""
        if self._slot is None:
            return None
        if not _agreed(max(self._steps(), default=0), self._folder):
            return None
        import orbax.checkpoint as ocp

        return self._restore(position=ocp.args.JsonRestore())["at"]

    def restore(self, like: PyTree[Any]) -> PyTree[np.ndarray]:
        """Return the last checkpoint in the structure of `like`, whose device arrays are deleted to make room."""
        import orbax.checkpoint as ocp

        leaves = _numbered(like)
        for leaf in leaves.values():
            if isinstance(leaf, jax.Array):
                leaf.delete()
        as_numpy = {name: ocp.RestoreArgs(np.ndarray) for name in leaves}
        restored = self._restore(arrays=ocp.args.PyTreeRestore(dict.fromkeys(leaves, 0), restore_args=as_numpy))
        return jax.tree.unflatten(jax.tree.structure(like), [restored[name] for name in leaves])

    def close(self) -> None:
        if self._slot and "_manager" in vars(self):
            with self._slot.tolerating_write_errors():
                self._manager.close()

    def _restore(self, **item: Any) -> Any:
        import orbax.checkpoint as ocp

        try:
            return self._manager.restore(max(self._steps()), args=ocp.args.Composite(**item))[next(iter(item))]
        except Exception as error:  # Orbax reports damage under many types, bare Exception among them
            raise _unreadable(self._folder, error) from error

    def _steps(self) -> list[int]:
        """List the complete checkpoints: only those have a bare number as their name."""
        return [int(step.name) for step in self._folder.glob("*") if step.name.isdecimal()]

    @property
    def _folder(self) -> Path:
        assert self._slot is not None
        return self._slot.folder / "steps"

    @cached_property
    def _manager(self) -> Any:
        import orbax.checkpoint as ocp

        # Orbax's background creation of folders pairs the processes by a count of their saves. If a program saves
        # anything in one process alone, that count runs ahead, and the others wait for the wrong save's signal.
        waiting = ocp.AsyncOptions(create_directories_asynchronously=False)
        options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True, async_options=waiting)
        # Trained floats do not compress.
        handlers = {
            "arrays": ocp.PyTreeCheckpointHandler(use_compression=False),
            "position": ocp.JsonCheckpointHandler(),
        }
        return ocp.CheckpointManager(self._folder, options=options, item_handlers=handlers)


class RoundSnapshots:
    """Keeps the state of lanes after a round. No process holds all of it, so each writes a folder with its own rows.

    The checkpoint after 3 rounds of 2 processes is `rounds/3-2/0` and `rounds/3-2/1`, and counts once both exist.
    """

    def __init__(self, slot: Slot | None, tables: dict[str, SharedTable], private: dict[int, Tables]) -> None:
        self._slot, self._tables, self._private = slot, tables, private

    def save(self, rounds: int, losses: Float[np.ndarray, "epochs 2"]) -> None:
        """Write this process's rows, and remove the earlier checkpoints once all processes have."""
        assert self._slot is not None
        arrays: dict[str, Any] = {
            name: {"vectors": table.vectors[table.own], "squares": table.squares[table.own]}
            for name, table in self._tables.items()
        }
        pages = {str(number): list(tables) for number, tables in self._private.items()}
        for number, tables in self._private.items():
            arrays |= {f"{name}-{number}": table._asdict() for name, table in tables.items()}
        firsts = {name: table.own.start for name, table in self._tables.items()}
        about = {"losses": losses.tolist(), "first_rows": firsts, "pages": pages}

        place = self._slot.folder / "rounds" / f"{rounds}-{processes.count()}"
        processes.barrier("claimed")  # the leader makes the run's folder, which only its owner may read
        folders.save(place / str(processes.index()), folders.Stored("stage", about, {"arrays": ArrayFile(arrays)}))
        processes.barrier("saved")
        if processes.leading():
            for earlier in set(place.parent.iterdir()) - {place}:
                shutil.rmtree(earlier, ignore_errors=True)

    def restore(self, own_pages: Container[int]) -> tuple[int, Float[np.ndarray, "epochs 2"]] | None:
        """Fill the tables from the last checkpoint, if there is one, and return its rounds and losses."""
        if self._slot is None:
            return None
        folder = self._slot.folder / "rounds"
        rounds, parts = max(_complete(folder), default=(0, []))
        if not _agreed(rounds, folder):
            return None
        try:
            stored = [folders.load(part, "stage") for part in parts]
            for part in stored[processes.index() :: processes.count()]:
                part.verify()
            for part in stored:
                self._take_own(part.about, part.arrays("arrays"), own_pages)
        except JaxcaError as error:
            raise _unreadable(folder, error) from error
        return rounds, np.array(stored[0].about["losses"])

    def _take_own(self, about: dict[str, Any], arrays: dict[str, Any], own_pages: Container[int]) -> None:
        """Copy what now belongs to this process from what one process saved."""
        for name, table in self._tables.items():
            first, saved = about["first_rows"][name], Table(**arrays[name])
            start, stop = np.clip([table.own.start, table.own.stop], first, first + len(saved.squares))
            table.vectors[start:stop] = saved.vectors[start - first : stop - first]
            table.squares[start:stop] = saved.squares[start - first : stop - first]
        for number, names in about["pages"].items():
            if int(number) in own_pages:
                saved_tables = {name: Table(**arrays[f"{name}-{number}"]) for name in names}
                self._private[int(number)] = jax.tree.map(np.array, saved_tables)


def _complete(folder: Path) -> Iterator[tuple[int, list[Path]]]:
    """Yield the rounds and the parts of each checkpoint that all of its processes finished."""
    for place in folder.glob("[0-9]*-[0-9]*"):
        rounds, count = map(int, place.name.split("-"))
        parts = [place / str(number) for number in range(count)]
        if all(map(folders.is_model, parts)):
            yield rounds, parts


def _agreed(latest: int, folder: Path) -> int:
    """Return the number of the last checkpoint, which has to be the same in every process."""
    if np.ptp(processes.exchange(np.array(latest))):
        raise JaxcaError(f"the processes see different checkpoints in {folder}. They must share the folder.")
    return latest


def _unreadable(folder: Path, error: Exception) -> JaxcaError:
    return JaxcaError(
        f"cannot read the checkpoint in {folder}: {str(error)[:300]}. Delete that folder to compute its stage again."
    )


def _numbered(tree: PyTree[Any]) -> dict[str, Any]:
    return {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(tree))}

"""The training loop's state as asynchronous Orbax checkpoints, which restore on any number of devices."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from jaxca.errors import JaxcaError
from jaxca.runtime import processes
from jaxca.train.checkpoints import Slot

CHUNK_BYTES = 1 << 26
BACKGROUND_BYTES = 1 << 28
"""On a CPU, training on during a save takes a second copy of the state. A larger one is waited for."""


class Snapshots:
    """Keeps the last complete checkpoint. Orbax is slow to import, so it loads when there is one to read or write."""

    def __init__(self, slot: Slot | None, platform: str) -> None:
        self._slot, self._platform = slot, platform

    def save(self, arrays: PyTree[Any], position: list[Any]) -> None:
        import orbax.checkpoint as ocp

        if odd := re.search(r"\\|[\ud800-\udfff]|\.__lock(?=/|$)", self._folder.as_posix()):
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
        if self._platform == "cpu" and sum(leaf.nbytes for leaf in leaves.values()) > BACKGROUND_BYTES:
            self._manager.wait_until_finished()

    def position(self) -> list[Any] | None:
        """Return where the last checkpoint was taken, if there is one."""
        if self._slot is None:
            return None
        if np.ptp(latest := processes.gathered(max(self._steps(), default=0))):
            raise JaxcaError(f"the processes see different checkpoints in {self._folder}. They must share the folder.")
        if not latest[0]:
            return None
        import orbax.checkpoint as ocp

        return self._restore(position=ocp.args.JsonRestore())["at"]

    def restore(self, like: PyTree[Any]) -> PyTree[Any]:
        """Return the last checkpoint, laid out as `like`, whose device arrays are deleted to make room."""
        import orbax.checkpoint as ocp

        def layout(leaf: Any) -> Any:
            if isinstance(leaf, np.ndarray):
                return ocp.RestoreArgs(np.ndarray)
            # Not strict, because the padding of a table's rows follows the number of devices.
            return ocp.ArrayRestoreArgs(sharding=leaf.sharding, global_shape=leaf.shape, strict=False)

        leaves = _numbered(like)
        layouts = {name: layout(leaf) for name, leaf in leaves.items()}
        for leaf in leaves.values():
            if isinstance(leaf, jax.Array):
                leaf.delete()
        restored = self._restore(arrays=ocp.args.PyTreeRestore(dict.fromkeys(leaves, 0), restore_args=layouts))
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
            raise JaxcaError(
                f"cannot read the checkpoint in {self._folder}: {str(error)[:300]}. "
                "Delete that folder to compute its stage again."
            ) from error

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


def _numbered(tree: PyTree[Any]) -> dict[str, Any]:
    return {str(number): leaf for number, leaf in enumerate(jax.tree.leaves(tree))}

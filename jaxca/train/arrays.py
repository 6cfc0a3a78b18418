"""Nested dictionaries of arrays in a folder: an Orbax checkpoint, and a .npy file for each very large array."""

import logging
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxca.data import spool
from jaxca.errors import JaxcaError


def check_path(path: Path) -> None:
    """TensorStore reads a backslash as a separator, and so would silently use another folder."""
    if odd := re.search(r"\\|[\ud800-\udfff]|\.__lock(?=/|$)", path.resolve().as_posix()):
        raise JaxcaError(f"arrays cannot be kept under {str(path.resolve())!r}: it has {odd[0]!r}. Rename the folder.")


def write(folder: Path, arrays: Mapping[str, Any]) -> None:
    """For this process alone, whatever job it belongs to."""
    import jax

    # Orbax logs through absl, which would configure the user's root logger if it found no handler there.
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        import orbax.checkpoint as ocp

        here = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(primary_host=here, active_processes={here})
        # Trained floats do not compress, and trying takes longer than writing them.
        handler = ocp.PyTreeCheckpointHandler(
            use_ocdbt=True, use_zarr3=False, use_compression=False, multiprocessing_options=alone
        )
        with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            checkpointer.save(folder / "arrays", _small(arrays, folder / "large"))
    finally:
        logging.root.removeHandler(placeholder)
    for marker in folder.glob("arrays/commit_success.txt"):
        marker.write_text("")  # Orbax notes the absolute path there, which should not travel with the model


def read(folder: Path, files: Iterable[str], mapping: Literal["r", "c"]) -> dict[str, Any]:
    """Through TensorStore, which is Orbax's own storage layer: importing Orbax and JAX would take most of a query."""
    import tensorstore

    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder}/arrays/"}})
    stored, arrays = store.result(), dict[str, Any]()

    def put(path: list[str], array: np.ndarray) -> None:
        reduce(lambda node, key: node.setdefault(key, {}), path[:-1], arrays)[path[-1]] = array

    for name, _, leaf in (key.decode().partition("/") for key in stored.list().result()):
        if leaf == ".zarray":
            array = tensorstore.open({"driver": "zarr"}, kvstore=stored / f"{name}/", read=True).result()
            put(name.split("."), array.read().result())
    for name in (name for name in files if name.startswith("large/")):
        put(name.removesuffix(".npy").split("/")[1:], np.asarray(np.load(folder / name, mapping)))
    return arrays


def _small(arrays: Any, place: Path) -> Any:
    """The arrays for Orbax, which holds whole copies of them. A large one is written under `place` instead."""
    if isinstance(arrays, Mapping):
        return {key: _small(value, place / key) for key, value in arrays.items()}
    array = np.asarray(arrays)
    if array.nbytes <= spool.IN_MEMORY_BYTES:
        return array
    place.parent.mkdir(parents=True, exist_ok=True)
    spool.write_npy(place.with_name(f"{place.name}.npy"), array)
    return np.zeros(1)

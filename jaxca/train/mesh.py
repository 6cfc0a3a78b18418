"""All devices as one axis. Tables are split along it by rows, and a network's batches by examples."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from jaxca.data.corpus import padded
from jaxca.train import devices, processes

AXIS = "devices"
ROWS, WHOLE = PartitionSpec(AXIS), PartitionSpec()


def current() -> Mesh | None:
    """None where there is one device: that path has no collective, no padding and no extra copy."""
    found = jax.devices(devices.platform())
    return Mesh(np.array(found), (AXIS,)) if len(found) > 1 else None


def entered(mesh: Mesh | None) -> AbstractContextManager[Any]:
    """Programs that are traced inside the block are traced for this mesh."""
    return jax.set_mesh(mesh) if mesh else nullcontext()


def tracing() -> bool:
    return AXIS in jax.sharding.get_abstract_mesh().axis_names


def place(mesh: Mesh | None, tree: PyTree[Any], spec: PartitionSpec = WHOLE) -> PyTree[Array]:
    """Arrays that every process holds, on the mesh. Each device receives only its part."""
    return jax.tree.map(partial(_placed, NamedSharding(mesh, spec)), tree) if mesh else jax.device_put(tree)


def place_batches(mesh: Mesh | None, batches: PyTree[np.ndarray], split: bool) -> PyTree[Any]:
    """Batches that are stacked along a first axis. With `split`, whatever divides evenly is split along the second."""
    if mesh is None:
        return batches

    def one(x: np.ndarray) -> Array:
        divides = split and x.ndim > 1 and x.shape[1] % mesh.size == 0
        return place(mesh, x, PartitionSpec(None, AXIS) if divides else WHOLE)

    return jax.tree.map(one, batches)


def local(tree: PyTree[Any]) -> PyTree[Any]:
    """Replicated arrays as arrays of one device, which any program can take. Sharded ones stay as they are."""

    def one(x: Any) -> Any:
        replicated = isinstance(x, jax.Array) and len(x.sharding.device_set) > 1 and x.is_fully_replicated
        return jax.device_put(np.array(x.addressable_data(0))) if replicated else x

    return jax.tree.map(one, tree)


def fetch(table: Array | np.ndarray, rows: int) -> np.ndarray:
    """A table on this host, without its padding."""
    if not isinstance(table, jax.Array) or table.is_fully_addressable:
        return np.asarray(table)[:rows]
    own = np.concatenate([np.asarray(shard.data) for shard in table.addressable_shards])
    return np.concatenate(processes.gathered(own))[:rows]


def _placed(sharding: NamedSharding, value: Any) -> Array:
    array = np.asarray(value)
    if sharding.spec != ROWS:
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])
    # Rows are padded to a multiple of the devices. No id points at the padding.
    rows = -(-len(array) // sharding.mesh.size)
    shape = (rows * sharding.mesh.size, *array.shape[1:])
    return jax.make_array_from_callback(shape, sharding, lambda index: padded(array[index], rows))

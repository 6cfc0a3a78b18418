"""Arrays on a mesh. Tables are split along its one axis by rows, and a network's batches by examples."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from jaxca.data.corpus import padded
from jaxca.runtime import processes
from jaxca.runtime.devices import AXIS

ROWS, WHOLE = PartitionSpec(AXIS), PartitionSpec()


def place(mesh: Mesh, tree: PyTree[Any], spec: PartitionSpec = WHOLE) -> PyTree[Array]:
    """Put arrays that every process holds on the mesh. Each device receives only its part."""
    return jax.tree.map(partial(_placed, NamedSharding(mesh, spec)), tree)


def place_batches(mesh: Mesh, batches: PyTree[np.ndarray], split: bool) -> PyTree[Any]:
    """Place batches that are stacked along a first axis. With `split`, what divides evenly is split on the second."""

    def one(x: np.ndarray) -> Array:
        divides = split and x.ndim > 1 and x.shape[1] % mesh.size == 0
        return place(mesh, x, PartitionSpec(None, AXIS) if divides else WHOLE)

    return jax.tree.map(one, batches)


def local(tree: PyTree[Any]) -> PyTree[Any]:
    """Turn replicated arrays into arrays of one device, which any program can take. Sharded ones stay as they are."""

    def one(x: Any) -> Any:
        replicated = isinstance(x, jax.Array) and len(x.sharding.device_set) > 1 and x.is_fully_replicated
        return jax.device_put(np.array(x.addressable_data(0))) if replicated else x

    return jax.tree.map(one, tree)


def fetch(table: Array | np.ndarray, rows: int) -> np.ndarray:
    """Bring a table to this host, without its padding."""
    if not isinstance(table, jax.Array) or table.is_fully_addressable or table.is_fully_replicated:
        return jax.device_get(table)[:rows]
    own = np.concatenate([jax.device_get(shard.data) for shard in table.addressable_shards])
    return np.concatenate(processes.gathered(own))[:rows]


def _placed(sharding: NamedSharding, value: Any) -> Array:
    devices = sharding.mesh.size
    if isinstance(value, jax.Array) and value.sharding.is_equivalent_to(sharding, value.ndim):
        return jax.device_put(value, sharding)
    array = np.asarray(value)
    if devices == 1:
        return jax.device_put(array, sharding)
    if sharding.spec != ROWS:
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])
    # Rows are padded to a multiple of the devices. No id points at the padding.
    rows = -(-len(array) // devices)
    shape = (rows * devices, *array.shape[1:])
    return jax.make_array_from_callback(shape, sharding, lambda index: padded(array[index], rows))

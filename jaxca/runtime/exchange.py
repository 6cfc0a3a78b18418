"""Sending rows of large arrays between processes, on JAX's collectives. Every process must make the same calls."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Int64, UInt8

from jaxca.runtime import processes

MESSAGE_BYTES = 1 << 22
"""What a process sends in one collective. One size means one compiled program, and buffers that stay in the cache."""
_AXIS = "processes"


def row_bounds(rows: int) -> Int64[np.ndarray, " processes+1"]:
    """Divide a table's rows into a run for each process, which owns them."""
    return np.arange(processes.count() + 1) * rows // processes.count()


def own_rows(rows: int) -> slice:
    """Return the run of a table's rows that this process owns."""
    bounds, index = row_bounds(rows), processes.index()
    return slice(int(bounds[index]), int(bounds[index + 1]))


def all_to_all(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Send `parts[i]` to process `i`, and return what each process sent here. Parts may differ in length only."""
    count, index = processes.count(), processes.index()
    if count == 1:
        return list(parts)
    lengths = np.stack([sent for (sent,) in processes.exchange(np.array([len(part) for part in parts]))])
    np.fill_diagonal(lengths, 0)
    empty = parts[index][:0]
    received = [np.empty((length, *empty.shape[1:]), empty.dtype) for length in lengths[:, index]]
    outgoing = [_bytes(np.ascontiguousarray(empty if to == index else part)) for to, part in enumerate(parts)]
    longest = int(lengths.max()) * empty.itemsize * int(np.prod(empty.shape[1:]))

    width = MESSAGE_BYTES // count
    message = np.zeros((count, width), np.uint8)
    for start in range(0, longest, width):
        for line, data in zip(message, outgoing, strict=True):
            piece = data[start : start + width]
            line[: len(piece)] = piece
        for line, array in zip(_transposed(message), received, strict=True):
            piece = _bytes(array)[start : start + width]
            piece[:] = line[: len(piece)]
    received[index] = parts[index]
    return received


def all_gather(part: np.ndarray) -> np.ndarray:
    """Return the rows of every process, end to end."""
    parts = all_to_all([part] * processes.count())
    return part if len(parts) == 1 else np.concatenate(parts)


def _bytes(array: np.ndarray) -> UInt8[np.ndarray, " bytes"]:
    return array.reshape(-1).view(np.uint8)


def _transposed(message: UInt8[np.ndarray, "processes width"]) -> UInt8[np.ndarray, "processes width"]:
    """Send line `i` to process `i`, and return the lines that came back."""
    first_devices = {device.process_index: device for device in reversed(jax.devices())}
    mesh = Mesh(np.array([first_devices[number] for number in range(len(message))]), (_AXIS,))
    lines = jax.make_array_from_single_device_arrays(
        (len(message) ** 2, message.shape[1]),
        NamedSharding(mesh, PartitionSpec(_AXIS)),
        [jax.device_put(message, first_devices[processes.index()])],
    )
    return np.asarray(transposing(mesh)(lines).addressable_data(0))


@functools.cache
def transposing(mesh: Mesh) -> Callable[[jax.Array], jax.Array]:
    """Return the compiled all-to-all along the mesh's one axis."""
    axis = mesh.axis_names[0]
    transpose = functools.partial(jax.lax.all_to_all, axis_name=axis, split_axis=0, concat_axis=0, tiled=True)
    return jax.jit(jax.shard_map(transpose, mesh=mesh, in_specs=PartitionSpec(axis), out_specs=PartitionSpec(axis)))

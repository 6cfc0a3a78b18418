"""Run with three CPU devices: they must find what the host finds, and keep their shards."""

import pickle

import numpy as np

from jaxca.data.vectors import Rounded
from jaxca.runtime.devices import Devices
from jaxca.search import dense, shards

rng = np.random.default_rng(0)
vectors, queries = rng.standard_normal((1000, 16), np.float32), rng.standard_normal((40, 16), np.float32)
vectors[100:160] = vectors[7] * (1 + 1e-7 * rng.standard_normal((60, 16)))  # more near ties than a shard returns
vectors[500:900:7], vectors[[0, 999]], queries[:2] = vectors[9], 0, vectors[[7, 0]]
shards.MOST_ROWS, devices = 200, Devices()
for storage in ("int16", "float32"):
    index = dense.VectorIndex([Rounded.of(part, storage) for part in (vectors[:300], vectors[300:])])
    cases = [(5, None), (5, rng.random(1000) < 0.2), (400, None)]
    dense.LEAST_ACCELERATED = 1 << 60
    on_host = [[found.pairs() for found in index.nearest(queries, k, devices, allowed)] for k, allowed in cases]
    dense.LEAST_ACCELERATED = 0
    index.nearest(queries, 5, devices)
    (resident,) = (dict(own.resident) for own in index._shards.values())
    assert on_host == [[found.pairs() for found in index.nearest(queries, k, devices, allowed)] for k, allowed in cases]
    assert [codes.device.id for codes in resident.values()] == [0, 1, 2, 0, 1, 2]
    assert all(own.resident[first] is codes for own in index._shards.values() for first, codes in resident.items())
    assert len(pickle.loads(pickle.dumps(index))) == 1000

"""Groups of near duplicates."""

import numpy as np
from jaxtyping import Int64

from jaxca.data.vectors import unit_or_nan
from jaxca.errors import log
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.search.dense import QUERIES, Vectors, _tiles


def duplicate_groups(
    vectors: Vectors, threshold: float, devices: Devices, progress: Progress
) -> list[Int64[np.ndarray, " members"]]:
    """Rows that a chain of cosines of at least `threshold` joins, largest group first. Zero vectors join none."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    seen: dict[int, int] = {}
    originals = np.array(
        [seen.setdefault(hash(v.tobytes()) if v.any() else -row, row) for row, v in enumerate(vectors)]
    )
    distinct, copies = np.unique(originals, return_inverse=True)
    vectors, count = vectors[distinct], len(distinct)
    labels = np.arange(count)
    with progress.stage("comparing", count * (count + 1) // 2, "pairs", devices.name) as stage:
        for first in range(0, count, QUERIES):
            batch = unit_or_nan(vectors[first : first + QUERIES])
            floors = np.full(len(batch), threshold - 1e-6, np.float32)
            for candidates, tile in _tiles(batch, vectors[first:], floors, stage.total, devices):
                a, b = np.divmod(np.flatnonzero(tile >= floors[0]), tile.shape[1])
                a, b = labels[first + a], labels[first + candidates[b]]
                if (new := a != b).any():
                    links = coo_array((np.ones(new.sum(), bool), (a[new], b[new])), (count, count))
                    labels = connected_components(links, directed=False)[1][labels]
            stage.advance(len(batch) * (count - first) - len(batch) * (len(batch) - 1) // 2)
            if first == QUERIES:
                log.info(f"Comparing {count:,} distinct documents: about {stage.total / stage.rate:,.0f} s")
    labels = labels[copies]
    members = np.flatnonzero(np.bincount(labels)[labels] > 1)
    members = members[np.argsort(labels[members], kind="stable")]
    groups = np.split(members, np.flatnonzero(np.diff(labels[members])) + 1) if len(members) else []
    return sorted(groups, key=lambda group: (-len(group), group[0]))

"""Exact cosine search.

Matrix products over tiles, on the host or on devices, leave a few contenders for each query. How those products round
depends on the batch and the hardware, so the contenders' cosines are then taken pair by pair, which does not.
"""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Float, Float32, Int, Int64, Real

from jaxca.data.corpus import offsets_of
from jaxca.data.spool import pieces, spooled
from jaxca.data.vectors import Rounded, inverse_norms, unit, unit_or_nan
from jaxca.runtime.devices import Devices
from jaxca.search.copies import Copies
from jaxca.search.found import NOTHING, Found, Mask, Rows

if TYPE_CHECKING:
    from jaxca.search.shards import Shards

Vectors = Float32[np.ndarray, "n dim"]
Tile = tuple[Int[np.ndarray, "n #q"], Float32[np.ndarray, "n q"]]
"""Rows, and their rounded cosines with each query."""

QUERIES = 1024
ROWS = 4096
"""The size of a tile on the host."""
TILE_ROUNDING = 1e-5
LEAST_ACCELERATED = 1 << 27
"""The pairs that the host compares, over all calls, before it is worth sending the vectors to devices."""
_PASS_COST = 32
"""Reading the vectors once takes the host as long as multiplying them with this many queries."""
_LEAST_FOR_COPIES = 8
"""For fewer queries, scoring a document's copies takes no longer than finding all the copies first."""
_PAIRS_TOGETHER = 2048


def at_unit_length(vectors: Vectors) -> Vectors:
    """Return the vectors scaled to length 1, in a temporary file if they are many. Zero stays zero."""
    return spooled(map(unit, pieces(vectors)), np.float32, vectors.shape[1], rows=len(vectors))


class VectorIndex:
    """Stored vectors, in parts. A cosine needs no scale, so it reads their codes alone."""

    def __init__(self, parts: Sequence[Rounded]) -> None:
        self.parts = parts
        self.offsets = offsets_of(np.array([len(part.scales) for part in parts]))
        self._pairs_compared = 0
        self._shards: dict[tuple[Any, ...], Shards] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return VectorIndex, (self.parts,)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def nearest(self, queries: Vectors, k: int, devices: Devices, allowed: Mask = None) -> list[Found]:
        """Return each query's `k` nearest allowed rows. Ties go to the earlier row, and zero vectors match nothing."""
        k = max(min(k, len(self)), 1)
        worth_finding = len(queries) >= _LEAST_FOR_COPIES
        copies = (self.copies if worth_finding else Copies(len(self), NOTHING.rows, NOTHING.rows)).within(allowed)
        shards = self._shards_on(devices, len(queries))
        results: list[Found] = []
        for first in range(0, len(queries), QUERIES):
            batch = np.asarray(queries[first : first + QUERIES], np.float32)
            if shards:
                found = self._on_devices(shards, batch, k, copies.scored)
            else:
                found = self._on_host(batch, k, copies.scored)
            results += (copies.expand(one, k) for one in found)
        return results

    def codes(self, rows: Rows) -> Real[np.ndarray, "n dim"]:
        """Return the codes of these rows."""
        first_codes = self.parts[0].codes
        if len(self.parts) == 1:
            return first_codes.take(rows, 0)
        order = rows.argsort()
        ascending = rows.take(order)
        cuts = ascending.searchsorted(self.offsets)
        local_rows = ascending - self.offsets[:-1].repeat(cuts[1:] - cuts[:-1])
        codes = np.empty((len(rows), first_codes.shape[1]), first_codes.dtype)
        for part, (start, stop) in zip(self.parts, itertools.pairwise(cuts.tolist()), strict=True):
            if start < stop:
                codes[order[start:stop]] = part.codes.take(local_rows[start:stop], 0)
        return codes

    @cached_property
    def directions(self) -> Vectors:
        """All vectors at unit length, for an index that is small."""
        return self.directions_of(np.arange(len(self)))

    def directions_of(self, rows: Rows) -> Vectors:
        vectors = self.codes(rows).astype(np.float32, copy=False)
        vectors *= inverse_lengths(vectors)[:, None]
        return vectors

    def cosines(self, directions: Sequence[Any], rows: Rows, offsets: Sequence[int]) -> Float32[np.ndarray, " n"]:
        """Return the cosines of unit vector `i` with `rows[offsets[i]:offsets[i + 1]]`, and 0 for a zero vector."""
        products = np.empty(len(rows), np.float32)
        squares = np.empty(len(rows), np.float32)
        for first in range(0, len(rows), _PAIRS_TOGETHER):
            last = min(first + _PAIRS_TOGETHER, len(rows))
            codes = self.codes(rows[first:last])
            for owner in range(bisect_right(offsets, first) - 1, bisect_left(offsets, last)):
                start = max(offsets[owner], first)
                stop = min(offsets[owner + 1], last)
                vectors = codes[start - first : stop - first].astype(np.float32, copy=False)
                np.vecdot(vectors, directions[owner], out=products[start:stop])
                np.vecdot(vectors, vectors, out=squares[start:stop])
        return np.minimum(products * _inverse_roots(squares), 1)

    @cached_property
    def copies(self) -> Copies:
        def keys(part: Rounded) -> Float32[np.ndarray, " n"]:
            if part.codes.dtype.kind == "i":
                return part.scales
            return np.vecdot(part.codes, np.cos(np.arange(part.codes.shape[1], dtype=np.float32))).astype(np.float32)

        return Copies.find(np.concatenate(list(map(keys, self.parts))).view(np.uint32), self._equal)

    def _equal(self, first: Rows, second: Rows) -> Bool[np.ndarray, " n"]:
        """Compare the codes of pairs of rows, in runs that stay in the processor's cache."""
        same = np.empty(len(first), bool)
        for start in range(0, len(first), _PAIRS_TOGETHER):
            run = slice(start, start + _PAIRS_TOGETHER)
            same[run] = (self.codes(first[run]) == self.codes(second[run])).all(1)
        return same

    def _shards_on(self, devices: Devices, queries: int) -> "Shards | None":
        self._pairs_compared += (queries + _PASS_COST) * len(self)
        if self._pairs_compared < LEAST_ACCELERATED or not len(self) or not devices.accelerated:
            return None
        key = tuple(devices.local)
        if key not in self._shards:
            from jaxca.search.shards import Shards

            self._shards[key] = Shards(self, devices)
        return self._shards[key]

    def _on_host(self, queries: Vectors, k: int, allowed: Mask) -> list[Found]:
        return self._settled(queries, self._tiles(unit_or_nan(queries), allowed), k)

    def _on_devices(self, shards: "Shards", queries: Vectors, k: int, allowed: Mask) -> list[Found]:
        """Ask each shard for a few more than `k`. Where even its last may tie with the `k`th, the host decides."""
        left_out = np.full(len(queries), -np.inf, np.float32)
        results = self._settled(queries, shards.tiles(unit_or_nan(queries), k, allowed, left_out), k)
        floors = np.array([found.scores[-1] if len(found.rows) == k else np.inf for found in results])
        unsure = np.flatnonzero(left_out >= floors - 2 * TILE_ROUNDING)
        if len(unsure):
            for place, found in zip(unsure.tolist(), self._on_host(queries[unsure], k, allowed), strict=True):
                results[place] = found
        return results

    def _tiles(self, unit_queries: Vectors, allowed: Mask) -> Iterator[Tile]:
        """Yield the cosines of all allowed rows. The others are skipped where they are many, and else get NaN."""
        for part, start in zip(self.parts, self.offsets.tolist(), strict=False):
            own = np.ones(len(part.scales), bool) if allowed is None else allowed[start : start + len(part.scales)]
            gathered = np.count_nonzero(own) < 0.8 * len(own)
            rows = np.flatnonzero(own) if gathered else np.arange(len(own))
            for first in range(0, len(rows), ROWS):
                run = rows[first : first + ROWS]
                codes = part.codes.take(run, 0) if gathered else part.codes[first : first + ROWS]
                tile = tile_cosines(codes.astype(np.float32, copy=False), unit_queries)
                tile[~own[run]] = np.nan
                yield (run + start)[:, None], tile

    def _settled(self, queries: Vectors, tiles: Iterable[Tile], k: int) -> list[Found]:
        """Return each query's `k` best rows by cosines that depend on the two vectors alone."""
        owners, rows = _contenders(tiles, len(queries), k)
        cuts = owners.searchsorted(np.arange(len(queries) + 1)).tolist()
        scores = self.cosines(list(unit(queries)), rows, cuts)
        return [Found(rows[a:b], scores[a:b]).best(k) for a, b in itertools.pairwise(cuts)]


def tile_cosines(rows: Float[Any, "n dim"], unit_queries: Float[Any, "q dim"]) -> Float[Any, "n q"]:
    """Return all cosines, in NumPy or JAX, and NaN for a zero vector. With the rows first, BLAS is fastest."""
    tile = rows @ unit_queries.T
    tile *= inverse_norms(rows)
    return tile


def inverse_lengths(vectors: Float32[np.ndarray, "*n dim"]) -> Float32[np.ndarray, "*n"]:
    """Return what turns a product with each vector into a cosine, rounded as `VectorIndex.cosines` does."""
    return _inverse_roots(np.vecdot(vectors, vectors))


def _inverse_roots(squares: Float32[np.ndarray, "*n"]) -> Float32[np.ndarray, "*n"]:
    return 1 / np.sqrt(squares + 1e-36)


def _contenders(tiles: Iterable[Tile], queries: int, k: int) -> tuple[Int64[np.ndarray, " n"], Rows]:
    """Return the queries, in order, and the rows of all pairs that are within rounding of their query's `k` best."""
    floors = np.full(queries, -2, np.float32)
    pairs = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]

    def prune() -> None:
        owners, rows, scores = map(np.concatenate, zip(*pairs, strict=True))
        order = (4.0 * owners - scores).argsort()
        starts = owners[order].searchsorted(np.arange(queries + 1))
        full = np.diff(starts) >= k
        floors[full] = scores[order[starts[:-1][full] + k - 1]]
        kept = order[scores[order] >= floors[owners[order]] - TILE_ROUNDING]
        pairs[:] = [(owners[kept], rows[kept], scores[kept])]

    waiting = 0
    for number, (rows, tile) in enumerate(tiles):
        if number == 0 and k < len(tile):
            np.fmax(floors, -np.partition(np.negative(tile.T, order="C"), k - 1)[:, k - 1], out=floors)
        places = np.divmod(np.flatnonzero(tile >= floors - TILE_ROUNDING), queries)
        pairs.append((places[1], np.broadcast_to(rows, tile.shape)[places], tile[places]))
        waiting += len(places[0])
        if waiting > queries * k:
            prune()
            waiting = 0
    prune()
    return pairs[0][:2]

"""Clusters of vectors, with their telling words and typical members. Arrays go in and come out, with no JAX.

A cluster is usually one of the groups that `jaxca.analysis.groups` finds. Where more clusters are wanted than there
are groups, k-means splits the largest ones.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float16, Float32, Int64, UInt64

from jaxca.analysis.groups import COUNTS, Groups, centred, find_groups, mean_direction
from jaxca.analysis.kmeans import GRID, STEPS, Vectors, best_kmeans, cluster_sums, kmeans, on_grid, tiles
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError
from jaxca.runtime.random import random

Rows = Any
"""An array of vectors of any length, or a `Collection`."""
Labels = Int64[np.ndarray, " n"]
"""Each vector's cluster, or -1 for a zero vector."""

SAMPLE = 24_000
SAMPLE_PER_CLUSTER = 24
"""The clusters are learnt from the larger of these numbers of distinct vectors."""
FEW = 600
"""Points, up to which k-means starts from their main directions."""
CLEAR_GAP = 1.25
"""A singular value this many times the next one marks a natural number of clusters."""
SPECTRAL_CENTRES = 100
"""Among few points, k-means is started again until it has placed about this many centres."""


@dataclass(frozen=True)
class Clusters:
    """All that is needed to assign a vector. It holds means and coefficients, and no list of members."""

    mean: Float32[np.ndarray, " dim"]
    groups: Groups
    parents: Int64[np.ndarray, " clusters"]
    """The group of each centre."""
    centres: Float16[np.ndarray, "clusters dim"]
    numbers: Int64[np.ndarray, " clusters"]
    """The label of each centre."""

    def __len__(self) -> int:
        return len(self.parents)

    def assign(self, vectors: Rows) -> Labels:
        """Return each vector's cluster, whatever else is in the batch. A zero vector gets -1."""
        labels = np.full(len(vectors), -1)
        for rows in tiles(len(vectors), 0):
            block = vectors[rows]
            points = centred(block, self.mean)
            groups = np.where(block.any(1), self.groups.assign(points), -1)
            for group in np.unique(groups[groups >= 0]).tolist():
                own = np.flatnonzero(self.parents == group)
                members = np.flatnonzero(groups == group)
                nearest = (points[members] @ self.centres[own].astype(np.float32).T).argmax(1)
                labels[rows.start + members] = self.numbers[own[nearest]]
        return labels

    def cosines(self, vectors: Vectors) -> Float32[np.ndarray, " n"]:
        """Return the cosine of each vector with its cluster's centre, seen from the mean. A zero vector gets 0."""
        labels = self.assign(vectors)
        centres = self.centres[self.numbers.argsort()].astype(np.float32)[labels]
        return np.vecdot(centred(vectors, self.mean), centres) * (labels >= 0)

    def arrays(self) -> dict[str, Any]:
        """Return what `restore` needs, as nested dictionaries."""
        return dataclasses.asdict(self)

    @classmethod
    def restore(cls, arrays: Mapping[str, Any]) -> "Clusters":
        return cls(**{**arrays, "groups": Groups(**arrays["groups"])})


def find_clusters(vectors: Rows, count: int | None = None, seed: int = 0) -> tuple[Clusters, Labels]:
    """Return `count` clusters, the largest first, and each vector's label as `Clusters.assign` gives it.

    Without `count`, the number is found from the vectors. Repeats of a vector do not move the clusters.
    """
    rng = random(seed, 20)
    distinct = distinct_rows(vectors)
    if len(distinct) < (count or 1):
        raise JaxcaError(
            f"cannot make {count or 'any'} clusters of {len(distinct):,} distinct text(s) with words. "
            "Ask for fewer clusters, or give more texts."
        )
    sample = vectors[rng.permutation(distinct)[: max(SAMPLE, SAMPLE_PER_CLUSTER * (count or 0))]]
    mean = mean_direction(sample)
    points = centred(sample, mean)
    groups, labels = find_groups(points, count, rng)
    if count is None:
        count = len(groups) if len(groups) > 1 else _count_without_graph(points)
    parents, centres = _split(points, labels, count, rng)
    labels = Clusters(mean, groups, parents, centres, np.arange(count)).assign(vectors)
    sizes = np.bincount(labels[labels >= 0], minlength=count)
    numbers = np.argsort(-sizes, kind="stable").argsort()
    return Clusters(mean, groups, parents, centres, numbers), np.where(labels >= 0, numbers[labels], -1)


def distinct_rows(vectors: Rows) -> Int64[np.ndarray, " distinct"]:
    """Return the first row of each direction, leaving out zero vectors."""
    keys, firsts = np.unique(direction_keys(vectors), return_index=True)
    return np.sort(firsts[keys != 0])


def direction_keys(vectors: Rows) -> UInt64[np.ndarray, " n"]:
    """Hash the direction of each vector. A zero vector gets 0."""
    keys = np.zeros(len(vectors), np.uint64)
    for rows in tiles(len(vectors), 0):
        codes = np.rint(unit(vectors[rows]) * GRID).astype(np.int64).view(np.uint64)
        keys[rows] = codes @ random(0).integers(2**64, size=codes.shape[1], dtype=np.uint64)
    return keys


def telling_words(
    corpus: Corpus, labels: Labels, count: int, most: int = 10, least_documents: int = 1
) -> list[Int64[np.ndarray, " words"]]:
    """Return the word ids that best tell each of `count` clusters from the other documents, the best first.

    A word scores `p · log(p / q) · √log(1 / q)`, where `p` and `q` are the shares of the documents inside and outside
    the cluster that hold it. The last factor counts against words that are common everywhere, in any language.
    """
    width = int(corpus.tokens.max(initial=0)) + 1
    found = [np.empty(0, np.int64)]
    for rows in corpus.blocks(8):
        bags, _ = Bags.counting(corpus[rows])
        owners = labels[rows].repeat(bags.lengths)
        found.append((owners * width + bags.tokens)[owners >= 0])
    pairs, inside = np.unique(np.concatenate(found), return_counts=True)
    clusters, words = np.divmod(pairs, width)
    outside = np.bincount(words, inside)[words] - inside
    sizes = np.bincount(labels[labels >= 0], minlength=count)
    p = inside / sizes[clusters]
    q = (outside + 0.5) / (sizes.sum() - sizes[clusters] + 1)
    scores = p * np.log(p / q) * np.sqrt(-np.log(q)) if count > 1 else p
    kept = (scores > 0) & (inside >= least_documents)
    return best_of_each(words[kept], clusters[kept], scores[kept], count, most)


def typical_members(vectors: Rows, labels: Labels, count: int, most: int = 3) -> list[Int64[np.ndarray, " rows"]]:
    """Return the rows nearest to the mean of each of `count` clusters, the nearest first, with no vector twice."""
    rows = distinct_rows(vectors)
    rows = rows[labels[rows] >= 0]
    runs = [rows[run] for run in tiles(len(rows), 0)]
    sums = sum(cluster_sums(unit(vectors[run]), labels[run], count) for run in runs)
    scores = [np.vecdot(unit(vectors[run]), sums[labels[run]]) for run in runs]  # type: ignore[index]
    return best_of_each(rows, labels[rows], np.concatenate([np.empty(0), *scores]), count, most)


def _count_without_graph(points: Vectors) -> int:
    """Return one more than the number of directions that clearly stand out, or else a number that suits the size."""
    usual = min(math.ceil((len(points) / 3) ** 0.5), max(COUNTS))
    values = np.linalg.svd(points, compute_uv=False)[: min(2 * usual, len(points) // 3)] + 1e-3
    gaps = values[:-1] / values[1:]
    return int(gaps.argmax()) + 2 if gaps.max(initial=0) >= CLEAR_GAP else usual


def _split(
    points: Vectors, labels: Labels, count: int, rng: np.random.Generator
) -> tuple[Int64[np.ndarray, " clusters"], Float16[np.ndarray, "clusters dim"]]:
    """Share `count` centres among the groups by size, and place them by k-means. Returns their groups, and them."""
    sizes = np.bincount(labels)
    shares = np.ones_like(sizes)
    for _ in range(count - len(sizes)):
        shares[(sizes / shares).argmax()] += 1
    centres = [_centres(points[labels == group], share, rng) for group, share in enumerate(shares.tolist())]
    return np.arange(len(sizes)).repeat(shares), on_grid(np.concatenate(centres)).astype(np.float16)


def _centres(points: Vectors, count: int, rng: np.random.Generator) -> Vectors:
    """Run k-means. Among few points it stays wherever it starts, so it first runs along their main directions."""
    if not 1 < count < len(points) <= FEW:
        return best_kmeans(points, count, rng).centres
    directions, values, _ = np.linalg.svd(points, full_matrices=False)
    reduced = unit(directions[:, :count] * values[:count] ** 2)
    labels = best_kmeans(reduced, count, rng, max(SPECTRAL_CENTRES // count, 1)).labels
    return kmeans(points, unit(cluster_sums(points, labels, count)), STEPS).centres


def best_of_each(items: np.ndarray, labels: Labels, scores: np.ndarray, count: int, most: int) -> list[np.ndarray]:
    """Return the items with the highest scores in each cluster. Ties go to the earlier item."""
    ranked = items[np.lexsort((-scores, labels))]
    starts = offsets_of(np.bincount(labels, minlength=count))
    return [ranked[start:stop][:most] for start, stop in itertools.pairwise(starts)]

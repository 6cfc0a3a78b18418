"""Broad groups of unit vectors, from a graph of neighbours and a linear rule together.

A subject can be one keyword in otherwise unlike texts, which a linear rule finds, or a chain of neighbouring texts
with few words in common, which a graph finds. So both have a say:

1. About a thousand *anchors* summarise the vectors, and each vector is linked to its nearest ones. k-means on the
   anchors, smoothed over that graph, gives the first *groups*.
2. A ridge regression is fitted to the groups, its answers spread over the graph as the anchors' votes, and every
   vector moves to the group with the highest sum of the two. This is repeated a few times.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float16, Float32, Int, Int64

from jaxca.analysis.kmeans import Vectors, cluster_sums, kmeans, on_grid, spread_centres, tiles
from jaxca.data.vectors import unit

Labels = Int64[np.ndarray, " n"]

ANCHORS, VECTORS_PER_ANCHOR, LEAST_ANCHORS = 1024, 3, 200
MOST_GROUPS, ANCHORS_PER_GROUP = 64, 6
LEAST_SHARE = 0.1
"""A group that falls below this share of the mean size is given up."""
LINKS, LINK_TEMPERATURE = 12, 0.2
"""A vector's nearest anchors share its weight by a softmax of their cosines."""
SMOOTHING_STEPS, STARTS, ROUNDS = 5, 20, 6
VOTE_WEIGHT = 2.5
"""Of the anchors' votes, against the linear rule."""
CANDIDATES = (2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50, 64)
PATIENCE = 4
"""The search for the number of groups ends so many candidates after its best."""


@dataclass(frozen=True)
class Groups:
    """A linear rule and the anchors' votes, which together put a centred vector into a group."""

    directions: Float16[np.ndarray, "groups dim"]
    biases: Float32[np.ndarray, " groups"]
    anchors: Float16[np.ndarray, "anchors dim"]
    votes: Float32[np.ndarray, "anchors groups"]

    @classmethod
    def single(cls, size: int) -> "Groups":
        directions = np.zeros((1, size), np.float16)
        return cls(directions, np.zeros(1, np.float32), directions[:0], np.zeros((0, 1), np.float32))

    def __len__(self) -> int:
        return len(self.biases)

    def assign(self, points: Vectors) -> Labels:
        scores = points @ self.directions.astype(np.float32).T + self.biases
        if len(self.anchors):
            for nearest, weights in zip(*(x.T for x in _links(points, self._anchors)), strict=True):
                scores += weights[:, None] * self.votes[nearest]
        return scores.argmax(1)

    @cached_property
    def _anchors(self) -> Vectors:
        return self.anchors.astype(np.float32)


def find_groups(points: Vectors, most: int | None, rng: np.random.Generator) -> tuple[Groups, Labels]:
    """Return at most so many groups, and each point's. The points are distinct, `centred` and in random order.

    Points that are too few for a graph make a single group.
    """
    if most == 1 or (graph := AnchorGraph.of(points)) is None:
        return Groups.single(points.shape[1]), np.zeros(len(points), np.int64)
    count = min(most or graph.best_count(rng), graph.most_groups)
    return _refined(points, graph, graph.partition(count, STARTS, rng)[0])


@dataclass(frozen=True)
class AnchorGraph:
    """A random walk that goes from a vector to one of its anchors, and from there to one of that anchor's vectors."""

    anchors: Vectors
    to_anchors: Any
    to_vectors: Any
    """Sparse matrices of those two steps' probabilities."""
    masses: Float32[np.ndarray, " anchors"]
    smoothed: Vectors
    """For each anchor, the mean direction of the vectors at which walks from it end."""

    @classmethod
    def of(cls, points: Vectors) -> "AnchorGraph | None":
        """Link points that come in random order. Returns None if they are too few."""
        from scipy.sparse import csr_array

        if (count := min(ANCHORS, len(points) // VECTORS_PER_ANCHOR)) < LEAST_ANCHORS:
            return None
        anchors = on_grid(kmeans(points, points[:count], 2)[0])
        links = [_links(points[rows], anchors) for rows in tiles(len(points), count)]
        nearest, weights = map(np.concatenate, zip(*links, strict=True))
        starts = np.arange(len(points) + 1) * nearest.shape[1]
        to_anchors = csr_array((weights.ravel(), nearest.ravel(), starts), (len(points), count))
        masses = to_anchors.sum(0) + np.float32(1e-6)
        to_vectors = csr_array(to_anchors.T / masses[:, None])
        smoothed, walk = to_vectors @ points, (to_vectors @ to_anchors).toarray()
        for _ in range(SMOOTHING_STEPS - 1):
            smoothed = walk @ smoothed
        return cls(anchors, to_anchors, to_vectors, masses, unit(smoothed))

    @property
    def most_groups(self) -> int:
        return min(MOST_GROUPS, len(self.anchors) // ANCHORS_PER_GROUP)

    def votes(self, values: Float32[np.ndarray, "n columns"]) -> Float32[np.ndarray, "anchors columns"]:
        """Return, for each anchor, the mean of the values of the second vector that walks from it reach."""
        return self.to_vectors @ (self.to_anchors @ (self.to_vectors @ values))

    def partition(self, count: int, starts: int, rng: np.random.Generator) -> tuple[Labels, float]:
        """Return each vector's group by the best of several runs of k-means on the anchors, and the silhouette."""
        runs = (
            kmeans(self.smoothed, spread_centres(self.smoothed, count, rng), 30, self.masses) for _ in range(starts)
        )
        centres, labels, _ = max(runs, key=lambda run: run[2])
        nearest, second = np.sort(1 - self.smoothed @ centres.T)[:, :2].T
        silhouette = np.average((second - nearest) / (second + 1e-6), weights=self.masses)
        return (self.to_anchors @ _one_hot(labels, count)).argmax(1), float(silhouette)

    def modularity(self, labels: Labels) -> float:
        """Return the chance that a walk's first vector is in the group where it began, less that by chance."""
        members = _one_hot(labels, int(labels.max()) + 1)
        stays = np.vdot(self.to_anchors.T @ members, self.to_vectors @ members) / len(labels)
        return float(stays - np.square(np.bincount(labels) / len(labels)).sum())

    def best_count(self, rng: np.random.Generator) -> int:
        """Return the number of groups with the largest product of modularity, which favours few, and silhouette."""
        qualities: list[float] = []
        for count in (count for count in CANDIDATES if count <= self.most_groups):
            labels, silhouette = self.partition(count, 4, rng)
            qualities.append(self.modularity(labels) * silhouette)
            if len(qualities) > np.argmax(qualities) + PATIENCE:
                break
        return CANDIDATES[np.argmax(qualities)]


def _refined(points: Vectors, graph: AnchorGraph, labels: Labels) -> tuple[Groups, Labels]:
    """Take step 2. Returns the groups, none of which is empty, and each point's."""
    inputs = np.column_stack([points, np.ones(len(points), np.float32)])
    inverse = np.linalg.inv(inputs.T @ inputs + np.eye(inputs.shape[1])).astype(np.float32)
    for _ in range(ROUNDS):
        weights = cluster_sums(inputs, labels, int(labels.max()) + 1)[_large_enough(labels)] @ inverse
        # Least squares shrinks the answers of small groups, which would let the large ones swallow them.
        weights /= np.sqrt((inputs @ weights.T).std(0) + 1e-9)[:, None]
        weights /= max(np.linalg.norm(weights[:, :-1], axis=1).max(), 1e-9)
        directions, biases = on_grid(weights[:, :-1]), weights[:, -1]
        scores = points @ directions.T + biases
        votes = graph.votes(_one_hot(scores.argmax(1), len(biases)))
        votes *= VOTE_WEIGHT * scores.max(1).mean()
        scores += graph.to_anchors @ votes
        labels = scores.argmax(1)
    kept = _large_enough(labels)
    groups = Groups(directions[kept].astype(np.float16), biases[kept], graph.anchors.astype(np.float16), votes[:, kept])
    return groups, scores[:, kept].argmax(1)


def _large_enough(labels: Labels) -> Int64[np.ndarray, " groups"]:
    sizes = np.bincount(labels)
    return np.flatnonzero(sizes >= LEAST_SHARE * sizes.mean())


def _links(points: Vectors, anchors: Vectors) -> tuple[Int[np.ndarray, "n links"], Float32[np.ndarray, "n links"]]:
    """Return each point's nearest anchors, and weights for them that add up to 1."""
    cosines, links = points @ anchors.T, min(len(anchors) // 32, LINKS)
    nearest = np.sort(cosines.argpartition(-links)[:, -links:])
    weights = np.exp(np.take_along_axis(cosines, nearest, 1) / np.float32(LINK_TEMPERATURE))
    return nearest, weights / weights.sum(1, keepdims=True)


def _one_hot(labels: Labels, count: int) -> Float32[np.ndarray, "n clusters"]:
    return np.eye(count, dtype=np.float32)[labels]


def mean_direction(vectors: Vectors) -> Float32[np.ndarray, " dim"]:
    """Return the mean of the vectors at length 1, shrunk a little so that a single one keeps a direction from it."""
    return unit(vectors).sum(0, dtype=np.float32) / np.float32(len(vectors) + 1)


def centred(vectors: Vectors, mean: Float32[np.ndarray, " dim"]) -> Vectors:
    """Return the vectors' directions from the mean, as the points that a graph is made of."""
    return on_grid(unit(unit(np.asarray(vectors, np.float32)) - mean))

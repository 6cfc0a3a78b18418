"""Broad groups of unit vectors, from a graph of neighbours and a linear rule together.

A subject can be one keyword in otherwise unlike texts, which a linear rule finds, or a chain of neighbouring texts
with few words in common, which a graph finds. So both have a say:

1. About a thousand *anchors* summarise the vectors, and each vector is linked to its nearest ones. k-means on the
   anchors, smoothed over that graph, gives the first *groups*.
2. Every vector moves, a few times, to the group that a linear discriminant and its anchors' votes favour together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float16, Float32, Int, Int64

from jaxca.analysis.kmeans import Vectors, best_kmeans, cluster_sums, kmeans, on_grid, tiles
from jaxca.data.vectors import unit

Labels = Int64[np.ndarray, " n"]

ANCHORS = 1024
VECTORS_PER_ANCHOR = 3
LEAST_ANCHORS = 200
"""With fewer, a few steps of a walk reach every anchor, and the graph tells nothing."""
ANCHORS_PER_GROUP = 6
LINKS = 12
ANCHORS_PER_LINK = 32
LINK_TEMPERATURE = 0.2
"""A vector's nearest anchors share its weight by a softmax of their cosines."""
SMOOTHING_STEPS = 5
COUNTS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50)
"""The numbers of groups that are tried where none is given."""
RESOLUTION = 1.5
"""At 1, modularity is known to merge small groups that are clearly apart."""
LEAST_SHARE = 0.1
"""A group that falls below this share of the mean size is given up."""
STARTS = 20
ROUNDS = 6
RIDGE = 0.1
"""What the discriminant adds to every variance, as a share of their mean."""
VOTE_WEIGHT = 2.5
"""Of the anchors' votes, against the linear rule."""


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
            nearest, weights = _links(points, self._anchors)
            for link in range(nearest.shape[1]):
                scores += weights[:, link, None] * self.votes[nearest[:, link]]
        return scores.argmax(1)

    @cached_property
    def _anchors(self) -> Vectors:
        return self.anchors.astype(np.float32)


@dataclass(frozen=True)
class AnchorGraph:
    """A random walk that goes from a vector to one of its anchors, and from there to one of that anchor's vectors."""

    anchors: Vectors
    to_anchors: Any
    to_vectors: Any
    """Sparse matrices of those two steps' probabilities."""
    masses: Float32[np.ndarray, " anchors"]
    walk: Float32[np.ndarray, "anchors anchors"]
    """The probabilities of going from one anchor, by way of a vector, to another."""

    @classmethod
    def of(cls, points: Vectors) -> "AnchorGraph | None":
        """Link points that come in random order. Returns None if they are too few."""
        from scipy.sparse import csr_array

        count = min(ANCHORS, len(points) // VECTORS_PER_ANCHOR)
        if count < LEAST_ANCHORS:
            return None
        anchors = on_grid(kmeans(points, points[:count], 2).centres)
        links = [_links(points[rows], anchors) for rows in tiles(len(points), count)]
        nearest, weights = map(np.concatenate, zip(*links, strict=True))
        starts = np.arange(len(points) + 1) * nearest.shape[1]
        to_anchors = csr_array((weights.ravel(), nearest.ravel(), starts), (len(points), count))
        masses = to_anchors.sum(0) + np.float32(1e-6)
        to_vectors = csr_array(to_anchors.T / masses[:, None])
        return cls(anchors, to_anchors, to_vectors, masses, (to_vectors @ to_anchors).toarray())

    def votes(self, values: Float32[np.ndarray, "n columns"], steps: int = 2) -> Float32[np.ndarray, "anchors columns"]:
        """Return, for each anchor, the mean of the values of the vectors that walks of so many steps reach."""
        means = self.to_vectors @ values
        for _ in range(steps - 1):
            means = self.walk @ means
        return means

    def modularity(self, of_anchors: Labels) -> float:
        """Return the chance that a step of the walk stays within a group of anchors, less that of a random jump."""
        members = _one_hot(of_anchors)
        flows = members.T * (self.masses / self.masses.sum()) @ self.walk @ members
        return float(np.trace(flows) - RESOLUTION * np.square(flows.sum(0)).sum())


def find_groups(points: Vectors, most: int | None, rng: np.random.Generator) -> tuple[Groups, Labels]:
    """Return at most so many groups, and each point's. The points are distinct, `centred` and in random order.

    Points that are too few for a graph make a single group.
    """
    graph = None if most == 1 else AnchorGraph.of(points)
    if graph is None:
        return Groups.single(points.shape[1]), np.zeros(len(points), np.int64)

    smoothed = unit(graph.votes(points, SMOOTHING_STEPS))
    limit = len(smoothed) // ANCHORS_PER_GROUP
    if most is None:
        tried = [best_kmeans(smoothed, count, rng, 2, graph.masses) for count in COUNTS if count <= limit]
        most = len(max(tried, key=lambda run: graph.modularity(run.labels)).centres)
    of_anchors = best_kmeans(smoothed, min(most, limit), rng, STARTS, graph.masses).labels
    return _refined(points, graph, (graph.to_anchors @ _one_hot(of_anchors)).argmax(1))


def _refined(points: Vectors, graph: AnchorGraph, labels: Labels) -> tuple[Groups, Labels]:
    """Take step 2. Returns the groups and each point's."""
    mean = points.mean(0)
    covariance = points.T @ points / len(points)
    ridge = RIDGE * covariance.diagonal().mean()
    precision = np.linalg.inv(covariance + ridge * np.eye(len(covariance), dtype=np.float32))
    for _ in range(ROUNDS):
        sizes = np.bincount(labels)
        sums = cluster_sums(points, labels, len(sizes)) - np.outer(sizes, mean).astype(np.float32)
        sums = sums[_large_enough(labels)]
        directions = sums @ precision
        # Least squares shrinks the answers of small groups, which would let the large ones swallow them.
        directions /= np.vecdot(directions, sums).clip(1e-9)[:, None] ** 0.25
        directions = on_grid(directions / np.linalg.norm(directions, axis=1).max().clip(1e-9))
        biases = -directions @ mean
        scores = points @ directions.T + biases
        votes = graph.votes(_one_hot(scores.argmax(1), len(biases)), steps=1) * (VOTE_WEIGHT * scores.max(1).mean())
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
    cosines = points @ anchors.T
    links = min(len(anchors) // ANCHORS_PER_LINK, LINKS)
    nearest = np.sort(cosines.argpartition(-links)[:, -links:])
    weights = np.exp(np.take_along_axis(cosines, nearest, 1) / np.float32(LINK_TEMPERATURE))
    return nearest, weights / weights.sum(1, keepdims=True)


def _one_hot(labels: Labels, count: int | None = None) -> Float32[np.ndarray, "n groups"]:
    return np.eye(count or labels.max() + 1, dtype=np.float32)[labels]


def mean_direction(vectors: Vectors) -> Float32[np.ndarray, " dim"]:
    """Return the mean of the vectors at length 1, shrunk a little so that a single one keeps a direction from it."""
    return unit(vectors).sum(0, dtype=np.float32) / np.float32(len(vectors) + 1)


def centred(vectors: Vectors, mean: Float32[np.ndarray, " dim"]) -> Vectors:
    """Return the vectors' directions from the mean, as the points that a graph is made of."""
    return on_grid(unit(unit(np.asarray(vectors, np.float32)) - mean))

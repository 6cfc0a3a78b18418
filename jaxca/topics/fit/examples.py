"""The network's training examples. Their inputs have no weights to learn, so they are computed once."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Int32

from jaxca.models.next_query import NetworkInputs
from jaxca.runtime.progress import Progress
from jaxca.topics.queries import RowNumbers
from jaxca.topics.timeline import Timeline

EXAMPLE_BYTES = 1 << 29
"""The most that a run keeps of them."""

Labelled = tuple[NetworkInputs, Int32[np.ndarray, "*batch"], Int32[np.ndarray, "*batch"]]
"""Inputs, with the topic and the time bucket that came next."""


@dataclass(frozen=True)
class Examples:
    """The inputs of some targets, from which batches are drawn."""

    timeline: Timeline
    targets: RowNumbers
    """Ascending."""
    inputs: NetworkInputs
    """In bfloat16."""

    @classmethod
    def of(cls, timeline: Timeline, targets: RowNumbers, progress: Progress) -> "Examples":
        """Compute the inputs of these targets."""
        targets = np.unique(targets)
        start = 0
        inputs = NetworkInputs(*(np.empty((len(targets), *x.shape[1:]), x.dtype) for x in _one(timeline)))
        with progress.stage("histories", len(targets), "queries") as stage:
            for batch in timeline.before(targets):
                for whole, part in zip(inputs, batch, strict=True):
                    whole[start : start + len(part)] = part
                start += len(batch.present)
                stage.advance(len(batch.present))
        return cls(timeline, targets, inputs)

    def take(self, targets: RowNumbers) -> Labelled:
        """Return the examples of some of the targets, which may come in an array of any shape."""
        places = self.targets.searchsorted(targets)
        queries = self.timeline.queries
        labels = queries.topic[targets].astype(np.int32), queries.bucket(targets, self.timeline.config.buckets)
        return NetworkInputs(*(part.take(places, 0) for part in self.inputs)), *labels


def most_examples(timeline: Timeline) -> int:
    """Return how many examples fit into `EXAMPLE_BYTES`."""
    return EXAMPLE_BYTES // sum(part.nbytes for part in _one(timeline))


def _one(timeline: Timeline) -> NetworkInputs:
    """Return the first target's inputs, as they are kept."""
    present, *numbers = next(timeline.before(timeline.by_user.targets[:1]))
    return NetworkInputs(present, *(part.astype(jnp.bfloat16) for part in numbers))

"""Word vectors for topics from a pretrained encoder, which then need not run again.

The teacher reads the words and some queries once. Each word's row starts from its own vector, and the rows then learn
to add up to the teacher's vector of each query.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus
from jaxca.data.vectors import unit
from jaxca.embed.fit import distillation
from jaxca.embed.fit.bag_training import Members, Schedule, batches_of, train_on_bags
from jaxca.embed.teacher import TEXTS_PER_CALL, Teacher, Vectors
from jaxca.runtime.random import random
from jaxca.train.run import Run

EPOCHS = 4


class TaughtLog(NamedTuple):
    """A teacher, and the texts that it reads, since a model keeps only their words."""

    teacher: Teacher
    text_of: Callable[[int], str]
    """Gives a row of the log as it was typed."""


def taught_vectors(
    run: Run, teacher: Teacher, terms: list[str], documents: Corpus, texts: list[str], size: int, seed: int
) -> Float32[np.ndarray, "terms size"]:
    """Return a row for each term. `documents` are the `texts` as numbers of terms, and none is empty.

    The rows lie in the `size` directions along which the teacher's vectors of the texts vary most.
    """
    vectors = _read(run, teacher, [*terms, *texts])
    # Lone words share a direction that whole queries lack, so each kind is centred by itself.
    word_vectors, text_vectors = (part - part.mean(axis=0) for part in np.split(vectors, [len(terms)]))
    directions = np.linalg.eigh(text_vectors.T @ text_vectors).eigenvectors[:, -size:]
    targets = unit(text_vectors @ directions)

    def targets_of(members: Members) -> Vectors:
        return targets[members] * (members >= 0)[:, None]

    orders = (random(seed, 7, epoch).permutation(len(texts)) for epoch in range(EPOCHS))
    epochs = [batches_of(order, distillation.BATCH) for order in orders]
    schedule = Schedule(epochs, targets_of, distillation.cosine_loss, distillation.RATE, distillation.DAMPING)
    return train_on_bags(run, "distillation", unit(word_vectors @ directions), Bags.counting(documents)[0], schedule)


def _read(run: Run, teacher: Teacher, texts: list[str]) -> Vectors:
    """Have the teacher read texts as queries, and report its progress."""
    step = 4 * TEXTS_PER_CALL
    parts = []
    with run.progress.stage("teacher", len(texts), "texts", lambda: teacher.device) as stage:
        for start in range(0, len(texts), step):
            parts.append(teacher.queries(texts[start : start + step]))
            stage.advance(len(parts[-1]))
    return np.concatenate(parts)

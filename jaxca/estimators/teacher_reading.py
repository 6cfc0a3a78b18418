"""The teacher's reading of token shards, which `fit`, `add` and `retrain` share. It resumes, and divides."""

from collections.abc import Callable, Iterator

import numpy as np

from jaxca.data.corpus import split
from jaxca.data.read.documents import Documents, Text, as_string
from jaxca.data.text.vocabulary import Encoded
from jaxca.data.vectors import Rounded
from jaxca.embed.encoder import Encoder
from jaxca.embed.pooling import Pooled
from jaxca.embed.teacher import Teacher, Vectors, blended
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.shards.tokenised import TokenShard
from jaxca.shards.workspace import Workspace, key
from jaxca.storage.files import ArrayFile

STEPS_PER_SHARD = 16
LEAST_STEP_WORDS = 1 << 15
"""A CPU takes minutes over a shard, so a shard is read in steps, each of which is kept and shown."""
QUERIES_PER_STEP = 8192


class TeacherReading:
    """The teacher's vectors of some shards' documents."""

    def __init__(self, work: Workspace, teacher: Teacher, shards: list[TokenShard], progress: Progress) -> None:
        steps = [
            (number, rows)
            for number, shard in enumerate(shards)
            for rows in split(shard.corpus.offsets, max(shard.size // STEPS_PER_SHARD + 1, LEAST_STEP_WORDS))
        ]

        def texts(step: tuple[int, slice]) -> list[str]:
            number, rows = step
            return shards[number].texts(range(rows.start, rows.stop))

        with progress.stage("teacher", sum(map(len, shards)), "texts", lambda: teacher.device) as stage:
            files = work.map(
                "teacher",
                lambda _, step: _stored(teacher.documents(texts(step))),
                steps,
                name_of=lambda step: key(texts(step)),
                on_finished=lambda _, file: stage.advance(len(file.arrays["scales"])),
                threads=False,
            )
        self._files: list[list[ArrayFile]] = [[] for _ in shards]
        for (number, _), file in zip(steps, files, strict=True):
            self._files[number].append(file)

    def vectors(self, shard_number: int) -> Vectors:
        """Return the unit vectors of a shard's documents."""
        return _joined(self._files[shard_number])

    def embed(
        self, shard_number: int, encoder: Encoder, encoded: Encoded, storage: str, devices: Devices
    ) -> Iterator[Pooled]:
        """Yield the vectors to store for a shard, in blocks."""
        assert encoder.teacher is not None
        vectors = self.vectors(shard_number)
        for rows in encoded.blocks():
            pooled = encoder.embed(encoded[rows], "float32", devices)
            block = blended(encoder.teacher.centred(vectors[rows]), pooled.codes)
            has_words = pooled.totals > 0
            yield Pooled(*Rounded.of(block * has_words[:, None], storage), pooled.totals)


def embed_with_teacher(
    encoder: Encoder, read: Callable[[list[str]], Vectors], texts: list[Text], devices: Devices
) -> Vectors:
    """Return vectors of the stored kind for a few texts, which the teacher reads with the function `read`."""
    assert encoder.teacher is not None
    vectors = encoder.teacher.centred(read([as_string(text) for text in texts]))
    if not texts:
        return vectors
    blocks = encoder.embed_all(encoder.read([Documents(texts)]), "float32", devices)
    pooled = Pooled(*map(np.concatenate, zip(*blocks, strict=True)))
    return blended(vectors, pooled.codes) * (pooled.totals > 0)[:, None]


def read_queries(work: Workspace, teacher: Teacher, progress: Progress, name: str, texts: list[str]) -> Vectors:
    """Have the teacher read short texts as queries, in a stage of this name."""
    steps = [texts[start : start + QUERIES_PER_STEP] for start in range(0, len(texts), QUERIES_PER_STEP)]
    with progress.stage(name, len(texts), "texts", lambda: teacher.device) as stage:
        files = work.map(
            "queries",
            lambda _, step: _stored(teacher.queries(step)),
            steps,
            name_of=key,
            on_finished=lambda _, file: stage.advance(len(file.arrays["scales"])),
            threads=False,
        )
    return _joined(files)


def _stored(vectors: Vectors) -> ArrayFile:
    return ArrayFile(Rounded.of(vectors, "int16")._asdict())


def _joined(files: list[ArrayFile]) -> Vectors:
    return np.concatenate([Rounded(**file.arrays).floats() for file in files])

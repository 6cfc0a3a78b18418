"""`fit` with a teacher: it reads the corpus, the table learns to stand in for it, and its vectors are stored."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from jaxca.config.documents import DocumentSettings, ModelSettings, WordSettings
from jaxca.embed.encoder import Encoder
from jaxca.embed.fit import distillation
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.pooling import Pooled
from jaxca.embed.teacher import Teacher
from jaxca.errors import JaxcaError, log
from jaxca.estimators import parts
from jaxca.estimators.teacher_reading import TeacherReading, read_queries
from jaxca.runtime import processes
from jaxca.runtime.random import random
from jaxca.shards.tokenised import TokenShard
from jaxca.shards.workspace import key
from jaxca.train.run import Run

SAMPLED_SHARDS = 16
SAMPLED_WORDS = 3_000_000
"""The table learns from documents with about this many words in all. More hardly improves it."""
USED_SETTINGS = {
    *WordSettings.defaults(),
    *ModelSettings.defaults(),
    *("vector_size", "seed", "objective", "epochs", "saturation", "weights", "prior", "temperature"),
}


def settings_with(teacher: Teacher, settings: DocumentSettings) -> DocumentSettings:
    """Return the settings as a teacher decides them, and refuse those that contradict it."""
    size = teacher.probes.shape[1]
    if settings.training.objective != "passages" or settings.start.init_vectors is not None:
        raise JaxcaError(
            "a teacher takes the place of the objective and of init_vectors. Leave out those, and the settings of "
            "w-DBOW, or the teacher."
        )
    defaults = DocumentSettings.defaults()
    given_size = settings.start.vector_size
    if given_size not in (size, defaults["vector_size"]):
        raise JaxcaError(f"the teacher's vectors have {size} dimensions, not {given_size}. Leave vector_size unset.")
    used = {name: value for name, value in settings.given.items() if name in USED_SETTINGS}
    idle = [name for name, value in settings.given.items() if name not in used and value != defaults[name]]
    if idle:
        log.warning(f"With a teacher, these settings have no effect: {', '.join(idle)}.")
    return DocumentSettings.of(distillation.DEFAULTS | used | {"vector_size": size})


def teach(
    run: Run,
    settings: DocumentSettings,
    teacher: Teacher,
    shards: list[TokenShard],
    labelled: parts.Labelled,
    data: TrainingSet,
    cache: Path | None,
) -> tuple[Encoder, parts.Embedded]:
    """Return the taught encoder and the corpus's parts."""
    # The first process names the teacher, because devices may round differently.
    teacher_key = key(processes.gathered(teacher.probes.astype(np.float16))[0], teacher.token_limit)
    # The corpus's fingerprint leaves out case and punctuation, which a teacher reads.
    contents = [shard.array("texts", name) for shard in shards for name in ("content", "offsets")]
    with run.resumable(lambda: [teacher_key, settings.given | {"device": None}, *contents]) as run:
        work = run.workspace(f"teacher-{teacher_key}", cache)
        reading = TeacherReading(work, teacher, shards, run.progress)
        documents = _sample(shards, reading, settings.start.seed)
        read = partial(read_queries, work, teacher, run.progress)
        encoder = distillation.distil(run, settings, data, teacher, documents, read)

        def embed(number: int, shard: TokenShard) -> Iterator[Pooled]:
            encoded = shard.encoded(encoder.vocabulary, encoder.reader)
            return reading.embed(number, encoder, encoded, settings.model.storage, run.devices)

        with run.reporting("embedding", data.tokens) as stage:
            return encoder, parts.embed_and_index(run.workspace("parts"), encoder, shards, labelled, embed, stage)


def _sample(shards: list[TokenShard], reading: TeacherReading, seed: int) -> distillation.Examples:
    """Draw the documents that the table learns from, out of shards from all over the corpus."""
    with_words = [number for number, shard in enumerate(shards) if shard.size]
    numbers = with_words[:: -(-len(with_words) // SAMPLED_SHARDS)]
    share = SAMPLED_WORDS / sum(shards[number].size for number in numbers)
    texts = []
    vectors = []
    for number in numbers:
        candidates = random(seed, 32, number).permutation(np.flatnonzero(shards[number].corpus.lengths))
        rows = np.sort(candidates[: int(share * len(candidates)) + 1])
        texts += shards[number].texts(rows.tolist())
        vectors.append(reading.vectors(number)[rows])
    return distillation.Examples(texts, np.concatenate(vectors))

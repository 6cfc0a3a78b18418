"""One round of training: from the start and the weights to a finished word table, by any objective."""

from typing import Any

import numpy as np

from jaxca.config.documents import DocumentSettings
from jaxca.data.bags import Bags
from jaxca.data.corpus import padded
from jaxca.data.vectors import Rounded
from jaxca.embed.fit import levelling
from jaxca.embed.fit.dbow import Tables, dbow_task, noise_for
from jaxca.embed.fit.passages import passage_task
from jaxca.embed.fit.start import LEAST_COMPILED, Start
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.fit.weights import CorpusWeights
from jaxca.errors import JaxcaError
from jaxca.runtime.devices import compiled
from jaxca.runtime.mesh import fetch
from jaxca.runtime.random import random
from jaxca.train import loop
from jaxca.train.run import Run
from jaxca.train.skipgram import train_skipgram
from jaxca.train.sparse import Table

_LEVELLED_ROWS = 4096


def train_table(
    run: Run, name: str, settings: DocumentSettings, start: Start, weights: CorpusWeights
) -> dict[str, Any]:
    """Return the arrays of a `WordTable`, and for w-DBOW the solver's negatives. Unseen words take no part."""
    data, dbow, seed = weights.data, settings.dbow, settings.start.seed
    rows, first = len(data.vocabulary), start.vectors
    if settings.training.objective == "passages":
        psi = np.concatenate([weights.at(number, slice(None)) for number in range(len(data.shards))])
        task = passage_task(run, name, settings, data, psi.__getitem__)
        trained = loop.train(run, task, Table.of(first, settings.passages.passage_damping)).vectors
        return {"rows": _finished(settings, data, first, trained)._asdict()}
    first = first * np.float32(dbow.start_norm)
    if settings.training.objective == "skipgram":
        options: Any = {"window": dbow.window, "sample": dbow.word_sample, "rate": dbow.word_rate}
        trained, _ = train_skipgram(
            run, data.encoded, first[:rows], first[:rows] * 0, seed=seed, epochs=settings.training.epochs, **options
        )
        return {"rows": _rounded(settings, trained)._asdict()}
    bags = Bags.join(weights.bags(n, rows) for n, shard in enumerate(data.shards) for rows in shard.encoded.blocks())
    noise, documents = noise_for(dbow, data, bags), np.zeros((len(bags), first.shape[1]), np.float32)
    tables = Tables(Table.of(documents), Table.of(first, dbow.damping), Table.of(first) if dbow.dbow_words else None)
    # The documents' rows, which are most of the memory, have then done their job.
    contexts, joint = loop.train(run, dbow_task(run, name, settings, data, bags, noise), tables)[1:]
    table, words = _finished(settings, data, first, contexts.vectors), joint and fetch(joint.vectors, rows)
    arrays = {"rows": table._asdict(), "negatives": table.take(noise.draw(random(seed, 3), dbow.stored_negatives))}
    return arrays if words is None else arrays | {"skipgram_rows": _rounded(settings, words)._asdict()}


def _finished(settings: DocumentSettings, data: TrainingSet, start: np.ndarray, trained: Any) -> Rounded:
    """Level the main directions of training, and round the table as it will be stored."""
    rows, common = len(data.vocabulary), data.commonest[: levelling.WORDS]
    start, trained, dtype = start[:rows], fetch(trained, rows), settings.model.storage
    moves = trained[common] - start[common]
    if not np.isfinite(np.einsum("rd,rd", moves, moves)):
        raise JaxcaError("training diverged: some word vectors are not finite. Nothing was saved. Lower the rates.")
    by = levelling.Levelling.fit(moves, data.original_frequencies[common], settings.training.levelled)
    if rows < LEAST_COMPILED:
        return levelling.levelled(start, trained, by, dtype)
    table, level = (
        Rounded(np.empty(start.shape, dtype), np.empty(rows, np.float32)),
        compiled(levelling.levelled, "dtype"),
    )
    for first in range(0, rows, _LEVELLED_ROWS):
        part = level(
            *(padded(x[first : first + _LEVELLED_ROWS], _LEVELLED_ROWS) for x in (start, trained)), by, dtype=dtype
        )
        for whole, values in zip(table, part, strict=True):
            whole[first : first + _LEVELLED_ROWS] = np.asarray(values)[: rows - first]
    return table


def _rounded(settings: DocumentSettings, vectors: np.ndarray) -> Rounded:
    return Rounded.of(vectors, settings.model.storage)

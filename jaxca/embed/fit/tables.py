"""From the start and the weights to a finished word table, by any objective. Each process finishes its own rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxca.config.documents import DocumentSettings
from jaxca.data.spool import release
from jaxca.data.vectors import Rounded
from jaxca.embed.fit.dbow import corpus_noise, dbow_objective
from jaxca.embed.fit.passages import passage_objective
from jaxca.embed.fit.start import Start
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.embed.fit.weights import CorpusWeights
from jaxca.runtime.exchange import all_gather
from jaxca.runtime.processes import summed_over_processes
from jaxca.runtime.random import random
from jaxca.train import lanes
from jaxca.train.merging import SharedTable, in_blocks
from jaxca.train.plans import Plan, rounds_for
from jaxca.train.run import Run
from jaxca.train.skipgram import WARM_UP_LANES, skipgram_objective
from jaxca.train.whitening import Whitening

WHITENED_WORDS = 1 << 14
"""The main directions of training are those of the commonest words. The others have hardly moved."""


def train_table(
    run: Run, name: str, settings: DocumentSettings, start: Start, weights: CorpusWeights
) -> dict[str, Any]:
    """Return the arrays of a `WordTable`, and for w-DBOW the solver's negatives. Unseen words take no part."""
    by_objective = {"passages": _by_passages, "dbow": _by_dbow, "skipgram": _by_skipgram}
    return by_objective[settings.training.objective](run, name, settings, start, weights)


def _by_passages(
    run: Run, name: str, settings: DocumentSettings, start: Start, weights: CorpusWeights
) -> dict[str, Any]:
    words = SharedTable(len(weights.data.vocabulary), start.vectors, settings.passages.passage_damping)
    lanes.train(run, passage_objective(run, name, settings, weights), {"words": words})
    return {"rows": _whitened(settings, weights.data, words, start, 1.0)._asdict()}


def _by_dbow(run: Run, name: str, settings: DocumentSettings, start: Start, weights: CorpusWeights) -> dict[str, Any]:
    own, rows = settings.dbow, len(weights.data.vocabulary)
    tables = {"contexts": SharedTable(rows, start.vectors, own.damping, own.start_norm)}
    if own.dbow_words:
        tables["words"] = SharedTable(rows, start.vectors, scale=own.start_norm)
    lanes.train(run, dbow_objective(run, name, settings, weights), tables)

    table = _whitened(settings, weights.data, tables.pop("contexts"), start, own.start_norm)
    negatives = corpus_noise(own, weights).draw(random(settings.start.seed, 3), own.stored_negatives)
    arrays = {"rows": table._asdict(), "negatives": table.take(negatives)}
    if own.dbow_words:
        arrays["skipgram_rows"] = _as_trained(settings, tables["words"])._asdict()
    return arrays


def _by_skipgram(
    run: Run, name: str, settings: DocumentSettings, start: Start, weights: CorpusWeights
) -> dict[str, Any]:
    own, training, rows = settings.dbow, settings.training, len(weights.data.vocabulary)
    shards = [shard.encoded for shard in weights.data.shards]
    tokens = sum(len(shard.tokens) for shard in shards)
    rounds = rounds_for(tokens, training.lanes, training.resident_tokens, WARM_UP_LANES)
    plan = Plan.of(shards, rows, settings.start.seed, rounds)
    objective = skipgram_objective(
        "skip-gram",
        shards,
        plan,
        rows,
        epochs=training.epochs,
        window=own.window,
        sample=own.word_sample,
        rate=own.word_rate,
    )
    words = SharedTable(rows, start.vectors, scale=own.start_norm)
    lanes.train(run, objective, {"words": words, "contexts": SharedTable(rows, start.vectors, scale=0)})
    return {"rows": _as_trained(settings, words)._asdict()}


def _whitened(settings: DocumentSettings, data: TrainingSet, table: SharedTable, start: Start, scale: float) -> Rounded:
    """Return the table as it will be stored, with its moves away from `scale` times the start partly whitened.

    That keeps a corpus's few broad topics from drowning the finer differences between its words.
    """
    trained, common = table.vectors[table.own], data.commonest[:WHITENED_WORDS]
    shares = data.original_frequencies[common] / data.original_frequencies[common].sum()
    is_own = (common >= table.own.start) & (common < table.own.stop)
    own = common[is_own] - table.own.start
    moves, shares = trained[own] - scale * start.vectors[own], shares[is_own].astype(np.float32)
    with np.errstate(all="ignore"):  # `Whitening.fit` reports moves that are not finite
        mean = summed_over_processes(shares @ moves)
        whitening = Whitening.fit(moves - mean, shares, settings.training.levelled)

    def whitened(block: slice) -> Float32[np.ndarray, "block dim"]:
        return trained[block] - whitening.excess(trained[block] - scale * start.vectors[block] - mean)

    rounded = _rounded(settings, table, whitened)
    release(start.vectors)
    return rounded


def _as_trained(settings: DocumentSettings, table: SharedTable) -> Rounded:
    return _rounded(settings, table, table.vectors[table.own].__getitem__)


def _rounded(
    settings: DocumentSettings, table: SharedTable, vectors_of: Callable[[slice], Float32[np.ndarray, "block dim"]]
) -> Rounded:
    """Round each block of this process's rows for storage, and return the rows of all processes."""
    shape, dtype = table.vectors[table.own].shape, settings.model.storage
    codes, scales = np.empty(shape, dtype), np.empty(shape[0], np.float32)

    def round_block(block: slice) -> None:
        codes[block], scales[block] = Rounded.of(vectors_of(block), dtype)

    in_blocks(round_block, len(codes))
    return Rounded(all_gather(codes), all_gather(scales))

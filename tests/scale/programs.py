"""The hot programs at small sizes."""

import re

import jax
import numpy as np

from jaxca.embed.fit import dbow, passages, regressor
from jaxca.embed.fit.examples import Spans, Text
from jaxca.models.cnn import CNN
from jaxca.models.gru import GRU
from jaxca.models.regressor import Texts
from jaxca.train.skipgram import SkipGramStep, Stream, rates_of
from jaxca.train.sparse import Table

DOCUMENTS, WORDS, SIZE = 40_008, 20_024, 24


def ids(limit, *shape):
    return np.random.default_rng(0).integers(limit, size=shape, dtype=np.int32)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def table_step(name):
    """The arguments of `loop.run_steps` for two steps. `joint` is w-DBOW with skip-gram."""
    numbers = {"rate": 1, "temperature": 0.2, "document_rate": 1, "context_rate": 1, "negative": 5, "bias": -2}
    fixed = jax.tree.map(np.float32, numbers)
    fixed |= {"text": Text(ids(WORDS, 8000), abs(normal(8000))), "skipgram": rates_of(1, 1, 5, -2)}
    spans = Spans(ids(7000, 2, 32), ids(16, 2, 32), ids(DOCUMENTS, 2, 32))
    documents, words = (Table.of(normal(rows, SIZE), 1) for rows in (DOCUMENTS, WORDS))
    if name == "passages":
        batches = passages.draw_batches(spans, np.zeros((2, 2, 32), np.float32), 128, 9)
        return passages.PassageStep(2, 128, 32), {"words": words}, batches, 2, fixed
    stream = Stream(ids(WORDS, 2, 64), np.ones((2, 64), np.int32), ids(WORDS, 2, 8))
    if name == "skipgram":
        return SkipGramStep(2), {"words": words, "contexts": words}, stream, 2, fixed
    tables = {"documents": documents, "contexts": words, "words": words}
    return dbow.DbowStep(16, 16, SkipGramStep(2)), tables, dbow.Batch(spans, stream.negatives, stream), 2, fixed


def regression_step(name, dtype="float32"):
    network = CNN(SIZE, np.dtype(dtype), (2, 3), 8) if name == "cnn" else GRU(SIZE, np.dtype(dtype), 16)
    step, texts = regressor.RegressionStep(network), Texts(normal(2, 32, SIZE), ids(32, 2, 64), 1 + ids(8, 2, 8), 8)
    batch = regressor.Batch(texts, normal(2, 8, SIZE), np.arange(2, dtype=np.uint32))
    return step, jax.tree.map(np.array, jax.jit(step.initial_state)(0)), batch, {"rate": np.float32(1e-3)}


def assert_lowers_for_accelerators(function, *arguments, **keywords):
    exported = jax.export.export(function, platforms=["cuda", "tpu"])(*arguments, **keywords)
    assert "callback" not in exported.mlir_module()


def assert_copies_no_table(compiled):
    """Only a scatter, which works in place, may produce a table."""
    producers = set(re.findall(rf"= f32\[(?:{DOCUMENTS}|{WORDS}),\S* ([\w-]+)\(", compiled.as_text()))
    assert "scatter" in producers, producers
    assert producers <= {"parameter", "get-tuple-element", "scatter", "fusion", "bitcast"}, producers
    assert compiled.memory_analysis().alias_size_in_bytes >= 4 * WORDS * SIZE

"""The hot programs at small sizes, and a script that checks them on a mesh of four devices."""

import re

import jax
import numpy as np

from jaxca.embed import dbow, regression
from jaxca.models.cnn import CNN
from jaxca.models.gru import GRU
from jaxca.models.regressor import Texts
from jaxca.train import loop, mesh
from jaxca.train.skipgram import SkipGramStep, Stream
from jaxca.train.sparse import Kernel, Table

DOCUMENTS, WORDS, SIZE = 40_004, 20_012, 24
rng = np.random.default_rng(0)


def ids(limit, *shape):
    return rng.integers(limit, size=shape, dtype=np.int32)


def table_step():
    """w-DBOW jointly with skip-gram: the step, its parameters, and two batches."""
    kernel = Kernel(1.0, 1.0, 5.0, -2.0)
    tables = (Table.of(rng.standard_normal((rows, SIZE), np.float32)) for rows in (DOCUMENTS, WORDS, WORDS))
    batch = dbow.Batch(ids(DOCUMENTS, 2, 16), ids(WORDS, 2, 16, 8), rng.random((2, 16, 8), np.float32), ids(99, 2, 8))
    stream = Stream(ids(WORDS, 2, 64), np.ones((2, 64), np.int32), ids(WORDS, 2, 8))
    return dbow.DbowStep(kernel, SkipGramStep(kernel, 2)), dbow.Tables(*tables), (batch, stream)


def regression_step(name, dtype="float32"):
    network = CNN(SIZE, np.dtype(dtype), (2, 3), 8) if name == "cnn" else GRU(SIZE, np.dtype(dtype), 16)
    step = regression.RegressionStep(network, 1e-3)
    texts = Texts(rng.standard_normal((2, 32, SIZE), np.float32), ids(32, 2, 64), 1 + ids(8, 2, 8), 8)
    batch = regression.Batch(texts, rng.standard_normal((2, 8, SIZE), np.float32), np.arange(2, dtype=np.uint32))
    return step, jax.tree.map(np.array, jax.jit(step.initial_state)(0)), batch


def assert_lowers_for_accelerators(function, *arguments, **keywords):
    exported = jax.export.export(function, platforms=["cuda", "tpu"])(*arguments, **keywords)
    assert "callback" not in exported.mlir_module()


def assert_moves_no_table(compiled, devices):
    """Only a scatter, which works in place, may produce a table's shard, and no shape is that of a whole table."""
    text, shards = compiled.as_text(), "|".join(str(rows // devices) for rows in (DOCUMENTS, WORDS))
    producers = set(re.findall(rf"= f32\[(?:{shards})[],]\S* ([\w-]+)\(", text))
    assert "scatter" in producers and producers <= {"parameter", "get-tuple-element", "scatter", "fusion", "bitcast"}
    assert devices == 1 or not re.search(rf"\[({DOCUMENTS}|{WORDS})[],]", text)
    memory, smallest = compiled.memory_analysis(), 4 * WORDS * SIZE // devices
    assert memory.alias_size_in_bytes >= 4 * (DOCUMENTS + 2 * WORDS) * SIZE // devices
    assert memory.temp_size_in_bytes < smallest / 2


def check_on_a_mesh():
    jax.config.update("jax_num_cpu_devices", 4)
    grid = mesh.current()
    for name in ("tables", "cnn", "gru"):
        step, params, batches = table_step() if name == "tables" else regression_step(name)
        alone = loop.run_steps(step, jax.tree.map(np.array, params), batches, 2, None)
        arguments = step, loop.place(grid, params), mesh.place_batches(grid, batches, name != "tables"), 2, None
        with mesh.entered(grid):
            assert_lowers_for_accelerators(loop.run_steps, *arguments)
            compiled = loop.run_steps.lower(*arguments).compile()
            together = compiled(*arguments[1:])
        assert "all-reduce" in compiled.as_text()
        if name == "tables":
            assert_moves_no_table(compiled, grid.size)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), alone, together)


if __name__ == "__main__":
    check_on_a_mesh()

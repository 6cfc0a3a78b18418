"""The hot programs at small sizes, and a script that checks them on a mesh of eight devices."""

import re

import jax
import numpy as np
from jax.sharding import Mesh

from jaxca.embed.fit import dbow, regressor
from jaxca.embed.fit.pages import Draw, Page
from jaxca.embed.fit.passages import PassageStep
from jaxca.models.cnn import CNN
from jaxca.models.gru import GRU
from jaxca.models.regressor import Texts
from jaxca.runtime import mesh as meshes
from jaxca.runtime.devices import AXIS
from jaxca.train import loop
from jaxca.train.skipgram import SkipGramStep, Stream, rates_of
from jaxca.train.sparse import Table

DOCUMENTS, WORDS, SIZE = 40_008, 20_024, 24


def ids(limit, *shape):
    return np.random.default_rng(0).integers(limit, size=shape, dtype=np.int32)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def on(count):
    return Mesh(np.array(jax.devices()[:count]), (AXIS,))


def table_step(name, mesh, slots=512, size=SIZE, pieces=2):
    """The step, its parameters, two batches and its fixed arrays. `joint` is w-DBOW with skip-gram."""
    length = 26 if name == "passages" else 16
    examples = np.arange(5000, dtype=np.int32) * length, np.full(5000, length, np.int32), ids(DOCUMENTS, 5000)
    page = Page(ids(WORDS, 5000 * length), abs(normal(5000 * length)), *examples, np.int32(5000))
    numbers = {"rate": 1, "temperature": 0.2, "full_length": 9, "document_rate": 1, "context_rate": 1, "negative": 5}
    fixed = jax.tree.map(np.float32, numbers | {"bias": -2}) | {"page": page, "rows": np.int32(WORDS)}
    fixed |= {"noise": ids(WORDS, 999), "skipgram": rates_of(1, 1, 5, -2)}
    draws = Draw(np.arange(2, dtype=np.int32), np.ones(2, np.uint32), np.arange(2, dtype=np.uint32))
    documents, words = (Table.of(normal(rows, size) / size**0.5, 1) for rows in (DOCUMENTS, WORDS))
    if name == "passages":
        rivals = min(slots // 32 - 1, 512)
        return PassageStep(mesh, slots // 32 // rivals, rivals, slots // 4, pieces), words, draws, fixed
    joint = name == "joint"
    step = dbow.DbowStep(mesh, slots // 16 - 1, 16, slots // 32, pieces, SkipGramStep(mesh, 2) if joint else None)
    stream = Stream(ids(WORDS, 2, 64), np.ones((2, 64), np.int32), ids(WORDS, 2, 8)) if joint else None
    return step, dbow.Tables(documents, words, words if joint else None), (draws, stream), fixed


def regression_step(name, dtype="float32"):
    network = CNN(SIZE, np.dtype(dtype), (2, 3), 8) if name == "cnn" else GRU(SIZE, np.dtype(dtype), 16)
    step, texts = regressor.RegressionStep(network), Texts(normal(2, 32, SIZE), ids(32, 2, 64), 1 + ids(8, 2, 8), 8)
    batch = regressor.Batch(texts, normal(2, 8, SIZE), np.arange(2, dtype=np.uint32))
    return step, jax.tree.map(np.array, jax.jit(step.initial_state)(0)), batch, {"rate": np.float32(1e-3)}


def placed(mesh, step, params, batches, fixed):
    """The arguments of `loop.run_steps`."""
    batches = meshes.place_batches(mesh, batches, isinstance(step, regressor.RegressionStep))
    return step, loop.place(mesh, params), batches, meshes.place(mesh, np.int32(2)), meshes.place(mesh, fixed)


def assert_lowers_for_accelerators(function, *arguments, **keywords):
    exported = jax.export.export(function, platforms=["cuda", "tpu"])(*arguments, **keywords)
    assert "callback" not in exported.mlir_module()


def assert_moves_no_table(compiled, devices):
    """Only a scatter, which works in place, may produce a table's shard, and no shape is that of a whole table."""
    text, shards = compiled.as_text(), "|".join(str(rows // devices) for rows in (DOCUMENTS, WORDS))
    producers = set(re.findall(rf"= f32\[(?:{shards}),\S* ([\w-]+)\(", text))
    assert "scatter" in producers, producers
    assert producers <= {"parameter", "get-tuple-element", "scatter", "fusion", "bitcast"}, producers
    assert devices == 1 or not re.search(rf"\[({DOCUMENTS}|{WORDS})[],]", text)
    assert compiled.memory_analysis().alias_size_in_bytes >= 4 * WORDS * SIZE // devices


def step_costs(name, devices):
    """Each device's FLOPs and bytes at an accelerator's batch. XLA counts a loop once, so a share is one piece."""
    arguments = placed(on(devices), *table_step(name, on(devices), 65_536, 300, pieces=1))
    costs = loop.run_steps.lower(*arguments).compile().cost_analysis()
    return np.array([costs["flops"], costs["bytes accessed"]])


def check_on_a_mesh():
    jax.config.update("jax_num_cpu_devices", 8)
    for name in ("passages", "joint", "cnn", "gru"):
        tables = name in ("passages", "joint")
        alone, together = (placed(m, *table_step(name, m) if tables else regression_step(name)) for m in (on(1), on(8)))
        assert_lowers_for_accelerators(loop.run_steps, *together)
        compiled = loop.run_steps.lower(*together).compile()
        if tables:
            assert_moves_no_table(compiled, 8)
        results = loop.run_steps(*alone), compiled(*together[1:])
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=2e-4, atol=2e-5), *results)
    for name in ("passages", "dbow"):
        shares = step_costs(name, 8) / step_costs(name, 1)
        print(name, "FLOPs and bytes on each of 8 devices, over 1:", shares)
        assert (shares < 0.3).all()


if __name__ == "__main__":
    check_on_a_mesh()

"""Speed of every stage on the device at hand, on made-up text. Needs no data. Prints a JSON line for each figure.

python scripts/benchmark_accelerator.py

`kernel` lines time one compiled program whose batches are already on the device, and give the share that it reaches
of the bandwidth or FLOP/s measured first. `stage` lines time a whole `fit` after a first one has compiled it, so they
include building batches on the host.
"""

import json
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import typer

import jaxca
from jaxca import progress
from jaxca.config.embed import EmbedConfig
from jaxca.data.sampling import Sampler
from jaxca.embed import dbow, regression, shifts
from jaxca.models.regressor import Substitutes, Texts, substitution_shifts
from jaxca.train import devices, loop, mesh
from jaxca.train.sparse import Kernel, Table

LENGTH, STEPS = 16, 32
rng = np.random.default_rng(0)


def report(**facts: Any) -> None:
    print(json.dumps({name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in facts.items()}), flush=True)


def seconds(call: Callable[[], Any]) -> float:
    """The median of five rounds, after a call that compiles. A round is long enough to hide the cost of a call."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        jax.block_until_ready(result)
        return (time.perf_counter() - start) / calls

    timed(1)
    calls = int(0.1 / timed(1)) + 1
    return float(np.median([timed(calls) for _ in range(5)]))


def zipf(words: int, *shape: int) -> np.ndarray:
    return rng.permutation(Sampler(1 / np.arange(1, words + 1)).draw(rng, int(np.prod(shape)))).reshape(shape)


def peaks(precision: str) -> tuple[float, float]:
    """Bytes a second of a pass that reads and writes an array, and FLOP/s of a square product, on one device."""
    side, add = 1024 if devices.platform() == "cpu" else 8192, jax.jit(lambda x: x + 1, donate_argnums=0)
    state, square = [jnp.zeros(max(1 << 26, 4 * side**2))], jnp.ones((side, side), precision)
    product = jax.jit(lambda x: jnp.dot(x, x, preferred_element_type=jnp.float32))

    def sweep() -> jax.Array:
        state[0] = add(state[0])
        return state[0]

    return 2 * state[0].nbytes / seconds(sweep), 2 * side**3 / seconds(lambda: product(square))


def dbow_kernel(config: Any, documents: int, words: int, bandwidth: float) -> None:
    grid, size, shape = mesh.current(), config.vector_size, (STEPS, config.batch_size // LENGTH, LENGTH)
    contexts = Table.of(rng.standard_normal((words, size), np.float32) / size**0.5, config.damping)
    state = [loop.place(grid, dbow.Tables(Table.of(np.zeros((documents, size), np.float32)), contexts, None))]
    shared = dbow.negatives_for(config, config.batch_size)
    rows, negatives = rng.integers(documents, size=shape[:2]), zipf(words, STEPS, shared)
    batches = mesh.place(grid, (dbow.Batch(rows, zipf(words, *shape), np.ones(shape, np.float32), negatives), None))
    step = dbow.DbowStep(Kernel(config.document_rate, config.context_rate, config.negative, config.bias))

    def call() -> jax.Array:
        with mesh.entered(grid):
            state[0], loss = loop.run_steps(step, state[0], batches, STEPS, None)
        return loss

    rate = STEPS * config.batch_size / seconds(call)
    # The least traffic: each row is read for the loss, then read and written for its update.
    traffic = 3 * 4 * size * (1 + 1 / LENGTH + shared / config.batch_size)
    share = rate * traffic / bandwidth / (grid.size if grid else 1)
    report(kernel="w-DBOW", batch_size=config.batch_size, tokens_per_second=rate, share_of_bandwidth=share)


def shift_kernel(config: Any, flops: float) -> None:
    network, size = regression.network_for(config), config.vector_size
    slots = shifts.SLOTS[network.recurrent] * devices.batch_factor()
    params = jax.jit(regression.RegressionStep(network, 0).initial_state)(0)[0]
    vectors, targets, new = (
        rng.standard_normal((n, size), np.float32) for n in (slots, slots // LENGTH, config.samples)
    )
    texts: Any = (vectors[: slots // 2], zipf(slots // 2, slots), np.full(slots // LENGTH, LENGTH), LENGTH)
    batch = jax.device_put((Texts(*texts), Substitutes(new[None], np.zeros(slots, np.int32)), targets))
    rate = slots * config.samples / seconds(lambda: substitution_shifts(network, params, *batch))
    # Matrix products alone: the head for every substitution, and the taps of the distinct words, here half the slots.
    work = 2 * size * config.kernels * (len(config.widths) + sum(config.widths) / 2 / config.samples)
    report(kernel="CNN shifts", substitutions_per_second=rate, share_of_flops=rate * work / flops)


def whole_fit(documents: int, words: int, **settings: Any) -> None:
    spellings = np.array([np.base_repr(word * 7919, 36).lower() for word in range(words)])
    texts = [" ".join(row[: 6 + i % 16]) for i, row in enumerate(spellings[zipf(words, documents, 21)].tolist())]
    jaxca.Doc2Vec(**settings).fit(texts)

    def listen(stage: progress.Stage) -> None:
        if stage.finished:
            report(stage=stage.name, weights=settings["weights"], seconds=stage.seconds, tokens_per_second=stage.rate)

    start = time.perf_counter()
    with progress.listening(listen):
        jaxca.Doc2Vec(**settings).fit(texts)
    report(stage="all", weights=settings["weights"], documents=documents, seconds=time.perf_counter() - start)


def main(documents: int = 1_000_000, words: int = 100_000, sentences: int = 24_184, vector_size: int = 300) -> None:
    """IDF weights run on `documents` texts, and CNN weights on `sentences`, by default as many as STS has."""
    config = EmbedConfig(weights="cnn", vector_size=vector_size).resolved(
        LENGTH, documents * LENGTH, devices.platform()
    )
    bandwidth, flops = peaks(config.precision)
    report(device=devices.name(), bytes_per_second=bandwidth, flops=flops, precision=config.precision)
    dbow_kernel(config, documents, words, bandwidth)
    shift_kernel(config, flops)
    whole_fit(documents, words, weights="idf", vector_size=vector_size)
    whole_fit(sentences, min(words, 20_000), weights="cnn", vector_size=vector_size)


if __name__ == "__main__":
    typer.run(main)

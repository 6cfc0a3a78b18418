"""How near the compiled programs come to the device's own limits, which are measured in the same run."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, jaxprs_in_params

from jaxca.embed import pooling
from jaxca.embed.context import shifts
from jaxca.embed.fit import dbow, passages, start
from jaxca.models.cnn import CNN
from jaxca.runtime.devices import Devices, compiled
from jaxca.train import loop
from jaxca.train.merging import SharedTable

Kernels = dict[str, dict[str, Any]]


def seconds(call: Callable[[], Any]) -> float:
    """The best of five rounds, after a call that compiles. A round is long enough to hide the cost of a call."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        jax.block_until_ready(result)
        return (time.perf_counter() - start) / calls

    timed(1)
    calls = int(0.1 / timed(1)) + 1
    return min(timed(calls) for _ in range(5))


def peaks() -> dict[str, float]:
    """For one device: bytes a second of a pass that reads and writes an array, and FLOP/s of square products."""
    side, add = 1024 if Devices().platform == "cpu" else 8192, jax.jit(lambda x: x + 1, donate_argnums=0)
    state = [jnp.zeros(max(1 << 26, 4 * side**2))]
    product = jax.jit(lambda x: jnp.dot(x, x, preferred_element_type=jnp.float32))

    def sweep() -> jax.Array:
        state[0] = add(state[0])
        return state[0]

    rates = {"bandwidth": 2 * state[0].nbytes / seconds(sweep)}
    for precision in ("bfloat16", "float32"):
        rates[precision] = 2 * side**3 / seconds(partial(product, jnp.ones((side, side), precision)))
    return rates


def product_flops(jaxpr: Jaxpr) -> int:
    """Of the matrix products alone."""
    total = 0
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            total += 2 * equation.outvars[0].aval.size * math.prod(equation.invars[0].aval.shape[i] for i in summed)
        total += equation.params.get("length", 1) * sum(map(product_flops, jaxprs_in_params(equation.params)))
    return total


@contextmanager
def metered() -> Iterator[Kernels]:
    """Time every training call and CNN shift inside the block, apart from those that compile. Fills in on exit."""
    totals: dict[tuple[str, str, str], np.ndarray] = defaultdict(lambda: np.zeros(3))
    flops: dict[Any, int] = {}
    one_at_a_time = threading.Lock()
    run_steps, substitution_shifts = loop.run_steps, shifts.substitution_shifts

    def counted(owner: Any, function: Callable[..., Any], *arguments: Any) -> int:
        key = owner, str(jax.tree.map(np.shape, arguments))
        if key not in flops:
            flops[key] = product_flops(jax.make_jaxpr(function)(*arguments).jaxpr)
        return flops[key]

    def meter(kernel: tuple[str, str, str], work: float, units: float, function: Any, *arguments: Any) -> Any:
        with one_at_a_time:
            arguments = jax.block_until_ready(arguments)
            programs, start = function._cache_size(), time.perf_counter()
            result = jax.block_until_ready(function(*arguments))
            if function._cache_size() == programs:
                totals[kernel] += time.perf_counter() - start, work, units
        return result

    def training(step: Any, params: Any, batches: Any, count: int, fixed: Any) -> Any:
        call, count = (run_steps, step, params, batches, count, fixed), int(count)
        # The least traffic: each row is read for the loss, then read and written for its update.
        if isinstance(step, passages.PassageStep):
            slots = int(passages.View(*np.asarray(batches.views).T).size.sum())
            traffic = 12 * params["words"].vectors.shape[1] * slots
            return meter(("passage step", "bandwidth", "sampled words"), traffic, slots, *call)
        if isinstance(step, dbow.DbowStep):
            chunks, negatives = batches.chunks.starts.shape[1], batches.negatives.shape[1]
            traffic = 12 * params["contexts"].vectors.shape[1] * count * (chunks * (step.width + 1) + negatives)
            return meter(("w-DBOW step", "bandwidth", "slots"), traffic, count * chunks * step.width, *call)
        if not hasattr(step, "network"):
            return run_steps(*call[1:])
        name = type(step.network).__name__.replace("NextQuery", "BiLSTM")
        work = count * counted(step, step, params, jax.tree.map(lambda x: x[0], batches), fixed)
        return meter((f"{name} training", str(getattr(step.network, "dtype", "float32")), "steps"), work, count, *call)

    def shifting(network: Any, *arguments: Any, activity: bool) -> Any:
        if activity or not isinstance(network, CNN):  # the GRU's loops have no fixed length to count
            return substitution_shifts(network, *arguments, activity=activity)
        work = counted(network, partial(substitution_shifts, network), *arguments)
        made = int(arguments[1].lengths.sum()) * arguments[2].vectors.shape[1]
        return meter(
            ("CNN shifts", str(network.dtype), "substitutions"), work, made, substitution_shifts, network, *arguments
        )

    kernels: Kernels = {}
    with (
        mock.patch.dict(loop.PROGRAMS, dict.fromkeys(loop.PROGRAMS, training)),
        mock.patch.object(shifts, "substitution_shifts", shifting),
        mock.patch.object(passages, "LEAST_STEPS", 2),  # so that a small page fills a large corpus's batch
    ):
        yield kernels
    limits = peaks()
    for (name, limit, unit), (spent, work, units) in totals.items():
        kernels[name] = {"rate": units / spent, "unit": unit, "reached": work / spent, "limit": limit}
        kernels[name] |= {"peak": limits[limit], "share": work / spent / limits[limit]}


def covered(spans: list[tuple[float, float]]) -> float:
    """Return the seconds that lie in at least one of these spans of time."""
    total, reached = 0.0, -math.inf
    for first, last in sorted(spans):
        total += max(last - max(first, reached), 0)
        reached = max(reached, last)
    return total


@contextmanager
def compiled_time() -> Iterator[list[tuple[float, float]]]:
    """Note when each call of the document system's compiled programs in the block starts and ends."""
    spans: list[tuple[float, float]] = []

    def timing(program: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = jax.block_until_ready(program(*arguments, **keywords))
            spans.append((start, time.perf_counter()))
            return result

        return call

    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(loop.PROGRAMS, {name: timing(own) for name, own in loop.PROGRAMS.items()}))
        for module, name in ((shifts, "substitution_shifts"), (start, "_spell")):
            stack.enter_context(mock.patch.object(module, name, timing(getattr(module, name))))
        stack.enter_context(mock.patch.object(pooling, "compiled", lambda *what: timing(compiled(*what))))
        yield spans


@contextmanager
def lane_work() -> Iterator[Kernels]:
    """Time the host's work for lanes in the block. Each part runs alone, with all cores. Fills in on exit."""
    totals: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))

    def timing(owner: Any, name: str, part: str, unit: str, units: Callable[..., int]) -> Any:
        function = getattr(owner, name)

        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            totals[part, unit] += time.perf_counter() - start, units(result, *arguments)
            return result

        return mock.patch.object(owner, name, call)

    def in_turn(devices: Devices, work: Callable[..., Any], items: list[Any]) -> Iterator[Any]:
        return (work(devices.local[0], item) for item in items)

    parts: Kernels = {}
    with (
        mock.patch.object(Devices, "side_by_side", in_turn),
        timing(passages.Examples, "join", "reading a page", "words", lambda page, *_: page.spans[:, 2].sum()),
        timing(passages, "draw_batches", "drawing batches", "words", lambda _, spans, *rest: spans.labels.sum()),
        timing(SharedTable, "take", "copying a lane's rows", "rows", lambda _, table, rows, room: len(rows)),
        timing(SharedTable, "add", "adding a lane's update", "rows", lambda _, table, rows, trained: len(rows)),
        timing(SharedTable, "end_round", "merging", "rows", lambda _, table: len(table.used)),
    ):
        yield parts
    for (part, unit), (spent, units) in totals.items():
        parts[part] = {"rate": units / spent, "unit": unit}


def transfer_rates() -> dict[str, float]:
    """Return the bytes a second at which a table goes to a device and comes back."""
    table = np.ones((1 << (14 if Devices().platform == "cpu" else 18), 300), np.float32)
    there = seconds(lambda: jax.device_put(table, may_alias=False).block_until_ready())
    on_device = jax.device_put(table)
    back = seconds(lambda: np.asarray(on_device + 0))
    return {"to_device": table.nbytes / there, "to_host": table.nbytes / back}

"""The one training loop. A model takes part by describing itself as a `Task`."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxca import progress
from jaxca.data.corpus import padded
from jaxca.errors import JaxcaError
from jaxca.train import devices

T = TypeVar("T")

Step = Callable[[Any, Any, Any], tuple[Any, Float[Array, ""], Float[Array, ""]]]
"""`step(params, batch, fixed) -> (params, summed loss, its total weight)`.

Pure and hashable (a function or a frozen dataclass): equal steps with equal shapes share one compiled program."""


class Epoch(NamedTuple):
    """One pass over the data. `take(start, stop)` gives those steps' batches, stacked along a first axis."""

    steps: int
    take: Callable[[int, int], PyTree[np.ndarray]]


@dataclass(frozen=True)
class Task:
    name: str
    step: Step
    epoch: Callable[[int], Epoch]
    """Must depend on the seed and the epoch's number alone, so that any step can be rebuilt."""
    epochs: int
    size: int
    """Units in an epoch, for the progress bar."""
    unit: str = "tokens"
    fixed: PyTree[Any] = None
    """Arrays that the step reads and never changes."""
    steps_per_call: int = 32
    validate: Callable[[Any], float] | None = None
    """A held-out loss. With one, training stops when it no longer falls, and the best parameters are returned."""
    patience: int = 1
    tolerance: float = 0.0
    """The share by which the held-out loss must fall for an epoch to count as progress."""


class State(NamedTuple):
    """Everything that a run needs in order to go on."""

    params: PyTree[Any]
    """Whatever the step updates, its optimiser's state included."""
    best: PyTree[Any]
    epoch: int
    step: int
    losses: Float[np.ndarray, "epochs 3"]
    """Per epoch: the summed loss, its weight, and the held-out loss."""


History = list[dict[str, Any]]


def random(seed: int, *path: int) -> np.random.Generator:
    """An independent stream for each use of a seed, such as `(seed, purpose, epoch)`."""
    return np.random.default_rng([seed, len(path), *path])


def stack(batches: list[PyTree[np.ndarray]]) -> PyTree[np.ndarray]:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)


def ahead(results: Iterable[T], depth: int = 2) -> Iterator[T]:
    """Keep a few asynchronous JAX calls in flight, so that the host prepares one while the device runs another."""
    running: deque[T] = deque()
    for result in results:
        running.append(result)
        if len(running) > depth:
            yield running.popleft()
    yield from running


def train(task: Task, params: PyTree[Any]) -> tuple[PyTree[Any], History]:
    """Run the task from `params`, whose buffers it takes over. Returns the result and a record per epoch."""
    params, fixed = jax.device_put((params, task.fixed))
    best = _copy(params) if task.validate else None
    state = State(params, best, 0, 0, np.zeros((task.epochs, 3)))
    with progress.stage(task.name, task.epochs * task.size, task.unit, devices.name()) as stage:
        while state.epoch < task.epochs and not _converged(task, state):
            state = _run_epoch(task, state, fixed, stage)
    return state.best if task.validate else state.params, [_record(task, state, e) for e in range(state.epoch)]


def _run_epoch(task: Task, state: State, fixed: PyTree[Any], stage: progress.Stage) -> State:
    epoch, losses = task.epoch(state.epoch), state.losses[state.epoch]

    def batches(start: int) -> PyTree[np.ndarray]:
        stop = min(start + task.steps_per_call, epoch.steps)
        return jax.tree.map(partial(padded, rows=task.steps_per_call), epoch.take(start, stop))

    upcoming = batches(state.step) if state.step < epoch.steps else None
    while state.step < epoch.steps:
        count = min(task.steps_per_call, epoch.steps - state.step)
        params, loss = run_steps(task.step, state.params, upcoming, count, fixed)
        state = state._replace(params=params, step=state.step + count)
        if state.step < epoch.steps:
            upcoming = batches(state.step)  # built while the device works
        losses[:2] += np.asarray(loss)
        _require_finite(task, state, losses[0])
        stage.loss = _mean(losses)
        stage.advance(state.epoch * task.size + task.size * state.step // epoch.steps - stage.done)
    if task.validate:
        losses[2] = task.validate(state.params)
        _require_finite(task, state, losses[2])
        if losses[2] <= state.losses[: state.epoch + 1, 2].min():
            state = state._replace(best=_copy(state.params))
    stage.end_epoch(state.epoch + 1, _mean(losses))
    return state._replace(epoch=state.epoch + 1, step=0)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def run_steps(
    step: Step, params: PyTree[Array], batches: PyTree[Array], count: int, fixed: PyTree[Array]
) -> tuple[PyTree[Array], Float[Array, "2"]]:
    """The first `count` batches in one call, updating `params` in place."""

    def body(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        params, loss, weight = step(carry[0], jax.tree.map(lambda x: x[index], batches), fixed)
        return params, carry[1] + jnp.stack([loss, weight])

    return jax.lax.fori_loop(0, count, body, (params, jnp.zeros(2, jnp.float32)))


def _copy(params: PyTree[Array]) -> PyTree[np.ndarray]:
    return jax.tree.map(np.array, params)


def _mean(losses: Float[np.ndarray, "3"]) -> float:
    return float(losses[0] / losses[1]) if losses[1] else 0.0


def _converged(task: Task, state: State) -> bool:
    held_out = state.losses[: state.epoch, 2]
    if not task.validate or len(held_out) <= task.patience:
        return False
    earlier = held_out[: -task.patience].min()
    return bool(held_out[-task.patience :].min() >= earlier - task.tolerance * abs(earlier))


def _record(task: Task, state: State, epoch: int) -> dict[str, Any]:
    record = {"stage": task.name, "epoch": epoch + 1, "loss": _mean(state.losses[epoch])}
    return record | ({"held_out": float(state.losses[epoch, 2])} if task.validate else {})


def _require_finite(task: Task, state: State, loss: float) -> None:
    if not math.isfinite(loss):
        raise JaxcaError(
            f"training diverged in epoch {state.epoch + 1} of '{task.name}': the loss is {loss}. "
            "Nothing was saved. Lower the learning rates."
        )

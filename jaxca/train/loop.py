"""The one training loop. A model takes part by describing itself as a `Task`."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, PyTree

from jaxca import progress
from jaxca.data.corpus import padded
from jaxca.errors import JaxcaError
from jaxca.train import checkpoints, devices, mesh, processes
from jaxca.train.snapshots import Snapshots
from jaxca.train.sparse import Table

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
    """Keep a few asynchronous JAX calls in flight, so that the host prepares one while the device runs another.

    `results` must be lazy. Its calls go to this process's devices in turn.
    """
    running, places = deque[T](), devices.local()
    for result in _in_turn(iter(results), places) if len(places) > 1 else results:
        running.append(result)
        if len(running) > depth * len(places):
            yield running.popleft()
    yield from running


def _in_turn(results: Iterator[T], places: list[Any]) -> Iterator[T]:
    for place in itertools.cycle(places):
        with jax.default_device(place):
            following = list(itertools.islice(results, 1))
        if not following:
            return
        yield following[0]


def train(task: Task, params: PyTree[Any]) -> tuple[PyTree[Any], History]:
    """Run the task from `params`, whose buffers it takes over. Returns the result and a record per epoch.

    On several devices a `Table` comes back sharded and padded: read it with `mesh.fetch`.
    """
    grid = mesh.current()
    params, fixed = place(grid, params), mesh.place(grid, task.fixed)
    state = State(params, _copy(params) if task.validate else None, 0, 0, np.zeros((task.epochs, 3)))
    with checkpoints.stage(task.name, stepping=True) as slot, closing(Snapshots(slot)) as snapshots:
        if position := snapshots.position():
            epoch, step, losses = position
            params, best = snapshots.restore((state.params, state.best))
            state = State(params, best, epoch, step, np.array(losses))
            progress.log.info(f"Resuming '{task.name}' after {epoch} epochs and {step:,} steps")

        def write() -> None:
            snapshots.save((state.params, state.best), [state.epoch, state.step, state.losses.tolist()])

        with progress.stage(task.name, (task.epochs - state.epoch) * task.size, task.unit, devices.name) as stage:
            for state in _states(task, state, fixed, grid, stage):  # noqa: B020
                # A finished loop is kept by the stage around it, which knows what is still needed.
                if slot and slot.outermost and _finished(task, state) and slot.worth_keeping:
                    slot.save(write)
                elif slot:
                    slot.offer(write)
    result = state.best if task.validate else mesh.local(state.params)
    return result, [_record(task, state, epoch) for epoch in range(state.epoch)]


def place(grid: Mesh | None, params: PyTree[Any]) -> PyTree[Array]:
    """Tables are sharded by rows, and everything else is replicated."""

    def one(node: Any) -> Any:
        return mesh.place(grid, node, mesh.ROWS if _is_table(node) else mesh.WHOLE)

    return jax.tree.map(one, params, is_leaf=_is_table) if grid else jax.device_put(params)


def _states(task: Task, state: State, fixed: PyTree[Any], grid: Mesh | None, stage: progress.Stage) -> Iterator[State]:
    """Train, and yield each state from which a run could go on."""
    # Every device needs all of a table's batch, to find its own rows in it. A network's batch is split.
    split = not any(map(_is_table, jax.tree.leaves(state.params, _is_table)))

    def batches(epoch: Epoch, start: int) -> PyTree[Any]:
        if start == epoch.steps:
            return None
        taken = epoch.take(start, min(start + task.steps_per_call, epoch.steps))
        return mesh.place_batches(grid, jax.tree.map(partial(padded, rows=task.steps_per_call), taken), split)

    while not _finished(task, state):
        epoch, losses = task.epoch(state.epoch), state.losses[state.epoch]
        upcoming = batches(epoch, state.step)
        while (start := state.step) < epoch.steps:
            stop = min(start + task.steps_per_call, epoch.steps)
            with mesh.entered(grid):
                params, loss = run_steps(task.step, state.params, upcoming, stop - start, fixed)
            state = state._replace(params=params, step=stop)
            upcoming = batches(epoch, stop)  # built while the device works
            losses[:2] += np.asarray(loss)
            _require_finite(task, state, losses[0])
            stage.loss = _mean(losses)
            stage.advance(task.size * stop // epoch.steps - task.size * start // epoch.steps)
            if stop < epoch.steps:
                yield state
        if task.validate:
            # The leader's figure counts, because an accelerator's rounding could make the processes disagree.
            held_out = task.validate(mesh.local(state.params))
            losses[2] = processes.gathered(held_out)[0]
            _require_finite(task, state, losses[2])
            if losses[2] <= state.losses[: state.epoch + 1, 2].min():
                state = state._replace(best=_copy(state.params))
        stage.end_epoch(state.epoch + 1, _mean(losses))
        state = state._replace(epoch=state.epoch + 1, step=0)
        yield state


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


def _is_table(node: Any) -> bool:
    return isinstance(node, Table)


def _finished(task: Task, state: State) -> bool:
    return state.epoch == task.epochs or _converged(task, state)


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

"""The one training loop. A model takes part by describing itself as a `Task`."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxca.data.corpus import padded
from jaxca.errors import JaxcaError, log
from jaxca.runtime import processes
from jaxca.runtime.devices import Resident
from jaxca.runtime.exchange import all_gather, own_rows
from jaxca.runtime.progress import Stage
from jaxca.train.run import Run
from jaxca.train.snapshots import Snapshots

Step = Callable[[Any, Any, dict[str, Any]], tuple[Any, Float[Array, ""], Float[Array, ""]]]
"""`step(params, batch, fixed) -> (params, summed loss, its total weight)`.

Pure and hashable (a function or a frozen dataclass): equal steps with equal shapes share one compiled program."""

ROUND_STEPS = 16
"""The steps that each of a network's lanes takes before they are averaged."""
LANE_STEPS, LEAST_LANE_STEPS = 200, 32
"""What each of a network's lanes should have in an epoch, and what it must: averaged lanes learn as fewer steps do."""


class Epoch(NamedTuple):
    """One pass over the data."""

    steps: int
    take: Callable[[int, int], PyTree[np.ndarray]]
    """Gives the batches of steps `start` to `stop`, stacked along a first axis."""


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
    fixed: dict[str, Any] = field(default_factory=dict)
    """Arrays that the step reads and never changes. Rates belong here, so that a sweep over them compiles once."""
    steps_per_call: int = 32
    validate: Callable[[Any], float] | None = None
    """A held-out loss. With one, training stops when it no longer falls, and the best parameters are returned."""
    patience: int = 1
    tolerance: float = 0.0
    """The share by which the held-out loss must fall for an epoch to count as progress."""
    effort: Literal["least", "some", "full"] = "full"
    """How hard a CPU's compiler works. On a short run, optimising the program takes longer than it saves."""
    lanes: int = 1
    """Copies of a network that share out the batches, and are averaged with their optimiser's state after each round.

    Tables have lanes of their own: see `lanes.py`."""


class State(NamedTuple):
    """Everything that a run needs in order to go on."""

    params: PyTree[Any]
    """Whatever the step updates, its optimiser's state included."""
    best: PyTree[Any]
    epoch: int
    step: int
    losses: Float[np.ndarray, "epochs 3"]
    """Per epoch: the summed loss, its weight, and the held-out loss."""


class Call(NamedTuple):
    """The outcome of some steps."""

    params: PyTree[Any]
    stop: int
    """The step of the epoch that comes next."""
    loss: Float[np.ndarray, "2"]
    """The summed loss, and its weight."""


def stack(batches: list[PyTree[np.ndarray]]) -> PyTree[np.ndarray]:
    """Join batches along a new first axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)


def lanes_for(steps: int, lanes: int = 0) -> int:
    """Return the lanes for a network whose epoch has this many steps, and at most the `lanes` that are asked for."""
    if lanes:
        return min(lanes, max(steps // LEAST_LANE_STEPS, 1))
    return 1 << (max(steps // LANE_STEPS, 1).bit_length() - 1)


def train(run: Run, task: Task, params: PyTree[Any]) -> PyTree[np.ndarray]:
    """Run the task from `params`, whose device buffers it takes over, and add a record for each epoch to the history.

    A single lane runs on one device, and every process repeats it.
    """
    state = State(params, _copy(params) if task.validate else None, 0, 0, np.zeros((task.epochs, 3)))
    with run.inner(task.name, stepping=True) as run, closing(Snapshots(run.slot)) as snapshots:
        position = snapshots.position()
        if position:
            epoch, step, losses = position
            params, best = snapshots.restore((state.params, state.best))
            state = State(params, best, epoch, step, np.array(losses))
            log.info(f"Resuming '{task.name}' after {epoch} epochs and {step:,} steps")

        def write() -> None:
            snapshots.save(_copy((state.params, state.best)), [state.epoch, state.step, state.losses.tolist()])

        with run.reporting(task.name, (task.epochs - state.epoch) * task.size, task.unit) as stage:
            for state in _states(run, task, state, stage):  # noqa: B020
                offer_checkpoint(run, write, _finished(task, state))
    run.history.extend(_record(task, state, epoch) for epoch in range(state.epoch))
    trained = state.best if task.validate else jax.device_get(state.params)
    # Processes that repeat one lane may round differently on their devices, and have to go on with one model.
    return jax.tree.map(_from_leader, trained) if task.lanes == 1 else trained


def offer_checkpoint(run: Run, write: Callable[[], None], finished: bool) -> None:
    """Save if it is time to. A finished loop inside another stage is kept by that one, which knows what is needed."""
    if run.slot is None:
        return
    if finished and run.slot.outermost and run.slot.worth_keeping:
        run.slot.save(write)
    else:
        run.slot.offer(write)


def calls(
    task: Task, epoch: Epoch, steps: range, params: PyTree[Any], fixed: dict[str, Any], device: Any
) -> Iterator[Call]:
    """Take these steps on the device that holds `fixed`, and yield after each call of the compiled program."""
    program = PROGRAMS[task.effort if device.platform == "cpu" else "full"]

    def prepare(start: int) -> tuple[int, PyTree[Array], Array]:
        stop = min(start + task.steps_per_call, steps.stop)
        batches = jax.tree.map(partial(padded, rows=task.steps_per_call), epoch.take(start, stop))
        return stop, jax.device_put(batches, device), jax.device_put(np.int32(stop - start), device)

    prepared = map(prepare, steps[:: task.steps_per_call])
    following, params = next(prepared, None), jax.device_put(params, device)
    while following:
        stop, batches, count = following
        params, loss = program(task.step, params, batches, count, fixed)
        following = next(prepared, None)  # built and sent while the device works
        yield Call(params, stop, jax.device_get(loss))


def _states(run: Run, task: Task, state: State, stage: Stage) -> Iterator[State]:
    """Train, and yield each state from which a run could go on."""
    device, fixed = run.devices.local[0], Resident(task.fixed)
    while not _finished(task, state):
        epoch, losses = task.epoch(state.epoch), state.losses[state.epoch]
        steps = range(state.step, epoch.steps)
        if task.lanes == 1:
            progress = calls(task, epoch, steps, state.params, fixed(device), device)
        else:
            progress = _rounds(run, task, epoch, steps, state.params, fixed)
        for call in progress:
            done_before = task.size * state.step // epoch.steps
            state = state._replace(params=call.params, step=call.stop)
            losses[:2] += call.loss
            require_finite(task.name, state.epoch, losses[0])
            stage.loss = mean_loss(losses)
            stage.advance(task.size * call.stop // epoch.steps - done_before)
            if call.stop < epoch.steps:
                yield state
        if task.validate:
            # The leader's figure counts, because an accelerator's rounding could make the processes disagree.
            losses[2] = processes.exchange(np.array(task.validate(state.params)))[0][0]
            require_finite(task.name, state.epoch, losses[2])
            if losses[2] <= state.losses[: state.epoch + 1, 2].min():
                state = state._replace(best=_copy(state.params))
        stage.end_epoch(state.epoch + 1, mean_loss(losses))
        state = state._replace(epoch=state.epoch + 1, step=0)
        yield state


def _rounds(run: Run, task: Task, epoch: Epoch, steps: range, params: PyTree[Any], fixed: Resident) -> Iterator[Call]:
    """Take these steps in lanes, and yield after each round."""
    leaves, structure = jax.tree.flatten(_copy(params))
    ends = np.cumsum([leaf.size for leaf in leaves])

    def train_lane(device: Any, own_steps: range) -> Float[np.ndarray, " numbers"]:
        """Return the lane's parameters and then its loss, as one row."""
        start = jax.tree.unflatten(structure, [leaf.copy() for leaf in leaves])
        done = list(calls(task, epoch, own_steps, start, fixed(device), device))
        arrays = [*jax.tree.leaves(done[-1].params), sum(call.loss for call in done)]
        return np.concatenate([np.ravel(array) for array in jax.device_get(arrays)], dtype=np.float32)

    for first in steps[:: task.lanes * ROUND_STEPS]:
        together = range(first, min(first + task.lanes * ROUND_STEPS, steps.stop))
        each = math.ceil(len(together) / task.lanes)
        lanes = [together[start : start + each] for start in range(0, len(together), each)]
        own = lanes[own_rows(len(lanes))]
        rows = np.array(list(run.devices.side_by_side(train_lane, own)), np.float32).reshape(-1, ends[-1] + 2)
        # Every process adds the same rows in the same order, so the number of processes does not change the rounding.
        *totals, loss = np.split(all_gather(rows).sum(0), ends)
        leaves = [
            (total / len(lanes)).astype(leaf.dtype).reshape(leaf.shape)
            for total, leaf in zip(totals, leaves, strict=True)
        ]
        yield Call(jax.tree.unflatten(structure, leaves), together.stop, loss)


def _steps(
    step: Step, params: PyTree[Array], batches: PyTree[Array], count: Array, fixed: dict[str, Any]
) -> tuple[PyTree[Array], Float[Array, "2"]]:
    """Run the first `count` batches in one call, updating `params` in place."""

    def body(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        params, loss, weight = step(carry[0], jax.tree.map(lambda x: x[index], batches), fixed)
        return params, carry[1] + jnp.stack([loss, weight]).astype(jnp.float32)

    return jax.lax.fori_loop(0, count, body, (params, jnp.zeros(2, jnp.float32)))


_jit = partial(jax.jit, _steps, static_argnums=0, donate_argnums=1)
# Where XLA still has its older emitters, they compile in half the time.
_QUICK: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
_QUICK["xla_cpu_parallel_codegen_split_count"] = 2

run_steps = _jit()
PROGRAMS = {
    "least": _jit(compiler_options=_QUICK | {"xla_backend_optimization_level": 0}),
    "some": _jit(compiler_options=_QUICK),
    "full": run_steps,
}


def mean_loss(losses: Float[np.ndarray, " figures"]) -> float:
    """Divide a summed loss by its weight."""
    return float(losses[0] / losses[1]) if losses[1] else 0.0


def require_finite(name: str, epoch: int, loss: float) -> None:
    """End a run that has diverged."""
    if not math.isfinite(loss):
        raise JaxcaError(
            f"training diverged in epoch {epoch + 1} of '{name}': the loss is {loss}. "
            "Nothing was saved. Lower the learning rates."
        )


def _from_leader(array: np.ndarray) -> np.ndarray:
    numbers = np.ravel(array)
    return all_gather(numbers if processes.leading() else numbers[:0]).reshape(array.shape)


def _copy(params: PyTree[Array]) -> PyTree[np.ndarray]:
    return jax.tree.map(np.array, jax.device_get(params))


def _finished(task: Task, state: State) -> bool:
    return state.epoch == task.epochs or _converged(task, state)


def _converged(task: Task, state: State) -> bool:
    held_out = state.losses[: state.epoch, 2]
    if not task.validate or len(held_out) <= task.patience:
        return False
    earlier = held_out[: -task.patience].min()
    return bool(held_out[-task.patience :].min() >= earlier - task.tolerance * abs(earlier))


def _record(task: Task, state: State, epoch: int) -> dict[str, Any]:
    record = {"stage": task.name, "epoch": epoch + 1, "loss": mean_loss(state.losses[epoch])}
    return record | ({"held_out": float(state.losses[epoch, 2])} if task.validate else {})

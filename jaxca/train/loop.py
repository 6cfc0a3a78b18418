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
from jax.sharding import Mesh
from jaxtyping import Array, Float, PyTree

from jaxca.data.corpus import padded
from jaxca.errors import JaxcaError, log
from jaxca.runtime import mesh as meshes
from jaxca.runtime import processes
from jaxca.runtime.progress import Stage
from jaxca.train.run import Run
from jaxca.train.snapshots import Snapshots
from jaxca.train.sparse import Table

Step = Callable[[Any, Any, dict[str, Any]], tuple[Any, Float[Array, ""], Float[Array, ""]]]
"""`step(params, batch, fixed) -> (params, summed loss, its total weight)`.

Pure and hashable (a function or a frozen dataclass): equal steps with equal shapes share one compiled program."""


class Epoch(NamedTuple):
    """One pass over the data."""

    steps: int
    take: Callable[[int, int], PyTree[np.ndarray]]
    """Gives the batches of steps `start` to `stop`, stacked along a first axis."""
    page: Callable[[int], PyTree[np.ndarray]] | None = None
    """For a corpus that streams through the devices: gives the nth page, which the step finds as `fixed["page"]`."""
    page_steps: int = 1 << 62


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


class State(NamedTuple):
    """Everything that a run needs in order to go on."""

    params: PyTree[Any]
    """Whatever the step updates, its optimiser's state included."""
    best: PyTree[Any]
    epoch: int
    step: int
    losses: Float[np.ndarray, "epochs 3"]
    """Per epoch: the summed loss, its weight, and the held-out loss."""


def stack(batches: list[PyTree[np.ndarray]]) -> PyTree[np.ndarray]:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *batches)


def train(run: Run, task: Task, params: PyTree[Any]) -> PyTree[Any]:
    """Run the task from `params`, whose buffers it takes over, and add a record for each epoch to the history.

    A `Table` comes back sharded and padded: read it with `mesh.fetch`.
    """
    mesh = run.devices.mesh
    params, fixed = place(mesh, params), meshes.place(mesh, task.fixed)
    state = State(params, _copy(params) if task.validate else None, 0, 0, np.zeros((task.epochs, 3)))
    with run.inner(task.name, stepping=True) as run, closing(Snapshots(run.slot, run.devices.platform)) as snapshots:
        if position := snapshots.position():
            epoch, step, losses = position
            params, best = snapshots.restore((state.params, state.best))
            state = State(params, best, epoch, step, np.array(losses))
            log.info(f"Resuming '{task.name}' after {epoch} epochs and {step:,} steps")

        def write() -> None:
            snapshots.save((state.params, state.best), [state.epoch, state.step, state.losses.tolist()])

        with run.reporting(task.name, (task.epochs - state.epoch) * task.size, task.unit) as stage:
            for state in _states(task, state, fixed, mesh, stage):  # noqa: B020
                # A finished loop is kept by the stage around it, which knows what is still needed.
                if run.slot and run.slot.outermost and _finished(task, state) and run.slot.worth_keeping:
                    run.slot.save(write)
                elif run.slot:
                    run.slot.offer(write)
    run.history.extend(_record(task, state, epoch) for epoch in range(state.epoch))
    return state.best if task.validate else meshes.local(state.params)


def place(mesh: Mesh, params: PyTree[Any]) -> PyTree[Array]:
    """Shard tables by rows, and replicate everything else."""

    def one(node: Any) -> Any:
        return meshes.place(mesh, node, meshes.ROWS if _is_table(node) else meshes.WHOLE)

    return jax.tree.map(one, params, is_leaf=_is_table)


def _states(task: Task, state: State, fixed: dict[str, Any], mesh: Mesh, stage: Stage) -> Iterator[State]:
    """Train, and yield each state from which a run could go on."""
    # A step on tables divides its work by the rows that each device holds. A network's batch is split here.
    split = not any(map(_is_table, jax.tree.leaves(state.params, _is_table)))
    program = PROGRAMS[task.effort if mesh.devices.flat[0].platform == "cpu" else "full"]
    while not _finished(task, state):
        epoch, losses = task.epoch(state.epoch), state.losses[state.epoch]
        calls = _calls(task, epoch, state.step, mesh, split)
        call = next(calls, None)
        while call:
            start, (stop, batches, count, page) = state.step, call
            params, loss = program(task.step, state.params, batches, count, fixed | page)
            state = state._replace(params=params, step=stop)
            call = next(calls, None)  # built and sent while the devices work
            losses[:2] += jax.device_get(loss)
            _require_finite(task, state, losses[0])
            stage.loss = _mean(losses)
            stage.advance(task.size * stop // epoch.steps - task.size * start // epoch.steps)
            if call:
                yield state
        if task.validate:
            # The leader's figure counts, because an accelerator's rounding could make the processes disagree.
            losses[2] = processes.gathered(task.validate(meshes.local(state.params)))[0]
            _require_finite(task, state, losses[2])
            if losses[2] <= state.losses[: state.epoch + 1, 2].min():
                state = state._replace(best=_copy(state.params))
        stage.end_epoch(state.epoch + 1, _mean(losses))
        state = state._replace(epoch=state.epoch + 1, step=0)
        yield state


def _calls(task: Task, epoch: Epoch, start: int, mesh: Mesh, split: bool) -> Iterator[tuple[int, Any, Array, Any]]:
    """Yield, for each call of an epoch from step `start` on: its last step, its batches, their count and its page."""
    loaded, page = None, {}
    while start < epoch.steps:
        number = start // epoch.page_steps
        stop = min(start + task.steps_per_call, (number + 1) * epoch.page_steps, epoch.steps)
        if epoch.page and number != loaded:
            loaded, page = number, {"page": meshes.place(mesh, epoch.page(number))}
        batches = jax.tree.map(partial(padded, rows=task.steps_per_call), epoch.take(start, stop))
        yield stop, meshes.place_batches(mesh, batches, split), meshes.place(mesh, np.int32(stop - start)), page
        start = stop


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


def _copy(params: PyTree[Array]) -> PyTree[np.ndarray]:
    return jax.tree.map(np.array, jax.device_get(params))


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

"""Training tables in lanes: `plans.py` divides the corpus, `merging.py` joins the lanes, and this runs the rounds."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxca.data.corpus import padded, rounded_up
from jaxca.errors import log
from jaxca.runtime.processes import summed_over_processes
from jaxca.train import loop
from jaxca.train.merging import Merge, SharedTable, union
from jaxca.train.plans import Page, Plan
from jaxca.train.run import Run
from jaxca.train.snapshots import RoundSnapshots
from jaxca.train.sparse import Table, Tables


@dataclass(frozen=True)
class Objective:
    """Something to train on a corpus. Its steps take the tables as a dictionary."""

    name: str
    plan: Plan
    epochs: int
    size: int
    """Tokens in an epoch, for the progress bar."""
    task: Callable[[Page], loop.Task]
    """Gives the training on one page, whose tokens it numbers by the page's rows."""
    merge: Merge
    private: Callable[[Page], Tables] = lambda page: {}
    """Gives the start of tables that belong to one page and never leave its process, such as w-DBOW's documents."""

    def tokens_in(self, rounds: float) -> int:
        """Return the tokens in this many rounds from the start, which need not be whole."""
        shares = [share for _, share in self.plan.rounds]
        epochs, rest = divmod(rounds, len(shares))
        return round(self.size * (epochs + np.interp(rest, range(len(shares) + 1), np.cumsum([0, *shares]))))


def train(run: Run, objective: Objective, tables: dict[str, SharedTable]) -> None:
    """Train the tables in place, and add a record for each epoch to the history."""
    if objective.plan.single:
        _train_one_page(run, objective, tables)
        return
    rounds = len(objective.plan.rounds)
    private: dict[int, Tables] = {}
    done = 0
    losses = np.zeros((objective.epochs, 2))
    with run.inner(objective.name, stepping=True) as run:
        snapshots = RoundSnapshots(run.slot, tables, private)
        position = snapshots.restore(objective.plan.pages.keys())
        if position:
            done, losses = position
            log.info(f"Resuming '{objective.name}' after {done // rounds} epochs and {done % rounds} rounds")

        def write() -> None:
            snapshots.save(done, losses)

        before = objective.tokens_in(done)
        last = objective.epochs * rounds
        with run.reporting(objective.name, objective.tokens_in(last) - before) as stage:
            while done < last:
                epoch, round_number = divmod(done, rounds)
                own_loss = np.zeros(2)
                for share, loss in _round(run, objective, tables, private, epoch, round_number):
                    own_loss += loss
                    stage.loss = loop.mean_loss(losses[epoch] + own_loss)
                    stage.advance(objective.tokens_in(done + share) - before - stage.done)
                losses[epoch] += summed_over_processes(own_loss)
                loop.require_finite(objective.name, epoch, losses[epoch, 0])
                done += 1
                stage.advance(objective.tokens_in(done) - before - stage.done)
                if done % rounds == 0:
                    stage.end_epoch(epoch + 1, loop.mean_loss(losses[epoch]))
                loop.offer_checkpoint(run, write, finished=done == last)
    for epoch, loss in enumerate(losses):
        run.history.append({"stage": objective.name, "epoch": epoch + 1, "loss": loop.mean_loss(loss)})


def _train_one_page(run: Run, objective: Objective, tables: dict[str, SharedTable]) -> None:
    """Keep the page and the tables on one device for all epochs. Every process does the same small job."""
    page = objective.plan.pages[0]
    room = rounded_up(len(page.rows))  # so that like corpora share compiled programs

    def on_device(table: SharedTable) -> Table:
        vectors, squares = map(np.asarray, table.whole())
        # Each copy takes the place of the one before, so that at most two exist.
        table.vectors = vectors[:0].copy()
        vectors = padded(vectors, room)
        return jax.device_put(Table(vectors, padded(squares, room, 1)), run.devices.local[0])

    params = {name: on_device(table) for name, table in tables.items()} | objective.private(page)
    trained = loop.train(run, objective.task(page), params)
    for name, table in tables.items():
        table.vectors, table.squares = (array[: table.rows] for array in trained[name])


def _round(
    run: Run,
    objective: Objective,
    tables: dict[str, SharedTable],
    private: dict[int, Tables],
    epoch: int,
    round_number: int,
) -> Iterator[tuple[float, Float[np.ndarray, "2"]]]:
    """Train this process's lanes and merge them. After each lane, yield the share of them that is done and its loss."""
    pages = {number: page for number, page in objective.plan.pages.items() if page.round == round_number}
    abandoned = threading.Event()
    room = rounded_up(max((len(page.rows) for page in objective.plan.pages.values()), default=0) + 1)

    def train_lane(device: Any, number: int) -> tuple[Tables, Float[np.ndarray, "2"]]:
        page, total = pages[number], np.zeros(2)
        task = objective.task(page)
        params = {name: jax.device_put(table.take(page.rows, room), device) for name, table in tables.items()}
        params |= jax.device_put(private.pop(number, None) or objective.private(page), device)
        batches, fixed = task.epoch(epoch), jax.device_put(task.fixed, device)
        for call in loop.calls(task, batches, range(batches.steps), params, fixed, device):
            params = call.params
            total += call.loss
            if abandoned.is_set():
                break
        return jax.device_get(params), total

    # Up to two lanes overshoot by no more than the error that they correct, which cannot grow.
    few = objective.plan.rounds[round_number].lanes <= 2
    merge = objective.merge._replace(directions=1) if few else objective.merge
    for table in tables.values():
        table.begin_round(union([page.rows for page in pages.values()], table.rows), merge)
    # Lanes are added in their order, not as they finish, so that even the rounding is the same in every run.
    results = run.devices.side_by_side(train_lane, list(pages))
    try:
        for place, (number, page) in enumerate(pages.items()):
            trained, loss = next(results)
            for name, table in tables.items():
                table.add(page.rows, trained.pop(name))
            if epoch + 1 < objective.epochs:
                private[number] = trained
            yield (place + 1) / len(pages), loss
    finally:
        abandoned.set()
        results.close()
    for table in tables.values():
        table.end_round()

"""Running a benchmark: plan its cells, deal the missing ones to workers, and gather whatever is finished."""

import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxca.bench import machine
from jaxca.bench.cells import Cell, plan
from jaxca.bench.datasets import prepare
from jaxca.bench.recipe import Recipe, read_recipe
from jaxca.bench.results import FILES, Results, write_results
from jaxca.bench.worker import Worker
from jaxca.data.urls import Location, as_url
from jaxca.errors import JaxcaError, check_keywords, log


@check_keywords()
def run(
    recipe: Location | Mapping[str, Any],
    folder: Location,
    *,
    data: Location | None = None,
    jobs: int | None = None,
    part: str | None = None,
) -> Results:
    """Run the cells of a recipe that `folder` lacks, and write the tables and the report there.

    The recipe is a TOML file or the same as a dict. Its relative paths start from `data`, if that is given. `jobs`
    cells run at once. With `part`, such as "2/4", or in a Slurm array, this call runs only its share of the cells.
    A failed cell raises nothing: it is listed in `Results.failures`.
    """
    if jobs is not None and jobs < 1:
        raise JaxcaError(f"jobs must be at least 1, not {jobs}.")
    number, parts = machine.part_of_grid(part)
    checked = read_recipe(recipe, data)
    output = _output_folder(folder, checked)
    datasets = [prepare(name, options, output / "cache" / "data") for name, options in checked.datasets.items()]
    cells = plan(checked, datasets, output)

    # Shares are dealt from all cells, not from the missing ones, so that they do not depend on who starts first.
    distinct = list({cell.key: cell for cell in cells}.values())
    share = distinct[number::parts]
    missing = [cell for cell in share if cell.outcome() is None]
    log.info(
        f"{len(missing):,} of {len(share):,} cells to run" + (f" in part {number + 1}/{parts}" if parts > 1 else "")
    )
    dealer = _Dealer(missing)
    if missing:
        dealer.run(machine.places(jobs, len(missing), max(cell.dataset.text_bytes for cell in missing)))
    return write_results(output, checked, cells, dealer.ran)


def _output_folder(folder: Location, recipe: Recipe) -> Path:
    """Make the folder, unless the results would replace other files or be read as data."""
    if as_url(folder):
        raise JaxcaError("a benchmark's folder must be local or on a shared file system. Give a path, not a URL.")
    output = Path(folder).resolve()
    for name, options in recipe.datasets.items():
        if any(output.is_relative_to(path) for path in options["path"]):
            raise JaxcaError(f"{folder} lies inside the dataset '{name}'. Choose a folder elsewhere.")
    present = [name for name in FILES if (output / name).exists()]
    if present and not (output / "cells").is_dir():
        raise JaxcaError(f"{folder} holds a {present[0]}, but no benchmark's cells. Choose another folder.")
    (output / "cells").mkdir(parents=True, exist_ok=True)
    return output


class _Dealer:
    """Hands cells to workers, each of which a thread looks after."""

    def __init__(self, cells: list[Cell]) -> None:
        self.ran: list[Cell] = []
        self._total = len(cells)
        # Small datasets come first, so that the memory which a large one leaves behind is not counted as theirs.
        self._waiting = deque(sorted(cells, key=lambda cell: (cell.system, cell.dataset.text_bytes)))
        self._workers: list[Worker] = []
        self._stopped = threading.Event()

    def run(self, places: list[machine.Place]) -> None:
        with ThreadPoolExecutor(len(places)) as threads:
            try:
                list(threads.map(self._work_at, places))
            finally:
                self._stopped.set()
                for worker in self._workers:
                    worker.kill()

    def _work_at(self, place: machine.Place) -> None:
        worker = None
        try:
            while not self._stopped.is_set():
                try:
                    cell = self._waiting.popleft()
                except IndexError:
                    return
                try:
                    with FileLock(cell.path("lock"), blocking=False):
                        if not cell.finished:
                            worker = self._run_cell(cell, worker, place)
                except Timeout:
                    log.info(f"{cell.title}: another process is running it")
        finally:
            if worker:
                worker.close()

    def _run_cell(self, cell: Cell, worker: Worker | None, place: machine.Place) -> Worker | None:
        """Run a cell on this worker or on a new one. Returns the worker, if it is still alive."""
        if worker and worker.system != cell.system:
            worker.close()
            worker = None
        if worker is None:
            worker = Worker(cell, place)
            self._workers.append(worker)
        if self._stopped.is_set():
            return worker
        cell.path("failed.txt").unlink(missing_ok=True)
        status = worker.run(cell)
        if self._stopped.is_set():
            return worker
        if status is not None:
            worker.close()
            worker = None
            advice = " If memory ran out, run it again with --jobs 1." if status < 0 else ""
            cell.record_failure(f"its process ended with status {status}.{advice}")
        self.ran.append(cell)
        progress = f"[{len(self.ran)}/{self._total}] {cell.title}"
        if cell.finished:
            log.info(progress)
        else:
            log.warning(f"{progress} failed: {cell.failure()}")
        return worker

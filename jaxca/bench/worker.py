"""A worker: a process that runs cell after cell, so that they share its imports and compiled programs.

A cell that crashes or runs out of memory takes only its worker with it. A worker ends as soon as its input closes,
and so never outlives the process that started it.
"""

import gc
import logging
import logging.handlers
import os
import pickle
import platform
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from jaxca.bench.baselines import system_named
from jaxca.bench.cells import Cell, Outcome, code_version, version
from jaxca.bench.machine import Place, hardware
from jaxca.bench.tasks import TASKS, Trial
from jaxca.data.urls import display_name
from jaxca.errors import JaxcaError, log

SAMPLE_SECONDS = 0.02
"""How often a cell's memory is read."""


class Worker:
    """The handle on a worker. It serves one system, so that no other's libraries count as that one's memory."""

    def __init__(self, first: Cell, place: Place) -> None:
        self.system = first.system
        defaults = {
            "JAX_COMPILATION_CACHE_DIR": str(first.folder / "cache" / "compiled"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # a GPU may be shared with a teacher or another worker
            "PYTHONHASHSEED": "0",  # gensim seeds its inferred vectors with Python's hash
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        }
        environment = defaults | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        if place.gpu is not None:
            environment["CUDA_VISIBLE_DEVICES"] = place.gpu
        if hasattr(os, "sched_setaffinity"):
            # This binds the calling thread alone. The worker inherits its cores, and sizes its thread pools by them.
            os.sched_setaffinity(0, place.cores)
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", "from jaxca.bench.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C reaches only the parent, which then stops its workers
        )

    def run(self, cell: Cell) -> int | None:
        """Have the worker run a cell and keep its result or failure. Returns the exit status if the worker died."""
        with suppress(BrokenPipeError):
            pickle.dump(cell, self._process.stdin)
            self._process.stdin.flush()
        if self._process.stdout.readline():
            return None
        return self._process.wait()

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait()


class Meter:
    """The time and the peak resident memory of some stretches of work."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.peak_bytes = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        process = psutil.Process()
        done = threading.Event()

        def sample() -> None:
            finished = False
            while not finished:
                finished = done.wait(SAMPLE_SECONDS)
                self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)

        sampler = threading.Thread(target=sample)
        sampler.start()
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += time.perf_counter() - start
            done.set()
            sampler.join()


def run_cell(cell: Cell) -> None:
    """Run a cell's tasks and keep the outcome."""
    stages = cell.folder / "cache" / f"stages-{code_version()}"
    system = system_named(cell.system)(cell.system, cell.dataset, cell.seed, cell.settings, stages)
    meter = Meter()
    trial = Trial(system, meter.running)
    warnings = logging.handlers.BufferingHandler(capacity=10_000)
    log.addHandler(warnings)
    try:
        for task in cell.tasks:
            TASKS[task](trial)
    finally:
        log.removeHandler(warnings)
    packages = ["jaxca", "numpy", "scipy", "scikit-learn", *system.libraries.values()]
    about = {
        "seconds": meter.seconds,
        "peak_bytes": meter.peak_bytes,
        "settings": {name: display_name(one) if isinstance(one, str) else one for name, one in cell.settings.items()},
        "warnings": list(dict.fromkeys(record.getMessage() for record in warnings.buffer)),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in packages},
        "source": code_version(),
        "hardware": hardware(),
    }
    if "model" in vars(system):
        about["resolved_settings"] = vars(system)["model"].settings
    cell.save(Outcome(trial.figures, about), trial.answers)


def serve() -> None:
    """Run the cells that arrive on standard input, and answer each with one line."""
    gc.set_threshold(1_000_000)  # importing JAX and tokenising make many objects and next to no cycles
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # what libraries print must not be taken for an answer
    cells = queue.SimpleQueue[Cell]()

    def receive() -> None:
        try:
            while True:
                cells.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=receive, daemon=True).start()
    while True:
        cell = cells.get()
        try:
            run_cell(cell)
        except Exception as error:
            cause = str(error) if isinstance(error, JaxcaError) else f"{type(error).__name__}: {error}"
            cell.record_failure(f"{' '.join(cause.split())}\n\n{traceback.format_exc()}")
        gc.collect(1)
        replies.write(b"\n")

"""A map over worker processes, for work that holds Python's global lock.

`multiprocessing` would either fork JAX's threads or run the user's script again, so workers are plain subprocesses.
"""

import itertools
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from jaxca.errors import JaxcaError

T = TypeVar("T")
R = TypeVar("R")

MOST_WORKERS = 8
"""One reader cannot feed more."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`map(function, items)`. Each worker has its own copy of `function`, which may keep state."""
    # Workers import what this process does, and nothing from the working folder unless it does too.
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with ExitStack() as stack:
        busy = deque[subprocess.Popen[bytes]]()
        for item in items:
            if len(busy) < min(workers, MOST_WORKERS):
                # In a session of its own, it does not see Ctrl-C. It ends when its input closes.
                pipe = subprocess.PIPE
                worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
                stack.enter_context(worker)
                _send(worker, function)
                finished = []
            else:
                worker = busy.popleft()
                finished = [_receive(worker)]
            _send(worker, item)
            busy.append(worker)
            yield from finished
        yield from map(_receive, busy)


def _send(worker: Any, value: Any) -> None:
    with suppress(BrokenPipeError):  # reported when its answer is missed
        pickle.dump(value, worker.stdin)
        worker.stdin.flush()


def _receive(worker: Any) -> Any:
    try:
        result = pickle.load(worker.stdout)
    except (EOFError, pickle.UnpicklingError) as error:
        raise JaxcaError(f"a worker process ended with status {worker.wait()}. Is the memory full?") from error
    if isinstance(result, JaxcaError):
        raise result
    return result


def _serve() -> None:
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), open(1, "wb", closefd=False) as answers:
        messages = (pickle.load(sys.stdin.buffer) for _ in itertools.count())
        function = next(messages)
        for item in messages:
            try:
                result = function(item)
            except JaxcaError as error:
                result = error
            pickle.dump(result, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()

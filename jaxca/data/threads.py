"""A map over threads, for the NumPy and Arrow work that releases Python's global lock."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8
"""One reader cannot feed more."""


def mapped(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Do `map(function, items)` on all cores, taking only a few items ahead. A single item starts no thread."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    rest, threads = iter(items), min(cores, MOST_THREADS)
    first = list(itertools.islice(rest, 2))
    if len(first) < 2 or threads == 1:
        yield from map(function, itertools.chain(first, rest))
        return
    with ThreadPoolExecutor(threads) as pool:
        running = deque[Future[R]]()
        for item in itertools.chain(first, rest):
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)

"""Computed values that keep to a size, and are left behind when their owner is pickled."""

import threading
from collections import OrderedDict
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(Generic[K, V]):
    """When full, it drops what was used longest ago. Threads may share it: at worst they compute a value twice."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries = OrderedDict[K, tuple[V, int]]()
        self._size = 0
        self._putting = threading.Lock()

    def __contains__(self, key: K) -> bool:
        return key in self._entries

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        try:  # noqa: SIM105 (several times faster than `suppress`)
            self._entries.move_to_end(key)
        except KeyError:  # another thread has just dropped it
            pass
        return entry[0]

    def put(self, key: K, value: V, size: int = 1) -> V:
        with self._putting:
            if key not in self._entries:
                self._entries[key] = value, size
                self._size += size
            while self._size > self._capacity and len(self._entries) > 1:
                _, (_, dropped) = self._entries.popitem(last=False)
                self._size -= dropped
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._capacity,)

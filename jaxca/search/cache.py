"""A dictionary of computed values that keeps to a size, and is left behind when its owner is pickled."""

from typing import Any, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(dict[K, V]):
    """It is emptied when it is full. Threads may share it: at worst they compute a value twice."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity
        self._size = 0

    def put(self, key: K, value: V, size: int = 1) -> V:
        if self._size + size > self._capacity:
            self.clear()
            self._size = 0
        self._size += size
        self[key] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._capacity,)

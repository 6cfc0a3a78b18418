"""Lists of strings as one array of bytes, so that they can be stored and sent like any other array."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import UInt8


def pack_strings(strings: Sequence[str]) -> UInt8[np.ndarray, " bytes"]:
    """Join strings that hold no NUL, as words never do."""
    return np.frombuffer("\0".join([*strings, ""]).encode(), np.uint8)


def unpack_strings(packed: UInt8[np.ndarray, " bytes"]) -> list[str]:
    return packed.tobytes().decode().split("\0")[:-1]


class PackedStrings(Sequence[str]):
    """Packed strings that take no memory until one of them is read."""

    def __init__(self, packed: UInt8[np.ndarray, " bytes"]) -> None:
        self._packed = packed

    def __len__(self) -> int:
        return len(self._strings)

    def __getitem__(self, index: Any) -> Any:
        return self._strings[index]

    @cached_property
    def _strings(self) -> list[str]:
        return unpack_strings(self._packed)

"""Lists of strings as one array of bytes, so that they can be stored and sent like any other array."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8


def pack_strings(strings: Sequence[str]) -> UInt8[np.ndarray, " bytes"]:
    """Join strings that hold no NUL, as words never do."""
    return np.frombuffer("\0".join([*strings, ""]).encode(), np.uint8)


def unpack_strings(packed: UInt8[np.ndarray, " bytes"]) -> list[str]:
    return packed.tobytes().decode().split("\0")[:-1]

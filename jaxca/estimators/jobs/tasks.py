"""How the tasks of a job divide its shards, without talking to each other."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from jaxca.errors import JaxcaError
from jaxca.runtime import processes


@dataclass(frozen=True)
class Task:
    """One of `count` equal shares of a job, numbered from 0."""

    index: int = 0
    count: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.index < self.count:
            raise JaxcaError(f"there is no task {self.index} of {self.count}. Tasks are numbered from 0.")

    @classmethod
    def of_slurm_array(cls) -> "Task":
        """Return this process's place in its Slurm array. Outside an array, one task does the whole job."""
        names = ("ID", "COUNT", "MIN", "MAX")
        variables = {name: os.environ.get(f"SLURM_ARRAY_TASK_{name}", "") for name in names}
        numbers = {name: int(value) for name, value in variables.items() if value.isdecimal()}
        if "ID" not in numbers:
            return cls()
        lowest = numbers.get("MIN", 0)
        count = numbers.get("COUNT", numbers.get("MAX", -1) - lowest + 1)
        if count == 1:
            return cls()
        highest = numbers.get("MAX", lowest + count - 1)
        step = max((highest - lowest) // (count - 1), 1)
        ids = range(lowest, highest + 1, step)
        if len(ids) != count or numbers["ID"] not in ids:
            raise JaxcaError(
                "cannot tell this task's place in its Slurm array, whose numbers are not evenly spaced. "
                "Use a range such as --array=0-7, or give each task its --task INDEX/COUNT."
            )
        return cls(ids.index(numbers["ID"]), count)

    def among_processes(self) -> "Task":
        """Return this process's share of the task, which is all of it unless the process has joined others."""
        return Task(self.index * processes.count() + processes.index(), self.count * processes.count())

    def shares_of(self, sizes: Sequence[int]) -> list["Share"]:
        """Return this task's share of each input.

        The inputs' bytes are laid end to end, and each task takes an equal run of them. So a task opens few inputs.
        """
        sizes = [max(size, 1) for size in sizes]
        run = Fraction(sum(sizes), self.count)
        shares = []
        start = 0
        for size in sizes:
            low = (self.index * run - start) / size
            shares.append(Share(max(low, Fraction(0)), min(low + run / size, Fraction(1))))
            start += size
        return shares


@dataclass(frozen=True)
class Share:
    """The shards of one input that fall between two points of the unit interval."""

    low: Fraction
    high: Fraction

    def __bool__(self) -> bool:
        return self.low < self.high

    def __contains__(self, number: int) -> bool:
        return self.low <= _point_of(number) < self.high


def _point_of(number: int) -> Fraction:
    """Spread shards evenly over the unit interval without knowing how many there are: 1/2, 1/4, 3/4, 1/8, 5/8, ...

    This is van der Corput's sequence, which mirrors a number's binary digits at the point.
    """
    digits = f"{number + 1:b}"
    return Fraction(int(digits[::-1], 2), 2 ** len(digits))

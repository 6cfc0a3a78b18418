"""From weighted bags of words to vectors, in NumPy or on the devices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int, Real

from jaxca.data.bags import Bags
from jaxca.data.corpus import bucket, offsets_of, padded, split
from jaxca.data.vectors import Rounded, unit
from jaxca.embed.table import Lookup
from jaxca.errors import JaxcaError
from jaxca.models.pooling import PerSlot, WordVectors, pooling_shifts
from jaxca.models.solver import Solver, infer
from jaxca.runtime.devices import Devices, Resident, compiled

SLOTS = 1536
"""Words in a batch on the host, which then stays in the processor's cache."""
CHUNKS, WIDTH = 1024, 8
"""The one shape of a batch on a CPU device, so that no stream of texts keeps compiling."""


class Pooled(NamedTuple):
    codes: Real[Any, "texts dim"]
    scales: Float[Any, " texts"]
    totals: Float[Any, " texts"]
    """The sum of each text's weights, with their context factors."""

    @property
    def vectors(self) -> Rounded:
        return Rounded(self.codes, self.scales)


def context_factors(words: WordVectors, weights: PerSlot, temperature: float) -> PerSlot:
    """Return the paper's `exp(shift / T)`, relative to the shift of a word that has nothing to do with its text."""
    xp = weights.__array_namespace__()
    return xp.exp(xp.minimum(xp.maximum((pooling_shifts(words, weights) - 1) / temperature, -27), 27))


def pool(
    words: WordVectors, weights: PerSlot, negatives: Any, temperature: float | None, solver: Solver | None, dtype: str
) -> Pooled:
    """Return each text's vector: weigh its words by their context, add them up or solve for them, and round."""
    if temperature is not None:
        weights = weights * context_factors(words, weights, temperature)
    vectors = unit(words.pool(weights)) if solver is None else infer(words, words.shares(weights), negatives, solver)
    return Pooled(*Rounded.of(vectors, dtype), words.total(weights.sum(1)))


@dataclass(frozen=True)
class Pooling:
    temperature: float | None = None
    """Of the context weights, where the model has them."""
    mean_factor: float = 1.0
    """Of the context factors over the training corpus, by which they are divided so that ψ keeps a mean of 1."""
    solver: Solver | None = None
    """For a w-DBOW space. Otherwise a text's vector is the direction of its weighted sum."""
    negatives: Float32[np.ndarray, "negatives dim"] | None = None
    """One fixed sample for the solver, so that a text's vector depends on nothing but the text."""

    def __call__(
        self, bags: Bags, lookup: Lookup, dtype: str, devices: tuple[Devices, Resident] | None = None
    ) -> Pooled:
        """Embed bags on the host, or on `devices`, which come with their copies of the table."""
        shape = len(bags), lookup.rows.codes.shape[1]
        result = Pooled(np.zeros(shape, dtype), np.zeros(len(bags), np.float32), np.zeros(len(bags), np.float32))
        batches = self._on_devices(bags, lookup, dtype, *devices) if devices else self._on_host(bags, lookup, dtype)
        with np.errstate(all="ignore"):  # reported below
            for texts, count, pooled in batches:
                for whole, part in zip(result, pooled, strict=True):
                    whole[texts] = np.asarray(part)[:count]
        if not (np.isfinite(result.scales).all() and (dtype != "float32" or np.isfinite(result.codes).all())):
            raise JaxcaError(
                "embedding diverged: some vectors are not finite. Nothing was saved. Lower the learning rates."
            )
        return result

    def of_batch(self, rows: Float32[np.ndarray, "texts width dim"], weights: PerSlot, dtype: str) -> Pooled:
        return pool(WordVectors(rows), weights, self._exact_negatives, self.temperature, self.solver, dtype)

    def measure(self, bags: Bags, lookup: Lookup, factors: bool) -> Float32[np.ndarray, " entries"]:
        """Return each entry's closed-form shift, or with `factors`, what its weight is multiplied by."""
        values = np.ones(len(bags.tokens) + 1, np.float32)  # padding lands in the last one
        for _, places, rows, weights in _host_batches(bags, lookup):
            if not factors:
                values[places] = pooling_shifts(WordVectors(rows), weights)
            elif self.temperature is not None:
                values[places] = context_factors(WordVectors(rows), weights, self.temperature) / self.mean_factor
        return values[:-1]

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        constants = {"temperature": self.temperature, "mean_factor": self.mean_factor, "solver": self.solver}
        return constants, {"negatives": self.negatives}

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "Pooling":
        solver = Solver(*constants["solver"]) if constants["solver"] else None
        return cls(constants["temperature"], constants["mean_factor"], solver, arrays.get("negatives"))

    @cached_property
    def _exact_negatives(self) -> Float[np.ndarray, "negatives dim"] | None:
        return None if self.negatives is None else self.negatives.astype(float)

    def _on_host(self, bags: Bags, lookup: Lookup, dtype: str) -> Iterator[tuple[Any, int, Pooled]]:
        for texts, _, rows, weights in _host_batches(bags, lookup):
            yield texts, len(texts), self.of_batch(rows, weights, dtype)

    def _on_devices(
        self, bags: Bags, lookup: Lookup, dtype: str, devices: Devices, table: Resident
    ) -> Iterator[tuple[Any, int, Pooled]]:
        chunks, known = CHUNKS * devices.batch_factor, len(lookup.rows.scales)
        unseen = padded(lookup.unseen_vectors, bucket(len(lookup.unseen_vectors), 1024, 8))
        shared, tokens = Resident((unseen, self.negatives)), bags.tokens
        if len(lookup.unseen_tokens):
            tokens = np.where(tokens < known, tokens, known + lookup.unseen_tokens.searchsorted(tokens)).astype("i4")
        lengths, program = bags.lengths.astype(np.int32), compiled(pool_flat, "temperature", "solver", "dtype")

        def start(device: Any, run: slice) -> tuple[slice, int, Pooled]:
            places, count = bags.places(run), run.stop - run.start
            if places.stop - places.start > chunks * WIDTH:  # one text that is longer than a batch
                return run, count, self(bags[run], lookup, dtype)
            flat = (padded(x[places], chunks * WIDTH) for x in (tokens, bags.weights))
            arguments = table(device), *shared(device), *flat, padded(lengths[run], chunks // 2)
            return run, count, program(*arguments, temperature=self.temperature, solver=self.solver, dtype=dtype)

        return devices.in_turn(start, split(offsets_of(-(-lengths // WIDTH)), chunks, chunks // 2))


def pool_flat(
    table: Rounded,
    unseen: Float[Any, "unseen dim"],
    negatives: Any,
    tokens: Int[Any, " slots"],
    weights: Float[Any, " slots"],
    lengths: Int[Any, " texts"],
    temperature: float | None,
    solver: Solver | None,
    dtype: str,
) -> Pooled:
    """Run `pool` on a device, which lays out bags that lie end to end and gathers their rows from its own table."""
    import jax

    from jaxca.models.draws import chunked

    xp, known = jax.numpy, len(table.scales)
    owners, positions, _ = chunked(lengths, len(tokens) // WIDTH, WIDTH)
    places = (xp.cumsum(lengths) - lengths)[owners, None] + positions
    tokens, weights = tokens[places], xp.where(positions < lengths[owners, None], weights[places], 0)
    rows = xp.where(tokens[..., None] < known, table.take(tokens), unseen.take(tokens - known, 0, mode="clip"))
    with jax.default_matmul_precision("highest"):  # so that a text gets the vector that NumPy gives it
        return pool(WordVectors(rows, owners, len(lengths)), weights, negatives, temperature, solver, dtype)


def _host_batches(bags: Bags, lookup: Lookup) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield texts with their entries' places, vectors and weights. Padding repeats a real word at weight 0."""
    weights = np.append(bags.weights, np.float32(0))
    for texts, places in bags.by_length(SLOTS):
        yield texts, places, lookup(bags.tokens[places]), weights[places]

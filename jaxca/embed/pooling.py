"""From weighted bags of words to vectors, in NumPy or on the devices."""

from collections.abc import Iterable, Iterator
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

SLOTS = 3072
"""Words in a batch on the host, which then stays in the processor's cache. With fewer, threads wait for each other."""
CHUNKS, WIDTH = 1024, 8
"""The one shape of a batch on a CPU device, so that no stream of texts keeps compiling."""
LARGEST_EXPONENT = 27
"""Of a context factor, so that at any temperature a sum's square fits in float32."""


class Pooled(NamedTuple):
    """The rounded vectors of some texts."""

    codes: Real[Any, "texts dim"]
    scales: Float[Any, " texts"]
    totals: Float[Any, " texts"]
    """The sum of each text's weights, with their context factors."""

    @property
    def vectors(self) -> Rounded:
        return Rounded(self.codes, self.scales)


def context_factors(shifts: Float[Any, "*n"], temperature: float) -> Float[Any, "*n"]:
    """Return the paper's `exp(shift / T)`, relative to the shift of a word that has nothing to do with its text."""
    xp = shifts.__array_namespace__()
    return xp.exp(xp.minimum(xp.maximum((shifts - 1) / temperature, -LARGEST_EXPONENT), LARGEST_EXPONENT))


def pool(
    words: WordVectors, weights: PerSlot, negatives: Any, temperature: float | None, solver: Solver | None, dtype: str
) -> Pooled:
    """Return each text's vector: weigh its words by their context, add them up or solve for them, and round."""
    if temperature is not None:
        weights = weights * context_factors(pooling_shifts(words, weights), temperature)
    vectors = unit(words.pool(weights)) if solver is None else infer(words, words.shares(weights), negatives, solver)
    return Pooled(*Rounded.of(vectors, dtype), words.total(weights.sum(1)))


@dataclass(frozen=True)
class Pooling:
    """How weighted words become one vector."""

    temperature: float | None = None
    """Of the context weights, where the model has them."""
    mean_factor: float = 1.0
    """Of the context factors over the training corpus, by which they are divided so that ψ keeps a mean of 1."""
    solver: Solver | None = None
    """For a w-DBOW space. Otherwise a text's vector is the direction of its weighted sum."""
    negatives: Float32[np.ndarray, "negatives dim"] | None = None
    """One fixed sample for the solver, so that a text's vector depends on nothing but the text."""

    def on_host(self, bags: Bags, lookup: Lookup, dtype: str) -> Pooled:
        """Embed bags in NumPy."""
        batches = ((one.texts, self.of_batch(one.words, one.weights, dtype)) for one in _host_batches(bags, lookup))
        return _assembled(batches, len(bags), lookup, dtype)

    def on_devices(self, bags: Bags, lookup: Lookup, dtype: str, devices: Devices, table: Resident) -> Pooled:
        """Embed bags on the devices, which hold their copies of the `table`."""
        chunks = CHUNKS * devices.batch_factor
        most_texts = chunks // 2
        unseen = padded(lookup.unseen_vectors, bucket(len(lookup.unseen_vectors), 1024, 8))
        shared = Resident((unseen, self.negatives))
        known = len(lookup.rows.scales)
        tokens = bags.tokens
        if len(lookup.unseen_tokens):
            tokens = np.where(tokens < known, tokens, known + lookup.unseen_tokens.searchsorted(tokens)).astype("i4")
        lengths = bags.lengths.astype(np.int32)
        program = compiled(pool_flat, "temperature", "solver", "dtype")

        def start(device: Any, texts: slice) -> tuple[slice, Pooled]:
            places = bags.places(texts)
            if places.stop - places.start > chunks * WIDTH:  # one text that is longer than a batch
                return texts, self.on_host(bags[texts], lookup, dtype)
            return texts, program(
                table(device),
                *shared(device),
                padded(tokens[places], chunks * WIDTH),
                padded(bags.weights[places], chunks * WIDTH),
                padded(lengths[texts], most_texts),
                temperature=self.temperature,
                solver=self.solver,
                dtype=dtype,
            )

        runs = split(offsets_of(-(-lengths // WIDTH)), chunks, most_texts)
        batches = ((np.arange(run.start, run.stop), pooled) for run, pooled in devices.in_turn(start, runs))
        return _assembled(batches, len(bags), lookup, dtype)

    def of_batch(self, words: WordVectors, weights: PerSlot, dtype: str) -> Pooled:
        """Embed texts of one width in NumPy."""
        return pool(words, weights, self._exact_negatives, self.temperature, self.solver, dtype)

    def shifts(self, bags: Bags, lookup: Lookup) -> Float32[np.ndarray, " entries"]:
        """Return each entry's closed-form shift."""
        shifts = np.ones(len(bags.tokens) + 1, np.float32)  # padding lands in the last one
        for batch in _host_batches(bags, lookup):
            shifts[batch.places] = pooling_shifts(batch.words, batch.weights)
        return shifts[:-1]

    def factors(self, bags: Bags, lookup: Lookup) -> Float32[np.ndarray, " entries"]:
        """Return what its context multiplies each entry's weight by."""
        assert self.temperature is not None
        return context_factors(self.shifts(bags, lookup), self.temperature) / np.float32(self.mean_factor)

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

    from jaxca.models.chunks import chunked

    xp = jax.numpy
    known = len(table.scales)
    owners, positions, _ = chunked(lengths, len(tokens) // WIDTH, WIDTH)
    places = (xp.cumsum(lengths) - lengths)[owners, None] + positions
    tokens = tokens[places]
    weights = xp.where(positions < lengths[owners, None], weights[places], 0)
    is_known = tokens < known
    known_codes = table.codes.take(tokens, 0, mode="clip").astype("float32")
    codes = xp.where(is_known[..., None], known_codes, unseen.take(tokens - known, 0, mode="clip"))
    words = WordVectors(codes, xp.where(is_known, table.scales.take(tokens, mode="clip"), 1), owners, len(lengths))
    with jax.default_matmul_precision("highest"):  # so that a text gets the vector that NumPy gives it
        return pool(words, weights, negatives, temperature, solver, dtype)


class _HostBatch(NamedTuple):
    texts: Int[np.ndarray, " texts"]
    places: Int[np.ndarray, "texts width"]
    """Of the entries in the bags, or -1 for padding, which repeats a real word at weight 0."""
    words: WordVectors
    weights: Float32[np.ndarray, "texts width"]


def _host_batches(bags: Bags, lookup: Lookup) -> Iterator[_HostBatch]:
    weights = np.append(bags.weights, np.float32(0))
    for texts, places in bags.by_length(SLOTS):
        yield _HostBatch(texts, places, WordVectors(*lookup.codes_and_scales(bags.tokens[places])), weights[places])


def _assembled(
    batches: Iterable[tuple[Int[np.ndarray, " texts"], Pooled]], count: int, lookup: Lookup, dtype: str
) -> Pooled:
    """Put each batch's vectors in the rows of its texts, and refuse any that are not finite."""
    codes = np.zeros((count, lookup.rows.codes.shape[1]), dtype)
    result = Pooled(codes, np.zeros(count, np.float32), np.zeros(count, np.float32))
    with np.errstate(all="ignore"):  # reported below
        for texts, pooled in batches:
            for whole, part in zip(result, pooled, strict=True):
                whole[texts] = np.asarray(part)[: len(texts)]
    if not np.isfinite(result.scales).all() or (dtype == "float32" and not np.isfinite(codes).all()):
        raise JaxcaError(
            "embedding diverged: some vectors are not finite. Nothing was saved. Lower the learning rates."
        )
    return result

"""A text's vector as the weighted sum of its words' vectors, and the context weights that follow from that sum.

Written to the array API, so the same lines run in NumPy, with nothing to compile, and under `jax.jit`.
"""

from typing import Any, NamedTuple

from jaxtyping import Float, Int

from jaxca.data.vectors import segment_sum

PerSlot = Float[Any, "chunks width"]
PerText = Float[Any, "texts dim"]


class WordVectors(NamedTuple):
    """The vectors of some texts' words, in chunks. Without `owners`, each text is one chunk.

    A vector is its `codes` times its scale. Scaling the weights and the products saves a pass over all the codes.
    """

    codes: Float[Any, "chunks width dim"]
    scales: PerSlot | float = 1.0
    owners: Int[Any, " chunks"] | None = None
    texts: int = 0

    def total(self, values: Float[Any, "chunks *rest"]) -> Float[Any, "texts *rest"]:
        """Add up the values of each text's chunks."""
        return values if self.owners is None else segment_sum(values, self.owners, self.texts)

    def spread(self, values: Float[Any, "texts *rest"]) -> Float[Any, "chunks *rest"]:
        """Give each chunk its text's value."""
        return values if self.owners is None else values[self.owners]

    def pool(self, weights: PerSlot) -> PerText:
        """Return each text's weighted sum."""
        return self.total(((weights * self.scales)[:, None] @ self.codes)[:, 0])

    def dots(self, vectors: PerText) -> PerSlot:
        """Return each word's product with its text's vector."""
        return (self.codes @ self.spread(vectors)[:, :, None])[:, :, 0] * self.scales

    def squares(self) -> PerSlot:
        """Return each word's squared length."""
        return self.codes.__array_namespace__().vecdot(self.codes, self.codes) * (self.scales * self.scales)

    def shares(self, weights: PerSlot) -> PerSlot:
        """Scale each text's weights to a sum of 1."""
        return weights / (self.spread(self.total(weights.sum(1)))[:, None] + 1e-30)


def pooling_shifts(words: WordVectors, weights: PerSlot) -> PerSlot:
    """Return the substitution shift of each word, in closed form, with the weighted sum as the regressor.

    Replacing a word by an unrelated one turns the sum by an angle whose square is proportional to `1 − c²/2`, for each
    unit of the word's weight, where `c` is its cosine with the sum. A word that its context foretells is also replaced
    by something like itself, so the shift is lowered by its cosine `r` with the other words: `1 − c²/2 − r`.
    """
    xp = weights.__array_namespace__()
    sums = words.pool(weights)
    word_square = words.squares() + 1e-12
    sum_square = words.spread(xp.vecdot(sums, sums))[:, None] + 1e-18
    with_sum = words.dots(sums)
    with_rest = with_sum - weights * word_square
    # The floor leaves a word with next to no context its full shift.
    rest_square = xp.maximum(sum_square - weights * (with_sum + with_rest), 1e-2 * sum_square)
    return 1 - with_sum * with_sum / (2 * word_square * sum_square) - with_rest / xp.sqrt(word_square * rest_square)

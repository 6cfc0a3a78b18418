"""Why two texts match: their cosine as a sum over words, and over pairs of words.

A text's unit vector is `u = Σ xᵢ + r`, where `xᵢ` is word `i`'s weighted vector. With the other text's `v = Σ yⱼ + s`,
word `i` adds `xᵢ·v` to the cosine, and a pair adds `xᵢ·yⱼ`. The remainder `r` is rounding where the vector is a plain
sum. In a w-DBOW space it also holds what the solver adds to that sum, and for a document that a teacher has read, what
the teacher sees beyond the words.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float64

from jaxca.data.read.documents import Documents, Text
from jaxca.data.vectors import unit
from jaxca.embed.encoder import Encoder
from jaxca.runtime.devices import Devices

_PAIRS_AT_ONCE = 1 << 22


class Decomposed(NamedTuple):
    """A unit vector, and each distinct word's share of it."""

    direction: Float64[np.ndarray, " dim"]
    words: list[str]
    vectors: Float64[np.ndarray, "words dim"]


def decompose(encoder: Encoder, text: Text, vector: Float[np.ndarray, " dim"], devices: Devices) -> Decomposed:
    """Split a text's vector among its words. Forms that share a row share its weight by their counts."""
    direction = unit(vector.astype(float))
    (read,) = encoder.read([Documents([text])])
    encoded = read.encoded
    if not len(encoded.tokens):
        return Decomposed(direction, [], np.zeros((0, len(direction))))
    bags = encoder.weigh(encoded, devices)
    lookup = encoder.table.lookup(bags.tokens, encoded.unseen)
    token_weights = np.zeros(bags.tokens.max() + 1)
    token_weights[bags.tokens] = encoder.in_context(bags, encoded.unseen).weights
    forms, firsts, counts = np.unique(read.written.tokens, return_index=True, return_counts=True)
    tokens = encoded.tokens[firsts]
    form_weights = token_weights[tokens] * counts / np.bincount(encoded.tokens)[tokens]
    vectors = lookup(tokens) * form_weights[:, None]
    whole = vectors.sum(0)
    scale = whole @ direction / max(whole @ whole, 1e-300)  # which leaves the least remainder
    return Decomposed(direction, [read.words[form] for form in forms.tolist()], scale * vectors)


def explanation(first: Decomposed, second: Decomposed, most_pairs: int | None) -> dict[str, Any]:
    """Return the cosine and three lists of parts, largest first. Each list and its remainder sum to the cosine."""
    score = float(first.direction @ second.direction)
    lists = {
        "words": _word_parts(first, second),
        "other_words": _word_parts(second, first),
        "pairs": _pair_parts(first, second, most_pairs),
    }
    remainders = {name: score - sum(one["part"] for one in parts) for name, parts in lists.items()}
    return {"score": score, **lists, "remainders": remainders}


def _word_parts(own: Decomposed, other: Decomposed) -> list[dict[str, Any]]:
    parts = own.vectors @ other.direction
    return [{"word": own.words[i], "part": float(parts[i])} for i in np.argsort(-parts, kind="stable").tolist()]


def _pair_parts(first: Decomposed, second: Decomposed, most: int | None) -> list[dict[str, Any]]:
    """Return the pairs that add or take away most."""
    width = max(len(second.words), 1)
    step = max(_PAIRS_AT_ONCE // width, 1)
    places = np.empty(0, np.int64)
    parts = np.empty(0)
    for start in range(0, len(first.words), step):
        tile = (first.vectors[start : start + step] @ second.vectors.T).ravel()
        places = np.append(places, start * width + np.arange(len(tile)))
        parts = np.append(parts, tile)
        if most is not None and most < len(parts):
            kept = np.argpartition(-abs(parts), most)[:most]
            places, parts = places[kept], parts[kept]
    order = np.lexsort((places, -parts))
    return [
        {"word": first.words[place // width], "other": second.words[place % width], "part": part}
        for place, part in zip(places[order].tolist(), parts[order].tolist(), strict=True)
    ]

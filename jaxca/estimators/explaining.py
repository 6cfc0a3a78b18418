"""Explaining the cosine of two texts, either of which may be a stored document."""

import numbers
from collections.abc import Sequence
from typing import Any

from jaxca.analysis.explain import decompose, explanation
from jaxca.data.read.documents import as_string, as_text
from jaxca.errors import JaxcaError, log
from jaxca.estimators.document_model import DocumentModel
from jaxca.estimators.searching import Embed
from jaxca.runtime.devices import Devices


def explain(
    model: DocumentModel, texts: Sequence[Any], ids: Sequence[Any], embed: Embed, pairs: int | None, devices: Devices
) -> dict[str, Any]:
    """Explain the texts, and then the stored documents, which have to be two in all."""
    if len(texts) + len(ids) != 2:
        raise JaxcaError("give two texts, a text and the id of a stored document, or two ids.")
    if pairs is not None and not (isinstance(pairs, numbers.Integral) and pairs >= 0):
        raise JaxcaError(f"pairs must be a whole number from 0, or None for all, not {pairs!r}.")
    collection = model.collection
    given = [as_text(text, "a text to explain") for text in texts]
    rows = collection.rows_of(ids)
    vectors = [embed([text])[0] for text in given] + list(collection[rows])
    if collection.labels.has_texts:
        given += collection.labels.texts_of(rows)
    elif len(rows):
        log.warning("With keep_texts=false a stored document's words are not known: all its side is remainder.")
        given += [""] * len(rows)
    first, second = (decompose(model.encoder, *side, devices) for side in zip(given, vectors, strict=True))
    shown = list(map(as_string, given))
    return {"texts": shown, **explanation(first, second, pairs)}

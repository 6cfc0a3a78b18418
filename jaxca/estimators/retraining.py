"""Training a model again on the documents that it holds."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import UInt64

from jaxca.config.documents import DocumentSettings
from jaxca.data.read import Documents, InputShard, limits
from jaxca.data.read.documents import Text, as_string
from jaxca.data.text.hashing import mix
from jaxca.data.vectors import segment_sum
from jaxca.errors import JaxcaError
from jaxca.estimators.document_model import DocumentModel, index_texts
from jaxca.estimators.fitting import Source, fit_model
from jaxca.search.collection import Part
from jaxca.search.postings import Postings
from jaxca.train.run import Run

_CHARACTERS_PER_WORD = 6


def settings_for(model: DocumentModel, current: Mapping[str, Any], changes: Mapping[str, Any]) -> DocumentSettings:
    """Return the settings with these changes, of which None restores a default. Refuses what cannot be retrained."""
    if not model.collection.labels.has_texts:
        raise JaxcaError(
            "cannot retrain: the model was trained with keep_texts=false, and so has no texts to learn from. "
            "Train a new one on the corpus."
        )
    searched = any(record["stage"] == "search" for record in model.record.history)
    chosen = {"temperature": model.record.settings["temperature"]} if searched and "weights" not in changes else {}
    defaults = DocumentSettings.defaults()
    settings = DocumentSettings.of(
        {**current, **chosen} | {key: defaults.get(key) if value is None else value for key, value in changes.items()}
    )
    reader = model.encoder.reader
    needs_tags = settings.weighting.by_network and settings.shifts.substitutes == "pos"
    has_tagger = reader.tagger or settings.words.stanza_dir or settings.words.stanza_download
    if needs_tags and reader.tags and not has_tagger:
        raise JaxcaError(
            "cannot retrain with substitutes='pos': the corpus brought its own tags, which a model does not store. "
            "Set substitutes to global, or stanza_dir to a tagger, or train on the tagged files."
        )
    return settings


def retrained(
    run: Run, model: DocumentModel, settings: DocumentSettings, regressor: Any = None, teacher: Any = None
) -> DocumentModel:
    """Return a new model with the same ids, columns and record of changes.

    It has the model's own teacher, unless `teacher` gives another, or is False for none.
    """
    if teacher is False:
        teacher = None
    elif teacher is True or (teacher is None and model.encoder.teacher is not None):
        teacher = model.load_teacher(None, settings.model.device, "retrain")
    shift_model = model.encoder.shift_model
    wants_network = settings.given.get("weights", "cnn") in ("cnn", "gru")
    if regressor is None and wants_network and shift_model and shift_model.stored()[0]["network"] is None:
        regressor = shift_model.network
        if regressor is None:
            raise JaxcaError(
                "cannot retrain: this model weighs words by its author's own network, and a model folder holds no "
                "code. Call retrain(regressor=network) in Python, or set weights to context."
            )
    source = Source(_stored_shards(model), None, model.record.columns)
    new = fit_model(run, settings, source, regressor=regressor, teacher=teacher)
    collection = dataclasses.replace(new.collection, next_number=model.collection.next_number)
    record = dataclasses.replace(new.record, added=model.record.added, removed=model.record.removed)
    return dataclasses.replace(new, collection=collection, record=record, folder_file=model.folder_file)


def _stored_shards(model: DocumentModel) -> Iterator[InputShard]:
    """Offer each part as a shard. A part's files never change, so their name is its version."""
    for number, part in enumerate(model.collection.parts):
        size = _CHARACTERS_PER_WORD * int(part.postings.lengths.sum()) if part.postings else limits.SHARD_CHARS
        read = partial(stored_documents, model, number)
        yield InputShard("stored documents", number, part.label_file.name, read=read, size=size)


def stored_documents(model: DocumentModel, number: int) -> Iterator[Documents]:
    """Yield the documents of one part as they were given."""
    blocks = list(model.collection.labels.documents(number))
    stored = [as_string(text) for block in blocks for text in block.texts]
    texts = iter(_as_given(model, model.collection.parts[number], stored))
    for block in blocks:
        yield dataclasses.replace(block, texts=list(itertools.islice(texts, len(block.texts))))


def _as_given(model: DocumentModel, part: Part, texts: list[str]) -> list[Text]:
    """Turn the texts that were given as tokens, and stored with spaces between them, into tokens again.

    Such a text is known by the index, which holds other words than the rules would cut it into. A format-1 model had
    no index. All its texts count as tokens if its vocabulary has a word that the rules could not have given.
    """
    reader, words = model.encoder.reader, model.encoder.vocabulary.words
    assert part.postings is not None
    were_tokens = _word_sums(index_texts(reader, texts)) != _word_sums(part.postings)
    if reader.version == 1 and reader.settings.tokenizer == "unicode":
        were_tokens |= any(word.isascii() and reader.rules.cut(word) != [word] for word in words)
    if not were_tokens.any():
        return list(texts)
    with_spaces = {word for word in words if " " in word}
    longest = max((word.count(" ") + 1 for word in with_spaces), default=1)

    def split(text: str) -> list[str]:
        """Split at spaces, except those inside a known token such as `New York`."""
        pieces = text.split()
        tokens = []
        start = 0
        while start < len(pieces):
            stop = min(start + longest, len(pieces))
            while stop > start + 1 and reader.rules.normalize(" ".join(pieces[start:stop])) not in with_spaces:
                stop -= 1
            tokens.append(" ".join(pieces[start:stop]))
            start = stop
        return tokens

    return [split(text) if was_tokens else text for text, was_tokens in zip(texts, were_tokens.tolist(), strict=True)]


def _word_sums(postings: Postings) -> UInt64[np.ndarray, " documents"]:
    """Return numbers that are equal for documents of equal length and with the same words, whatever their stems."""
    forms = np.asarray(postings.forms).astype(np.uint64)  # a variant's is 0
    sums = segment_sum(forms, np.asarray(postings.documents), len(postings.lengths))
    return mix(sums) + np.asarray(postings.lengths).astype(np.uint64)

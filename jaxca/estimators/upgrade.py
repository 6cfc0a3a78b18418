"""Document models of older formats, as today's objects. Each keeps its tokenising rules, solver and precision."""

import dataclasses
from typing import Any

import numpy as np

from jaxca.config.documents import DbowSettings, DocumentSettings
from jaxca.data.read import Documents, limits
from jaxca.data.text.reader import TextReader
from jaxca.data.text.spelling import Spelling
from jaxca.data.text.vocabulary import Vocabulary, keys_of
from jaxca.data.vectors import Rounded
from jaxca.embed import priors
from jaxca.embed.encoder import Encoder
from jaxca.embed.pooling import Pooling
from jaxca.embed.table import WordTable
from jaxca.embed.weighting import Normalizer, Weighting
from jaxca.estimators.document_model import DocumentModel, Record, index_texts
from jaxca.models.solver import Solver
from jaxca.search.collection import Collection, Part
from jaxca.search.label_files import gather_labels, label_part
from jaxca.storage.folder import Stored


def upgraded(stored: Stored) -> DocumentModel:
    """Open a model of format 1 or 2."""
    return _from_format_1(stored) if stored.version == 1 else _from_format_2(stored)


def _from_format_2(stored: Stored) -> DocumentModel:
    """Name the objective where a setting such as `window` selected it, so that retraining keeps it."""
    model = DocumentModel.restore(stored)
    requested = model.record.requested
    objective = model.record.settings["objective"]
    if DocumentSettings.of(requested).training.objective == objective:
        return model
    record = dataclasses.replace(model.record, requested=requested | {"objective": objective})
    return dataclasses.replace(model, record=record)


def _from_format_1(stored: Stored) -> DocumentModel:
    about, arrays, documents = stored.about, stored.arrays("arrays"), stored.about["lists"]["documents"]
    settings = DocumentSettings.of(about["settings"] | {"storage": "float32"})
    encoder = _encoder(settings, about["lists"]["words"], arrays["lexicon"], about["encoder"], arrays["encoder"])
    # Format 1 recorded plain defaults as if they had been asked for, which would tie a retraining to w-DBOW.
    unasked = vars(DbowSettings()).items()
    requested = {key: v for key, v in DocumentSettings.of(about["requested"]).given.items() if (key, v) not in unasked}
    change = int(np.count_nonzero(arrays["vectors"].any(1)) - arrays["lexicon"]["documents"]) * settings.start.spelling
    facts = about["history"], about["fingerprint"], about["columns"]
    record = Record(requested, settings.flat(), *facts, added=max(change, 0), removed=max(-change, 0))  # type: ignore[misc]
    return DocumentModel.of(encoder, _collection(encoder.reader, documents, arrays["vectors"]), record)


def _collection(reader: TextReader, documents: dict[str, Any], vectors: np.ndarray) -> Collection:
    texts = documents["texts"]
    whole = Documents(texts or [""] * len(vectors), documents["ids"], None, documents["columns"])
    parts = []
    for start in range(0, len(vectors), limits.SHARD_DOCUMENTS):
        rows = slice(start, start + limits.SHARD_DOCUMENTS)
        labels = label_part(gather_labels([whole[rows]], keep_texts=texts is not None), start).file
        index = index_texts(reader, texts[rows]) if texts else None
        parts.append(Part.of(Rounded.of(vectors[rows], "float32"), index, labels))
    return Collection(tuple(parts), documents["numbered"])


def _encoder(
    settings: DocumentSettings, words: list[str], lexicon: dict[str, Any], constants: dict[str, Any], arrays: Any
) -> Encoder:
    dbow, start, order = settings.dbow, settings.start, keys_of(words).argsort()
    counts, frequencies = lexicon["counts"][order], lexicon["frequencies"][order]
    tags = settings.weighting.by_network and settings.shifts.substitutes == "pos"
    reader = TextReader(settings.words, version=1, tags=tags, tagger=constants["tagger"])
    spelling = Spelling(start.vector_size, start.seed, lexicon.get("whitening")) if start.spelling else None
    rows, skipgram = (Rounded.of(arrays[n][order], "float32") if n in arrays else None for n in ("contexts", "words"))
    assert rows is not None
    form, idf = constants["weighting"], priors.idf(frequencies, int(lexicon["documents"]))
    logits, by_network = np.zeros(len(idf)), "regressor" in arrays
    if form["prior"]:
        logits = priors.log_rarity(frequencies, int(lexicon["documents"]), dbow.idf_knee, dbow.idf_fade)
    elif form["temperature"] and not by_network:
        logits = idf.astype(np.float64) / form["temperature"]
    for_shifts = (form["temperature"] if by_network else None), form["shift_power"], form["ceiling"]
    keep, saturation = priors.subsampling(counts, dbow.sample), 0.0 if form["prior"] else None
    solver = Solver(dbow.infer_steps, dbow.infer_rate, dbow.infer_negative, dbow.bias)
    shift_model = None
    if by_network:
        from jaxca.embed.context.shifts import Samples, ShiftModel, network_for

        further = settings.replace(infer_steps=dbow.target_steps, infer_negative=dbow.target_negative)
        first, own = (
            _encoder(further, words, lexicon, constants["first_round"], arrays["first_round"]),
            arrays["substitutes"],
        )
        vectors = first.table.word_vectors.take(order.argsort()[own["words"]])
        network = network_for(settings.weighting.weights, start.vector_size, settings.regressor, settings.shifts)
        samples = Samples(vectors, own["usual_groups"][np.append(order, -1)])
        shift_model = ShiftModel(first, network, arrays["regressor"], samples, settings.training.passage)
    return Encoder(
        reader,
        Vocabulary.of(words, words, lexicon["counts"]),
        WordTable(rows, spelling, dbow.start_norm, skipgram),
        Weighting(idf, logits, keep, saturation, *for_shifts, Normalizer(*form["normalizer"])),
        Pooling()
        if settings.training.objective == "skipgram"
        else Pooling(solver=solver, negatives=arrays["negatives"]),
        shift_model,
    )

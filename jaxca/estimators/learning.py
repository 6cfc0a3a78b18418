"""Learning from past queries and their right documents, and keeping the result only if it is no worse."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.data.vectors import Rounded
from jaxca.embed.fit.pairs import PairExamples, train_on_pairs
from jaxca.embed.teacher import blended, unblended
from jaxca.errors import JaxcaError, log
from jaxca.estimators.document_model import DocumentModel
from jaxca.estimators.past_queries import Pair, PastQueries
from jaxca.estimators.retraining import stored_documents
from jaxca.estimators.trial import MEASURE, Answers, Verdict, held_out_queries, judge, table_vectors
from jaxca.runtime.devices import Devices
from jaxca.search.collection import Part
from jaxca.train.run import Run

NEAREST = 30
"""The wrong documents that a query learns to tell from its own."""


def learn(run: Run, model: DocumentModel, pairs: list[Pair]) -> tuple[DocumentModel, dict[str, Any]]:
    """Return the model after learning from these pairs and those that it holds, and a report."""
    if not model.collection.labels.has_texts:
        raise JaxcaError(
            "cannot learn: the model was trained with keep_texts=false, and learning has to embed its documents again. "
            "Train a new one that keeps its texts."
        )
    known = _with_known_ids(model, pairs)
    earlier = model.past_queries.pairs() if model.past_queries else []
    every = list(dict.fromkeys([*earlier, *known]))
    report: dict[str, Any] = {
        "new_pairs": len(every) - len(earlier),
        "unknown_ids": len(pairs) - len(known),
        "measure": MEASURE,
    }
    if not report["new_pairs"]:
        log.info("The model has already learnt from all of these pairs.")
        return model, report | {"held_out": 0, "before": None, "after": None, "kept": False}
    learnt, verdict = _after_trial(run, model, every, earlier)
    if verdict.kept:
        learnt = dataclasses.replace(learnt, past_queries=PastQueries.of(every))
    return learnt, report | verdict._asdict()


def learn_again(run: Run, model: DocumentModel, past_queries: PastQueries) -> DocumentModel:
    """Return a retrained model after learning from the pairs of the old one. It holds them even if they do not help."""
    if not model.collection.labels.has_texts:
        log.warning("With keep_texts=false the past queries are dropped, with what was learnt from them.")
        return model
    learnt, _ = _after_trial(run, model, past_queries.pairs(), [])
    return dataclasses.replace(learnt, past_queries=past_queries)


def _with_known_ids(model: DocumentModel, pairs: list[Pair]) -> list[Pair]:
    """Return the pairs whose documents the model holds, and count the others."""
    labels = model.collection.labels
    held = labels.find(list({pair.id for pair in pairs}))
    unknown = [pair.id for pair in pairs if pair.id not in held]
    if not held:
        own = [record["id"] for record in labels.records(np.arange(min(len(model.collection), 3)))]
        raise JaxcaError(
            f"the model holds none of the pairs' documents: its ids are like {own}, and theirs like {unknown[:3]}. "
            "Train it with the id_column= that the pairs use."
        )
    if unknown:
        log.warning(
            f"Skipped {len(unknown):,} of the {len(pairs):,} pairs, whose ids the model does not hold, such as "
            f"{unknown[0]!r:.60}."
        )
    return [pair for pair in pairs if pair.id in held]


def _after_trial(
    run: Run, model: DocumentModel, pairs: list[Pair], earlier: list[Pair]
) -> tuple[DocumentModel, Verdict]:
    """Learn without some queries, and score those. If they are no worse off, return the model that learnt from all."""
    answers = _answers(pairs)
    questions = {query: answers[query] for query in held_out_queries(model.encoder.reader, pairs, earlier)}
    rest = {query: ids for query, ids in answers.items() if query not in questions}
    on_trial = _trained(run, "trial on pairs", model, rest) if rest else model
    verdict, ranking = judge(model, on_trial, questions, run.devices)
    if not verdict.kept:
        return model, verdict
    learnt = _trained(run, "pairs", model, answers)
    return dataclasses.replace(learnt, encoder=dataclasses.replace(learnt.encoder, ranking=ranking)), verdict


def _answers(pairs: Iterable[Pair]) -> Answers:
    answers: Answers = {}
    for query, document in pairs:
        answers.setdefault(query, []).append(document)
    return answers


def _trained(run: Run, name: str, model: DocumentModel, answers: Answers) -> DocumentModel:
    """Return the model with its table trained on these queries, and its documents embedded again."""
    run = dataclasses.replace(run, history=[])
    examples = _examples(model, answers, run.devices)
    encoder = train_on_pairs(run, name, model.encoder, examples, model.record.settings["seed"])
    parts = []
    with run.reporting("embedding", len(model.collection), "texts") as stage:
        for number, part in enumerate(model.collection.parts):
            blocks = list(stored_documents(model, number))
            vectors = table_vectors(encoder, blocks, run.devices)
            if encoder.teacher is not None:
                of_teacher = unblended(part.vectors.floats(), table_vectors(model.encoder, blocks, run.devices))
                vectors = blended(of_teacher, vectors)
            parts.append(Part.of(Rounded.of(vectors, model.storage), part.postings, part.label_file))
            stage.advance(len(part))
    collection = dataclasses.replace(model.collection, parts=tuple(parts))
    record = dataclasses.replace(model.record, history=model.record.history + run.history)
    return dataclasses.replace(model.with_encoder(encoder), collection=collection, record=record)


def _examples(model: DocumentModel, answers: Answers, devices: Devices) -> PairExamples:
    """Find each query's nearest wrong documents, and fetch those and the right ones."""
    collection = model.collection
    row_of = collection.labels.find(list({document for ids in answers.values() for document in ids}))
    right = [np.array([row_of[document] for document in ids]) for ids in answers.values()]
    queries = table_vectors(model.encoder, [Documents(list(answers))], devices)
    nearest = collection.vector_index.nearest(queries, min(NEAREST, len(collection)), devices, None)
    near = [np.setdiff1d(found.rows, own) for found, own in zip(nearest, right, strict=True)]
    rows = np.unique(np.concatenate(right + near))
    texts = collection.labels.texts_of(rows)

    def numbered(lists: list[Int[np.ndarray, " n"]]) -> Corpus:
        return Corpus(rows.searchsorted(np.concatenate(lists)), offsets_of(np.array([len(own) for own in lists])))

    teacher_vectors = None
    if model.encoder.teacher is not None:
        teacher_vectors = unblended(collection[rows], table_vectors(model.encoder, [Documents([*texts])], devices))
    return PairExamples(list(answers), texts, numbered(right), numbered(near), teacher_vectors)

"""Judging what a model has learnt from pairs, by queries that it has not seen."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float64

from jaxca.analysis.retrieval_scores import MEASURES, NDCG_DEPTH, retrieval_scores
from jaxca.data.read import Documents
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.reader import TextReader
from jaxca.embed.encoder import Encoder
from jaxca.embed.teacher import Vectors
from jaxca.errors import log
from jaxca.estimators import searching
from jaxca.estimators.document_model import DocumentModel
from jaxca.estimators.past_queries import Pair
from jaxca.runtime.devices import Devices
from jaxca.search.ranking import RankingWeights

MEASURE = MEASURES[0]
HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 2000
RANKINGS = ({"lexical": 0.05, "feedback": 0.3}, {"lexical": 0.015, "feedback": 0.3})
"""Learning makes the cosines say more. Search then leans less on the words, if the held-out queries gain by that."""
LEAST_FOR_RANKING = 30
LEAST_GAIN = 0.003
"""Fewer held-out queries, or a smaller gain, would make that choice by chance."""
LEAST_FOR_CHANCE = 10
"""Fewer held-out queries cannot tell pairs from noise, and so few pairs do little harm."""

Answers = dict[str, list[str]]
"""The ids of each query's right documents."""
Scores = Float64[np.ndarray, " queries"]


class Verdict(NamedTuple):
    """What a trial on held-out queries showed."""

    held_out: int
    before: float
    after: float
    kept: bool


def held_out_queries(reader: TextReader, pairs: list[Pair], earlier: list[Pair]) -> list[str]:
    """Choose queries to judge by, in random order, among those that the model has not learnt from if there are any.

    Queries of the same words stay together, so that none is judged after learning from its twin.
    """
    learnt = {pair.query for pair in earlier}
    unseen = [pair.query for pair in pairs if pair.query not in learnt]
    queries = list(dict.fromkeys(unseen or [pair.query for pair in pairs[len(earlier) :]]))
    keys = keys_of([" ".join(sorted(words)) for words in reader.tokenize(queries)])
    distinct = np.unique(keys)
    last = distinct[min(math.ceil(HELD_OUT_SHARE * len(distinct)), MOST_HELD_OUT) - 1]
    return [queries[number] for number in keys.argsort(kind="stable").tolist() if keys[number] <= last]


def judge(
    old: DocumentModel, new: DocumentModel, questions: Answers, devices: Devices
) -> tuple[Verdict, dict[str, float]]:
    """Compare two models on these queries, and return the ranking weights that suit the new one too."""
    answers = list(questions.values())
    ranking = old.encoder.ranking
    before = _scores(_results(old, questions, ranking, devices), answers)
    results = _results(new, questions, ranking, devices)
    for candidate in RANKINGS:
        if len(questions) < LEAST_FOR_RANKING or candidate["lexical"] >= RankingWeights(**ranking).lexical:
            continue
        other_results = _results(new, questions, candidate, devices)
        if _scores(other_results, answers).mean() > _scores(results, answers).mean() + LEAST_GAIN:
            ranking = candidate
            results = other_results
    after = _scores(results, answers)

    # Mixed-up pairs spoil a model, yet score next to nothing before and after, and so would seem no worse.
    by_chance = _scores(results, answers[1:] + answers[:1])
    is_noise = len(questions) >= LEAST_FOR_CHANCE and not (_is_clear(after - before) or _is_clear(after - by_chance))
    verdict = Verdict(
        len(questions), float(before.mean()), float(after.mean()), bool(after.mean() >= before.mean()) and not is_noise
    )
    message = (
        f"nDCG@10 of the held-out queries ({len(questions):,}): {verdict.before:.3f} before learning, "
        f"{verdict.after:.3f} after."
    )
    if is_noise:
        log.warning(f"{message} That is no better than chance, so nothing is learnt. Check the pairs' ids.")
    elif not verdict.kept:
        log.warning(f"{message} The pairs make search worse, so nothing is learnt from them.")
    else:
        log.info(message)
    return verdict, dict(ranking)


def table_vectors(encoder: Encoder, blocks: list[Documents], devices: Devices) -> Vectors:
    """Return the unit vectors that an encoder gives some texts."""
    return np.concatenate([pooled.codes for pooled in encoder.embed_all(encoder.read(blocks), "float32", devices)])


def _results(
    model: DocumentModel, queries: Iterable[str], ranking: dict[str, float], devices: Devices
) -> list[dict[str, float]]:
    """Search, and return each query's scores by id."""

    def embed(texts: list[Any]) -> Vectors:
        return table_vectors(model.encoder, [Documents(texts)], devices)

    wanted = searching.Selection(model, NDCG_DEPTH)
    weights = RankingWeights(**ranking)
    found = searching.search(model, list(queries), embed, wanted, devices, ranking=weights, warn=False)
    return [{hit["id"]: hit["score"] for hit in hits} for hits in found]


def _scores(results: list[dict[str, float]], answers: list[list[str]]) -> Scores:
    pairs = zip(results, answers, strict=True)
    return np.array([retrieval_scores(found, dict.fromkeys(ids, 1))[MEASURE] for found, ids in pairs])


def _is_clear(gains: Scores) -> bool:
    """Tell whether the mean gain is more than two of its standard errors."""
    return bool(gains.mean() > 2 * gains.std(ddof=1) / math.sqrt(len(gains)))

"""nDCG, recall and reciprocal rank of rankings against judgements, as `trec_eval` defines them."""

import math
from collections.abc import Iterable, Mapping

NDCG_DEPTH = 10
DEPTH = 100
MEASURES = (f"ndcg@{NDCG_DEPTH}", f"recall@{DEPTH}", "mrr")


def retrieval_scores(scores: Mapping[str, float], grades: Mapping[str, int]) -> dict[str, float]:
    """Score one query's documents, in `trec_eval`'s order: of equal scores, the later id first."""
    ranked = sorted(scores, key=lambda label: (scores[label], label), reverse=True)[:DEPTH]
    gains = [max(grades.get(label, 0), 0) for label in ranked]
    ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
    if not ranks:
        return dict.fromkeys(MEASURES, 0.0)
    return dict(zip(MEASURES, (_dcg(gains) / _dcg(ideal), len(ranks) / len(ideal), 1 / ranks[0]), strict=True))


def _dcg(gains: Iterable[int]) -> float:
    return sum(gain / math.log2(rank + 2) for rank, gain in zip(range(NDCG_DEPTH), gains, strict=False))

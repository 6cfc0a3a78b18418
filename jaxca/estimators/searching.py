"""Searching a document model, by vectors alone or together with words, and scoring the results."""

import math
import numbers
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxca.analysis.retrieval_scores import DEPTH, MEASURES, retrieval_scores
from jaxca.data.read.documents import Text, as_label, as_string
from jaxca.errors import JaxcaError, log
from jaxca.estimators.document_model import DocumentModel
from jaxca.runtime.devices import Devices
from jaxca.search.dense import Vectors
from jaxca.search.found import Found, Mask, Rows
from jaxca.search.labels import CHUNK_COLUMNS, HIT_FIELDS, KEPT, Labels
from jaxca.search.ranking import Ranker, RankingWeights

Hits = list[list[dict[str, Any]]]
Embed = Callable[[list[Text]], Vectors]

_WIDENING = 4
"""To get one hit for each value of a column, a search asks for this many times more rows until it has enough."""


class Selection:
    """Which hits a caller wants.

    They are at most `k`, meet the conditions `where`, and score at least `min_score`. Of those with the same value in
    the kept column `distinct`, only the best is wanted.
    """

    def __init__(
        self,
        model: DocumentModel,
        k: int,
        where: Any = None,
        min_score: float | None = None,
        distinct: str | None = None,
    ) -> None:
        if not isinstance(k, numbers.Integral) or k < 1:
            raise JaxcaError(f"k must be a whole number from 1, not {k!r}.")
        if min_score is not None and not (isinstance(min_score, numbers.Real) and -math.inf <= min_score <= 1):
            raise JaxcaError(f"the least score must be a number up to 1, which no score exceeds, not {min_score!r}.")
        if distinct is not None and distinct not in model.collection.labels.column_names:
            raise JaxcaError(
                f"there is no kept column {distinct!r} to take one hit for each value of "
                f"(kept: {', '.join(model.collection.labels.column_names) or 'none'}). Train with keep_columns=."
            )
        self.k: int = min(int(k), len(model.collection))
        self.allowed: Mask = None if where is None else model.filters.mask(where)
        self.distinct: str | None = distinct
        self._least: float | None = min_score
        self._labels: Labels = model.collection.labels

    def of(self, found: Found) -> Found:
        """Return the wanted ones among allowed rows that are in order."""
        if self._least is not None:
            found = found.where(found.scores.astype(float) >= self._least)
        if self.distinct is not None:
            found = found.where(self._first_of_their_values(found.rows, self.distinct)).best(self.k)
        return found

    def may_lack(self, found: Found, asked: int) -> bool:
        """Tell whether more than the `asked` best rows would add a hit."""
        if self.distinct is None or len(found.rows) < asked:
            return False
        scores_suffice = self._least is None or float(found.scores[-1]) >= self._least
        return scores_suffice and len(self.of(found).rows) < self.k

    def _first_of_their_values(self, rows: Rows, column: str) -> Bool[np.ndarray, " rows"]:
        """Tell which rows are the first with their value. An empty cell is like no other."""
        field = KEPT + column if column in HIT_FIELDS else column
        seen: set[str] = set()
        is_first = []
        for record in self._labels.records(rows):
            value = record[field]
            is_first.append(not value or str(value) not in seen)
            seen.add(str(value))
        return np.array(is_first, bool)


def similar(
    model: DocumentModel, queries: Vectors, own: Int[np.ndarray, " queries"] | None, wanted: Selection, devices: Devices
) -> Hits:
    """Return the nearest documents by cosine, without each query's `own` row."""
    found = model.collection.vector_index.nearest(queries, wanted.k + (own is not None), devices, wanted.allowed)
    if own is not None:
        found = [one.where(one.rows != row).best(wanted.k) for one, row in zip(found, own.tolist(), strict=True)]
    return model.collection.hits(list(map(wanted.of, found)))


def search(
    model: DocumentModel,
    queries: Sequence[Text],
    embed: Embed,
    wanted: Selection,
    devices: Devices,
    syntax: bool = False,
    exact: bool = False,
    marks: Sequence[str] | None = None,
    ranking: RankingWeights | None = None,
    warn: bool = True,
) -> Hits:
    """Return the best documents by words and vectors. With `marks`, they get their passages.

    `embed` gives the queries' vectors, and `ranking` takes the place of the model's own weights. With `warn`,
    queries that share no word with any document get a notice.
    """
    if marks is not None and not (isinstance(marks, Sequence) and [type(mark) for mark in marks] == [str, str]):
        raise JaxcaError(f"marks must be two strings, such as ('[', ']'), or None for no passages, not {marks!r:.60}.")
    ranker = Ranker(model.collection.vector_index, ranking or ranking_weights(model), devices, exact)
    asked = wanted.k if wanted.distinct is None else _WIDENING * wanted.k
    results = model.searcher.search(queries, embed, ranker, asked, wanted.allowed, syntax)
    knows_other_words = model.encoder.teacher is not None or model.past_queries is not None
    if warn and not knows_other_words:
        _note_unknown(
            [query for query, result in zip(queries, results, strict=True) if result.is_unknown], len(queries)
        )
    lacking = [number for number, result in enumerate(results) if wanted.may_lack(result.found, asked)]
    while lacking:
        asked *= _WIDENING
        again = model.searcher.search([queries[i] for i in lacking], embed, ranker, asked, wanted.allowed, syntax)
        for number, result in zip(lacking, again, strict=True):
            results[number] = result
        lacking = [number for number in lacking if wanted.may_lack(results[number].found, asked)]
    hits = model.collection.hits([wanted.of(result.found) for result in results])
    if marks and model.collection.labels.has_texts:
        model.searcher.add_passages(hits, [result.marked_terms for result in results], marks)
    return hits


def ranking_weights(model: DocumentModel) -> RankingWeights:
    """Return a model's weights. Chunks get no feedback, which would only lift the best file's other chunks."""
    is_chunked = CHUNK_COLUMNS.issubset(model.collection.labels.column_names)
    return RankingWeights(**({"feedback": 0.0} if is_chunked else {}) | model.encoder.ranking)


def _note_unknown(unknown: list[Text], count: int) -> None:
    if unknown:
        which = "the query" if count == 1 else f"{len(unknown):,} of the {count:,} queries, such as {unknown[0]!r:.60}"
        log.warning(f"No document holds any word of {which}.")


def evaluate(
    model: DocumentModel, queries: Any, qrels: Any, embed: Embed, devices: Devices, exact: bool, reading: dict[str, Any]
) -> dict[str, float]:
    """Return the number of queries that have judgements, and their mean scores.

    If some have none, `unjudged` is their number.
    """
    from jaxca.data.read import read_judgements, read_queries

    if isinstance(queries, Mapping):
        texts = {as_label(label): text for label, text in queries.items()}
    else:
        documents = read_queries(queries, **reading)
        texts = dict(zip(documents.ids or (), documents.texts, strict=True))
    if not isinstance(qrels, Mapping):
        qrels = read_judgements(qrels, encoding=reading.get("encoding"))
    judged = {as_label(query): {as_label(d): grade for d, grade in own.items()} for query, own in qrels.items()}
    names = [name for name in texts if judged.get(name)]
    _check_judgements(model, list(texts), judged, names)
    found = search(model, [texts[name] for name in names], embed, Selection(model, DEPTH), devices, exact=exact)
    runs = ({hit["id"]: hit["score"] for hit in hits} for hits in found)
    scores = [retrieval_scores(run, judged[name]) for name, run in zip(names, runs, strict=True)]
    _note_own_documents({name: texts[name] for name in names}, found, judged)
    counts: dict[str, float] = {"queries": len(names)}
    if len(names) < len(texts):
        counts["unjudged"] = len(texts) - len(names)
        log.warning(f"{len(texts) - len(names):,} of the {len(texts):,} queries have no judgements, and are left out.")
    return counts | {name: statistics.fmean(one[name] for one in scores) for name in MEASURES}


def _note_own_documents(queries: dict[str, Text], found: Hits, judged: dict[str, dict[str, int]]) -> None:
    """Give notice of queries that find a stored document with their own id first, where no judgement expects it."""
    count = 0
    for (name, text), hits in zip(queries.items(), found, strict=True):
        if hits and hits[0]["id"] == name and name not in judged[name]:
            count += as_string(text) in hits[0].get("text", as_string(text))
    if count:
        log.warning(
            f"{count:,} queries are also documents, and find themselves first. As in trec_eval, that counts as a wrong "
            "hit, whereas BEIR drops a hit with its query's id. Remove those documents to compare with BEIR."
        )


def _check_judgements(
    model: DocumentModel, queries: list[str], judged: dict[str, dict[str, int]], scored: list[str]
) -> None:
    """Refuse ids that do not fit at all, and give notice of those that are missing."""
    if not scored:
        raise JaxcaError(
            f"no query has judgements: the queries' ids are like {queries[:3]}, and the judged ones like "
            f"{list(judged)[:3]}. Check that the files belong together, or choose the ids with id_column=."
        )
    relevant = list(dict.fromkeys(label for name in scored for label, grade in judged[name].items() if grade > 0))
    held = model.collection.labels.find(relevant)
    own = [record["id"] for record in model.collection.labels.records(np.arange(min(len(model.collection), 3)))]
    if own == ["0", "1", "2"] and not model.record.columns.get("id_column") and held:
        advice = "If the corpus has ids of its own, train with id_column=."
        if set(relevant) - set(held) == {str(model.collection.next_number)}:
            raise JaxcaError(f"the model numbers its documents from 0, but the judgements count from 1. {advice}")
        log.info(f"The model's ids are row numbers from 0. {advice}")
    if relevant and not held:
        raise JaxcaError(
            f"the model holds none of the relevant documents: its ids are like {own}, and theirs like "
            f"{relevant[:3]}. Train it with the id_column= that the judgements use."
        )
    if len(held) < len(relevant):
        log.warning(
            f"The model lacks {len(relevant) - len(held):,} of the {len(relevant):,} relevant documents, which count "
            "as missed. Was it trained on the whole corpus, with the id_column= that the judgements use?"
        )
    missing = sum(map(bool, judged.values())) - len(scored)
    if missing:
        log.warning(f"{missing:,} judged queries are not among the queries, and are left out.")

"""The scorecard: one set of settings on thirteen public data sets, beside LSA, BM25, WordLlama and MiniLM.

    python scripts/scorecard.py DATA -o WORK [--only PATTERN] [--seeds 3] [--set KEY=VALUE]... [--sets NAME,NAME]

WORK keeps the peers' scores, which are computed once. With `--set`, the default row is replaced by that variant.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import encoders
import numpy as np
import typer
from corpora import Results, markdown, write_table
from scipy import sparse
from scored_sets import LABELLED, SETS, SINGLE, ScoredSet, scored_set

import jaxca
from jaxca.config.settings import gather

COLUMNS = ("Retrieval", "Neighbours", "k-means", *SINGLE.values(), "STS 2012–14")
Scores = dict[str, float]
DEFAULT = "jaxca"
VARIANTS: dict[str, dict[str, Any]] = {
    DEFAULT: {},
    "jaxca, `weights=idf`": {"weights": "idf"},
    "jaxca, untrained": {"passage_rate": 0, "epochs": 1},
    "jaxca, `objective=dbow`": {"objective": "dbow"},
    "jaxca, MiniLM start": {"init_vectors": "sentence-transformers/all-MiniLM-L6-v2"},
    "jaxca, `storage=int8`": {"storage": "int8"},
    "jaxca, `batch_size=65536`": {"batch_size": 65536},
}
MEAN_WEIGHTS = "jaxca, each word's mean weight"


def ours(settings: dict[str, Any], data: ScoredSet, seed: int) -> Scores:
    model = jaxca.Doc2Vec(**settings, seed=seed).fit(data.texts)
    stored = settings.get("storage") == "int8"  # `transform` does not round to 8 bits
    return data.scores(lambda texts: model.vectors if stored and texts is data.texts else model.transform(texts))


def with_mean_weights(data: ScoredSet, seed: int) -> Scores:
    """Score the control for context: every occurrence of a term gets that term's mean context factor."""
    model, plain = (jaxca.Doc2Vec(weights=weights, seed=seed).fit(data.texts) for weights in ("context", "idf"))
    encoder = model.model.encoder
    tokens = [word for words, _ in plain.word_weights(data.texts) for word in words]
    psi, prior = (np.concatenate([row.weights for row in one.word_weights(data.texts)]) for one in (model, plain))
    rows = encoder.vocabulary.look_up(tokens, encoder.reader.terms)[0]
    factors = np.bincount(rows, psi / prior) / np.bincount(rows)
    offsets = np.cumsum([0, *(len(row.tokens) for row in plain.word_weights(data.texts))])
    weights = sparse.csr_array((prior * factors[rows], rows, offsets))
    return data.scores(lambda _: weights @ encoder.table.rows.floats())


def table(results: dict[str, Scores]) -> str:
    """Average over the seeds and then over the sets. A column that lacks one of its sets stays empty."""
    cells: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for key, scores in results.items():
        row, name, _ = key.split("|")
        for column, score in scores.items():
            cells[row][column][name].append(100 * score)
    whole = {column: max(len(row[column]) for row in cells.values()) for column in COLUMNS}

    def mean(sets: dict[str, list[float]], column: str) -> str | None:
        return f"{np.mean([np.mean(x) for x in sets.values()]):.1f}" if 0 < len(sets) == whole[column] else None

    return markdown(["", *COLUMNS], [[name, *(mean(row[c], c) for c in COLUMNS)] for name, row in cells.items()])


def main(
    data: Path,
    work: Annotated[Path, typer.Option("--output", "-o")],
    only: Annotated[str, typer.Option(help="Score the rows that match this regular expression.")] = "",
    seeds: int = 3,
    sets: Annotated[str, typer.Option(help="Leave out the other sets, to keep them unseen.")] = ",".join(SETS),
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    docs: Annotated[bool, typer.Option("--docs", help="Write the table into docs/benchmarks.md.")] = False,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    load, cached, results = cache(partial(scored_set, data)), Results(work / "peers.json"), {}
    variants = VARIANTS | {DEFAULT: gather(None, {}, assignments or ())}
    rows: dict[str, Callable[..., Scores]] = {name: partial(ours, settings) for name, settings in variants.items()}
    for row, score in (rows | {MEAN_WEIGHTS: with_mean_weights} | encoders.PEERS).items():
        for name in sets.split(",") if re.search(only, row) else ():
            if row in encoders.PEERS:
                results[f"{row}|{name}|0"] = cached.once(f"{row}|{name}", lambda: score(load(name)))  # noqa: B023
            elif row != MEAN_WEIGHTS or name in LABELLED:
                for seed in range(seeds):
                    results[f"{row}|{name}|{seed}"] = score(load(name), seed)
    for key, scores in results.items():
        print(key, *(f"{column} {100 * score:.1f}" for column, score in scores.items()))
    print(table(results))
    if docs:
        write_table("benchmarks.md", "scorecard", table(results))


if __name__ == "__main__":
    typer.run(main)

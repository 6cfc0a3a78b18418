"""The scorecard: one set of settings on thirteen public data sets, beside BM25, LSA, gensim, WordLlama and MiniLM.

    python scripts/scorecard.py DATA -o WORK [--only PATTERN] [--seeds 3] [--set KEY=VALUE]... [--sets NAME,NAME]

WORK keeps the peers' scores, which are computed once. With `--set`, the first row is that variant of the defaults.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import encoders
import numpy as np
import typer
from corpora import Results, markdown, write_table
from scipy import sparse
from scored_sets import LABELLED, RETRIEVAL, SETS, SINGLE, ScoredSet, scored_set

import jaxca
from jaxca.config.settings import gather

COLUMNS = ("Retrieval", "Neighbours", "k-means", *SINGLE.values(), "STS 2012–14")
Scores = dict[str, float]
Fit = Callable[..., jaxca.Doc2Vec]
"""From settings to a model of one set, with one seed."""


class Row(NamedTuple):
    settings: dict[str, Any]
    sets: tuple[str, ...] = SETS
    control: str | None = None
    """What replaces an occurrence's context factor: its word's `mean`, or another one of its text's, `shuffled`."""


SHORT, ALONE = ("sts", "banking"), {"weights": "cnn", "prior": "none"}
OURS = {
    "jaxca": Row({}),
    "untrained": Row({"passage_rate": 0, "epochs": 1}),
    "`objective=dbow`": Row({"objective": "dbow"}),
    "a MiniLM start": Row({"init_vectors": "sentence-transformers/all-MiniLM-L6-v2"}, (*RETRIEVAL, *LABELLED, *SHORT)),
    "`storage=int8`": Row({"storage": "int8"}),
}
STUDY = {
    "`none`": Row({"weights": "none"}, SHORT),
    "`idf`": Row({"weights": "idf"}),
    "`context`, as each word's mean": Row({}, (*LABELLED, *SHORT), "mean"),
    "`context`, shuffled": Row({}, (*LABELLED, *SHORT), "shuffled"),
    "`cnn`": Row({"weights": "cnn"}, SHORT),
    "`cnn`, its own factor shuffled": Row({"weights": "cnn"}, SHORT, "shuffled"),
    "`gru`": Row({"weights": "gru"}, ("sts",)),
    "`cnn` alone": Row(ALONE, SHORT),
    "`cnn` alone, shuffled": Row(ALONE, SHORT, "shuffled"),
}


def score(row: Row, data: ScoredSet, fit: Fit, seed: int) -> Scores:
    model = fit(**row.settings)
    if row.control:
        return data.scores(lambda texts: controlled(row, texts, fit, seed))
    stored = row.settings.get("storage") == "int8"  # `transform` does not round to 8 bits
    return data.scores(lambda texts: model.vectors if stored and texts is data.texts else model.transform(texts))


def controlled(row: Row, texts: list[str], fit: Fit, seed: int) -> np.ndarray:
    """Pool the model's own word vectors, with the row's control in place of the factor that its weights add."""
    below = {"weights": "none" if row.settings is ALONE else "context" if row.settings else "idf"}
    own, plain = (fit(**settings).word_weights(texts) for settings in (row.settings, below))
    psi, prior = (np.concatenate([text.weights for text in weighed]) for weighed in (own, plain))
    encoder, lengths = fit(**row.settings).model.encoder, [len(text.tokens) for text in own]
    rows = encoder.vocabulary.look_up([word for text in own for word in text.tokens], encoder.reader.terms)[0]
    if row.control == "mean":
        factors = (np.bincount(rows, psi / prior) / np.bincount(rows))[rows]
    else:
        owners = np.repeat(range(len(own)), lengths)
        factors = (psi / prior)[np.lexsort((np.random.default_rng(seed).random(len(rows)), owners))]
    return sparse.csr_array((prior * factors, rows, np.cumsum([0, *lengths]))) @ encoder.table.rows.floats()


def table(results: dict[str, Scores], names: list[str]) -> str:
    """Average over the seeds and then over the sets. A column that lacks one of its sets stays empty."""
    cells: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for key, scores in results.items():
        row, name, _ = key.split("|")
        for column, value in scores.items():
            cells[row][column][name].append(100 * value)
    whole = {column: max(len(row[column]) for row in cells.values()) for column in COLUMNS}

    def mean(sets: dict[str, list[float]], column: str) -> str | None:
        return f"{np.mean([np.mean(x) for x in sets.values()]):.1f}" if 0 < len(sets) == whole[column] else None

    return markdown(["", *COLUMNS], [[n, *(mean(cells[n][c], c) for c in COLUMNS)] for n in names if n in cells])


def main(
    data: Path,
    work: Annotated[Path, typer.Option("--output", "-o")],
    only: Annotated[str, typer.Option(help="Score the rows that match this regular expression.")] = "",
    seeds: int = 3,
    sets: Annotated[str, typer.Option(help="Leave out the other sets, to keep them unseen.")] = ",".join(SETS),
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep jaxca's scores from the last run too.")] = False,
    docs: Annotated[bool, typer.Option("--docs", help="Write the tables into docs/.")] = False,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    peers, ours, results = Results(work / "peers.json"), Results(work / "ours.json"), {}
    if not resume:
        ours.clear()
    rows = OURS | STUDY | {"jaxca": Row(gather(None, {}, assignments or ()))}
    for name in sets.split(","):
        scored = scored_set(data, name)
        for peer in filter(partial(re.search, only), encoders.PEERS):
            results[f"{peer}|{name}|0"] = peers.once(f"{peer}|{name}", partial(encoders.PEERS[peer], scored))
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as stages:
                fit = cache(partial(fitted, scored.texts, stages, seed=seed))
                for title, row in rows.items():
                    if re.search(only, title) and name in row.sets:
                        key = f"{title}|{name}|{seed}"
                        results[key] = ours.once(key, partial(score, row, scored, fit, seed))
    scorecard, study = table(results, [*OURS, *encoders.PEERS]), table(results, ["jaxca", *STUDY])
    print(scorecard, study, sep="\n")
    if docs:
        write_table("benchmarks.md", "scorecard", scorecard)
        write_table("paper.md", "study", study.replace("| jaxca |", "| `context`, the default |"))


def fitted(texts: list[str], stages: str, **settings: Any) -> jaxca.Doc2Vec:
    by_network = settings.get("weights") in ("cnn", "gru")
    return jaxca.Doc2Vec(**settings).fit(texts, cache_dir=stages if by_network else None)


if __name__ == "__main__":
    typer.run(main)

import json

import numpy as np
import pytest

from jaxca import bench
from jaxca.bench import runner, worker


class WorkerInThisProcess:
    """Runs real cells where JAX is already loaded."""

    def __init__(self, first, place):
        self.system = first.system

    def run(self, cell):
        worker.run_cell(cell)

    def close(self):
        pass

    kill = close


@pytest.fixture(scope="session")
def run_here(data, tmp_path_factory):
    """`run_here(recipe)` is `bench.run` on `data`, with no other process."""

    def run(recipe):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runner, "Worker", WorkerInThisProcess)
            return bench.run(recipe, tmp_path_factory.mktemp("results"), data=data, jobs=1)

    return run


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    """A small dataset of each layout. Labels and judgements are noisy, so that no figure is a trivial 1."""
    pytest.importorskip("bm25s")
    folder = tmp_path_factory.mktemp("data")
    random = np.random.default_rng(0)

    def write(name, rows):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    documents = zip(corpus.ids, corpus.tokens, strict=True)
    write("beir/corpus.jsonl", [{"_id": key, "title": own[1], "text": " ".join(own[2:])} for key, own in documents])
    write("beir/queries.jsonl", [{"_id": f"q{row}", "text": " ".join(corpus.tokens[row][:3])} for row in range(13)])
    judged = [
        f"q{query}\tdoc-{row}\t{random.integers(3)}\n" for query in range(12) for row in range(query % 4, 240, 12)
    ]
    (folder / "beir/qrels").mkdir()
    (folder / "beir/qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(judged))

    labels = np.where(random.random(240) < 0.3, random.integers(4, size=240), corpus.topics)
    write("labelled.jsonl", [{"text": t, "label": f"class {n}"} for t, n in zip(corpus.texts, labels, strict=True)])

    pairs = [(row, row + 1 + row % 5) for row in range(120)]
    ratings = [3 * (corpus.topics[a] == corpus.topics[b]) + random.integers(3) for a, b in pairs]
    lines = [f"{rating}\t{corpus.texts[a]}\t{corpus.texts[b]}\n" for rating, (a, b) in zip(ratings, pairs, strict=True)]
    (folder / "pairs.tsv").write_text("".join(lines))
    return folder

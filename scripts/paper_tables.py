"""Tables 2, 3 and 4 and Figures 3 and 4 of "Context Aware Document Embedding", ours beside the published.

    python scripts/paper_tables.py STS_FOLDER -o OUT [--stanza-dir DIR] [--vectors FILE] [--corpus FILE]

Stop it at any time: the same command goes on from the finished rows and stages in OUT.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from corpora import Rated, Results, markdown

import jaxca
from jaxca.analysis.pictures import draw_map, draw_weights
from jaxca.data.correlations import pearson

CONFIGS = Path(__file__).parent.parent / "configs"
DOMAINS = ("answers-forums", "answers-students", "belief", "headlines", "images")
PUBLISHED = {
    "Mean of skip-gram vectors, outside corpus": (0.516, 0.661, 0.607, 0.731, 0.678),
    "DBOW inferred, outside corpus": (0.647, 0.640, 0.764, 0.768, 0.781),
    "DBOW": (0.666, 0.628, 0.713, 0.746, 0.789),
    "DBOW, pretrained start": (0.675, 0.654, 0.773, 0.782, 0.800),
    "w-DBOW (IDF)": (0.656, 0.660, 0.760, 0.788, 0.787),
    "CA (CNN), pos": (0.670, 0.683, 0.772, 0.785, 0.793),
    "CA (GRU), pos": (0.662, 0.676, 0.764, 0.787, 0.793),
    "CA (CNN), global": (0.663, 0.673, 0.760, 0.786, 0.800),
    "CA (GRU), global": (0.668, 0.675, 0.761, 0.786, 0.792),
}
SENTENCE = "Voltage is the difference between a positive and negative terminal on the battery."
PUBLISHED_TABLE_4 = {
    "CNN": ([393, 157, 98, 385, 200, 96, 324, 99, 322, 328, 122, 53, 230, 15], 0.915),
    "GRU": (
        [5.037, 8.847, 10.168, 7.153, 8.957, 10.039, 5.916, 9.334, 6.017, 5.393, 10.349, 10.476, 6.889, 10.57],
        -0.845,
    ),
}
TEMPERATURES = {"idf": (2.75, 5.5, 11.0), "cnn": (1 / 14, 1 / 7, 1 / 3.5), "gru": (1 / 14, 1 / 7, 1 / 3.5)}
DEVELOPMENT = "2014/headlines"


def main(
    sts_folder: Path,
    output: Annotated[Path, typer.Option("--output", "-o")],
    stanza_dir: Annotated[Path | None, typer.Option(help="A stanza model folder, for the pos rows.")] = None,
    vectors: Annotated[Path | None, typer.Option(help="Word vectors in place of Wikipedia's.")] = None,
    corpus: Annotated[Path | None, typer.Option(help="A large corpus in place of Wikipedia.")] = None,
    at_most: Annotated[int, typer.Option(help="Stop after this many new models.")] = 1000,
) -> None:
    output.mkdir(parents=True, exist_ok=True)
    sts, results = Rated.sts(sts_folder), Results(output / "results.json")
    shown = np.flatnonzero(np.char.startswith(sts.sets, "2015"))[:2000]
    limit = len(results) + at_most

    def run(name: str, recipe: str, train_on: Any = None, **changes: Any) -> dict[str, Any]:
        def compute() -> dict[str, Any]:
            if len(results) >= limit:
                raise SystemExit("Stopped at --at-most. Run it again to go on.")
            settings = tomllib.loads((CONFIGS / f"{recipe}.toml").read_text()) | changes
            model = jaxca.Doc2Vec(**settings).fit(train_on or sts.texts, cache_dir=output / "stages")
            embedded = model.transform(sts.texts) if train_on else model.vectors
            np.save(output / f"{name}.npy", embedded[shown])
            measures = ("weights", "idf", "activity") if model.weights in ("cnn", "gru") else ("weights", "idf")
            return {
                "name": name,
                "temperature": model.temperature,
                "development": sts.pearson(embedded, DEVELOPMENT).popitem()[1],
                "test": list(sts.pearson(embedded, "2015").values()),
                "sentence": {
                    measure: model.word_weights([SENTENCE], measure)[0].weights.tolist() for measure in measures
                },
            }

        return results.once(name, compute)

    @cache
    def curve(weights: str, substitutes: str = "global") -> list[dict[str, Any]]:
        pos = {"substitutes": "pos", "samples": 10, "stanza_dir": stanza_dir} if substitutes == "pos" else {}
        return [
            run(f"{weights}-{substitutes}-{t:.4g}", f"paper-{weights}", temperature=t, **pos)
            for t in TEMPERATURES[weights]
        ]

    rows = {"DBOW": run("dbow", "paper-dbow")}
    if vectors:
        rows["DBOW, pretrained start"] = run("pretrained", "paper-dbow", init_vectors=vectors)
    if corpus:
        rows["Mean of skip-gram vectors, outside corpus"] = run(
            "skipgram", "word-vectors", corpus, weights="none", spelling=False
        )
        rows["DBOW inferred, outside corpus"] = run("inferred", "paper-dbow", corpus, epochs=2, min_count=5)
    kinds = ("pos", "global") if stanza_dir else ("global",)
    curves = {"w-DBOW (IDF)": curve("idf")}
    curves |= {f"CA ({net.upper()}), {kind}": curve(net, kind) for kind in kinds for net in ("cnn", "gru")}
    rows |= {name: max(runs, key=lambda run: run["development"]) for name, runs in curves.items()}
    networks = {net: rows[f"CA ({net}), {kinds[0]}"] for net in ("CNN", "GRU")}

    stand_ins = ", ".join(file.name for file in (corpus, vectors) if file) or "nothing"
    report = "## Tables 2 and 3: STS 2015\n\nOurs, with the published figure in brackets. "
    report += f"In place of Wikipedia: {stand_ins}.\n\n"
    report += (
        scores_table(rows) + "\n## Temperature\n\n" + curves_table(curves) + "\n## Table 4\n\n" + table_4(networks)
    )
    (output / "tables.md").write_text(report, encoding="utf-8")
    print(report)

    bars = [(f"CA ({net})", words(), np.array(row["sentence"]["weights"])) for net, row in networks.items()]
    draw_weights(
        output / "figure-4.png",
        [*bars, ("w-DBOW (IDF)", words(), np.array(rows["w-DBOW (IDF)"]["sentence"]["weights"]))],
    )
    mapped = ("DBOW", "DBOW, pretrained start", f"CA (CNN), {kinds[0]}", f"CA (GRU), {kinds[0]}", "w-DBOW (IDF)")
    panels = {name: np.load(output / f"{rows[name]['name']}.npy") for name in mapped if name in rows}
    draw_map(output / "figure-3.png", panels, [sts.sets[i].split("/")[1].removesuffix(".test") for i in shown])


def words() -> list[str]:
    return [*SENTENCE.lower().removesuffix(".").split(), "."]


def scores_table(rows: dict[str, dict[str, Any]]) -> str:
    def cells(name: str) -> list[str]:
        ours, theirs = ([*scores, np.mean(scores)] for scores in (rows[name]["test"], PUBLISHED[name]))
        return [f"{a:.3f} ({b:.3f})".replace("0.", ".") for a, b in zip(ours, theirs, strict=True)]

    return markdown(["", *DOMAINS, "mean"], [[name, *cells(name)] for name in PUBLISHED if name in rows])


def curves_table(curves: dict[str, list[dict[str, Any]]]) -> str:
    def cell(run: dict[str, Any]) -> str:
        scores = f"{run['development']:.3f} / {np.mean(run['test']):.3f}".replace("0.", ".")
        return f"T = {run['temperature']:.3g}: {scores}"

    rows = [[name, *map(cell, runs)] for name, runs in curves.items()]
    return markdown(["2014 headlines / 2015 mean", *[""] * (len(rows[0]) - 1)], rows)


def table_4(networks: dict[str, dict[str, Any]]) -> str:
    idf = networks["CNN"]["sentence"]["idf"]
    columns = [[*words(), "Correlation with IDF"]]
    for net, (theirs, correlation) in PUBLISHED_TABLE_4.items():
        ours = networks[net]["sentence"]["activity"]
        cells = [f"{a:.{0 if net == 'CNN' else 1}f} ({b:.3g})" for a, b in zip(ours, theirs, strict=True)]
        columns.append([*cells, f"{pearson(np.array(ours), np.array(idf)):.3f} ({correlation})"])
    columns.append([*(f"{value:.2f}" for value in idf), ""])
    return markdown(
        ["Word", "CNN: changed features", "GRU: reset gate's norm", "IDF"], list(zip(*columns, strict=True))
    )


if __name__ == "__main__":
    typer.run(main)

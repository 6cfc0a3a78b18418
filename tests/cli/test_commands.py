import csv
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxca import load
from jaxca.cli.main import run

MARKUP = ["<script>alert(1)</script>", "[/bold][red]", ":smile:", "$\\frac{$", "_under", "\x1b[2J\x1b]0;title\x07"]


@pytest.fixture
def jaxca(capsys, tmp_path, monkeypatch, trained, corpus, pairs_file):
    """Runs a command beside `model`, `corpus.txt` and `pairs.tsv`. Gives the output, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    trained("idf").save("model")
    Path("corpus.txt").write_text("\n".join(corpus.texts) + "\n")

    def command(line, *more, status=0):
        assert run([*line.split(), *more]) == status
        out, command.err = capsys.readouterr()
        return json.loads(out) if "--json" in line and not status else out

    return command


def lines_of(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def write_table(name, **columns):
    with Path(name).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])


def test_training_gives_the_librarys_model_and_records_how(jaxca, trained):
    Path("recipe.toml").write_text("vector_size = 8\nweights = 'none'\nseed = 3")
    report = jaxca("train corpus.txt -o new --config recipe.toml --weights idf --set vector_size=32 --seed 0 --json")
    assert (report["documents"], report["words"]) == (240, 52)
    assert_array_equal(load("new").vectors, trained("idf").vectors)
    assert "\r" not in jaxca.err and "\x1b" not in jaxca.err  # no bars off a terminal
    info = jaxca("info new --json")
    assert (info["kind"], info["settings"]["vector_size"], info["settings"]["seed"]) == ("document", 32, 0)
    assert info["versions"]["numpy"] == np.__version__
    assert info["fingerprint"] == jaxca("info model --json")["fingerprint"]
    assert "full text of each document" in jaxca("info new")


def test_the_metrics_file_has_every_epoch_of_every_stage(jaxca, tiny):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in tiny.items()]
    assert jaxca("train corpus.txt -o new --weights cnn --metrics metrics.jsonl", *settings) == ""
    records = [record for record in lines_of("metrics.jsonl") if record["epoch"]]
    found, expected = ([(r["stage"], r["epoch"], r["loss"]) for r in rows] for rows in (records, load("new").history))
    assert found == expected
    assert len({record["stage"] for record in records}) >= 3
    assert all(record["rate"] > 0 and record["device"] for record in records)


def test_a_tables_columns_become_text_ids_and_labels(jaxca, corpus, trained):
    subjects, bodies = zip(*(text.split(" ", 1) for text in corpus.texts), strict=True)
    write_table("t.csv", key=[f"{i:03}" for i in range(240)], subject=subjects, body=bodies, team=corpus.topics)
    columns = "--text-column subject --text-column body --id-column key"
    jaxca(f"train t.csv -o new --weights idf --vector-size 32 --keep-column team {columns}")
    (best,) = jaxca("similar new -k 1 --json", corpus.texts[7])
    assert best == {"id": "007", "score": pytest.approx(1, abs=1e-4), "text": corpus.texts[7], "team": "3"}
    assert "'team'" in jaxca("info new")
    jaxca(f"embed new t.csv -o out.parquet {columns}")
    frame = pd.read_parquet("out.parquet")
    assert frame.id[7] == "007"
    assert_allclose(np.stack(frame.vector), trained("idf").vectors, atol=1e-4)


def test_row_i_of_an_embedding_is_line_i(jaxca, corpus, trained):
    Path("some.txt").write_text(f"\n{corpus.texts[9]}\n\n")
    assert jaxca("embed model some.txt corpus.txt -o out.npy --json")["rows"] == 243
    vectors, stored = np.load("out.npy"), trained("idf").vectors
    assert vectors.dtype == np.float32
    assert_allclose(vectors, np.vstack([0 * stored[0], stored[9], 0 * stored[0], stored]), atol=1e-4)
    assert "2 of the texts had no words" in jaxca.err


def test_similar_takes_a_text_an_id_or_a_file(jaxca, corpus, trained):
    model = trained("idf")
    Path("queries.txt").write_text(f"{corpus.texts[3]}\n\n")
    assert jaxca("similar model -k 3 --json", corpus.texts[3]) == model.similar([corpus.texts[3]], 3)[0]
    assert jaxca("similar model --id doc-3 --json") == model.similar(ids=["doc-3"])[0]
    results = jaxca("similar model --queries queries.txt -k 1 --json")
    assert [(result["id"], [hit["id"] for hit in result["matches"]]) for result in results] == [
        ("0", ["doc-3"]),
        ("1", []),
    ]
    assert corpus.texts[3] in jaxca("similar model --queries queries.txt")


def test_weights_come_as_json_json_lines_or_on_screen(jaxca, corpus, trained):
    rows = enumerate(trained("idf").word_weights(corpus.texts))
    expected = [{"id": str(i), "tokens": tokens, "weights": weights.tolist()} for i, (tokens, weights) in rows]
    assert jaxca("weights model corpus.txt --json") == expected
    assert jaxca("weights model corpus.txt -o out.jsonl --json") == {"output": "out.jsonl"}
    assert lines_of("out.jsonl") == expected
    assert f"{corpus.tokens[0][1]}({expected[0]['weights'][1]:.2f})" in jaxca("weights model --text", corpus.texts[0])


@pytest.mark.parametrize(("weights", "measure"), [("cnn", "raw"), ("cnn", "activity"), ("gru", "activity")])
def test_a_regressors_measures_come_with_their_correlation_to_idf(jaxca, trained, weights, measure):
    trained(weights).save("model")
    idf, values = (
        np.concatenate([row["weights"] for row in jaxca(f"weights model corpus.txt --json --measure {name}")])
        for name in ("idf", measure)
    )
    assert f"IDF: {np.corrcoef(idf, values)[0, 1]:.3f}" in jaxca.err


def test_evaluate_scores_each_file(jaxca, trained):
    Path("flat.tsv").write_text("3\tthe\ta\n3\tof\twith\n")
    scored, flat = jaxca("evaluate model pairs.tsv flat.tsv --json")
    assert scored == {"file": "pairs.tsv", **trained("idf").evaluate("pairs.tsv")}
    assert (flat["pearson"], flat["spearman"]) == (None, None)
    assert f"{scored['pearson']:.3f}" in jaxca("evaluate model pairs.tsv flat.tsv")


def test_documents_join_and_leave_a_saved_model(jaxca, corpus, trained):
    Path("more.txt").write_text(f"{corpus.texts[5]}\nthe secret sentence\n")
    assert jaxca("add model more.txt --json")["documents"] == 242
    groups = jaxca("duplicates model --threshold 0.9999 -o groups.jsonl --json")
    assert ["doc-5", "240"] in [group["ids"] for group in groups]
    assert lines_of("groups.jsonl") == groups
    assert jaxca("remove model 241 doc-0 --json")["documents"] == 240
    assert not any(
        "secret" in text for file in Path("model").glob("*/*.parquet") for text in pd.read_parquet(file).text
    )
    assert jaxca("export model -o out.npy --json")["rows"] == 240
    assert_array_equal(np.load("out.npy")[:-1], trained("idf").vectors[1:])


MISTAKES = {
    "train absent.txt -o model": "absent.txt",
    "train empty.txt -o model": "empty",
    "train corpus.txt -o model --weights cnnn": "Did you mean 'cnn'",
    "train corpus.txt -o model --vector-size 0": "vector_size",
    "train corpus.txt -o model --set epocs=3": "Did you mean 'epochs'",
    "train corpus.txt -o model --set dm=1": "dm=0",
    "train corpus.txt -o model --set min_count=9999": "min_count",
    "train corpus.txt -o model --config misspelt.toml": "Did you mean 'window'",
    "train corpus.txt -o model --config absent.toml": "absent.toml",
    "train corpus.txt -o model --dev absent.tsv": "absent.tsv",
    "train corpus.txt -o model --init-vectors absent.vec": "absent.vec",
    "train table.csv -o model": "--text-column",
    "train corpus.txt -o .": "not a jaxca model",
    "train corpus.txt -o corpus.txt/model": "cannot write",
    "train corpus.txt -o new --vector-size 32 --cache-dir new/cache --weights cnn": "new",
    "embed absent corpus.txt -o out.npy": "absent",
    "embed model absent.txt -o out.npy": "absent.txt",
    "embed model corpus.txt -o out.xyz": ".npy",
    "similar model": "exactly one",
    "similar model --id absent": "absent",
    "similar model text --device quantum": "device",
    "weights model corpus.txt --measure activity -o out.html": "cnn or gru",
    "evaluate model corpus.txt": "corpus.txt",
    "add model absent.txt": "absent.txt",
    "add model table.csv --text-column body --id-column key": "duplicate id 'doc-1'",
    "remove model doc-1 absent": "absent",
    "duplicates model --threshold 95 -o out.jsonl": "threshold",
    "plot model -o map.png --label-column team": "team",
    "info corpus.txt": "not a jaxca model",
    # No output overwrites its input.
    "train corpus.txt -o corpus.txt": "not a jaxca model",
    "train corpus.txt -o new --metrics corpus.txt": "overwrite",
    "train corpus.txt -o model --metrics model/model.json": "overwrite",
    "train corpus.txt -o new --dev pairs.tsv --metrics pairs.tsv": "overwrite",
    "embed model corpus.txt -o corpus.txt": "overwrite",
    "embed model corpus.txt -o link.txt": "overwrite",
    "embed model . -o corpus.txt": "overwrite",
    "weights model texts.jsonl -o model/../texts.jsonl": "overwrite",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_exits_2_with_one_message_and_changes_no_file(jaxca, snapshot, tmp_path, line):
    files = {"empty.txt": "\n\n", "misspelt.toml": "windw = 3", "texts.jsonl": '{"text": "the"}\n'}
    for name, content in (files | {"table.csv": "key,body\ndoc-1,the\n"}).items():
        Path(name).write_text(content)
    Path("link.txt").symlink_to("corpus.txt")
    before = snapshot(tmp_path)
    assert jaxca(line, status=2) == ""
    (message,) = jaxca.err.splitlines()
    assert message.startswith("error: ")
    assert MISTAKES[line] in message
    assert snapshot(tmp_path) == before
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("option", ["--epocs 3", "--epochs many"])
def test_an_option_that_cannot_be_parsed_exits_2(jaxca, option):
    assert jaxca(f"train corpus.txt -o new {option}", status=2) == ""
    assert "--epochs" in jaxca.err
    assert "Traceback" not in jaxca.err


@pytest.mark.parametrize("line", ["info model", "similar model text"])
def test_a_truncated_model_is_reported(jaxca, line):
    next(Path("model").glob("data/*.parquet")).write_text("[")
    jaxca(line, status=2)
    assert ".parquet is truncated" in jaxca.err


@pytest.fixture
def marked_up(jaxca):
    """A table whose ids, tokens and labels all look like markup of some kind."""
    rows = ({"id": text, "text": ["the", text], "label": text} for text in MARKUP)
    Path("marked.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "marked.jsonl --id-column id"


def test_text_stays_text_in_html(jaxca, marked_up):
    jaxca(f"weights model {marked_up} -o page.html")
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(Path("page.html").read_text(encoding="utf-8"))
    assert texts.count(MARKUP[0]) == 2  # the id and the token
    assert not [tag for tag, attributes in tags if tag == "script" or {"src", "href"} & dict(attributes).keys()]


def test_text_stays_text_on_the_terminal(jaxca, marked_up, monkeypatch):
    monkeypatch.setattr("jaxca.cli.console.out._width", 300)
    jaxca(f"add model {marked_up} --keep-column label")
    for screen in (jaxca("similar model the -k 999"), jaxca(f"weights model {marked_up}")):
        assert all(text in screen for text in MARKUP[:-1])
        assert "\x1b" not in screen and "\x07" not in screen
    jaxca("remove model", "absent" + "".join(MARKUP), status=2)
    assert "".join(MARKUP[:-1]) in jaxca.err
    assert "\x1b" not in jaxca.err


@pytest.mark.parametrize(
    "line", ["weights model marked.jsonl --id-column id", "plot model marked.jsonl --label-column label"]
)
def test_text_stays_text_in_pictures(jaxca, marked_up, line):
    with pytest.importorskip("matplotlib").rc_context({"svg.fonttype": "none"}):
        jaxca(f"{line} -o picture.svg")
    assert set(MARKUP[:-1]) <= set(ElementTree.parse("picture.svg").getroot().itertext())


def test_help_loads_no_jax_and_imports_change_no_global_state():
    program = """
import logging, os, random, sys
import numpy

def state():
    root = logging.getLogger()
    generators = random.getstate(), numpy.random.get_state()[1].tolist(), numpy.geterr()
    return generators, root.level, root.handlers[:], {k: v for k, v in os.environ.items() if k[:4] in ("JAX_", "XLA_")}

before = state()
import jaxca
assert state() == before
from jaxca.cli.main import run
for command in ([], ["train"], ["topics", "train"]):
    assert run([*command, "--help"]) == 0
assert not {"jax", "flax", "gensim", "orbax", "torch"} & sys.modules.keys()

import flax.linen, jax  # their own imports, like rich's, draw from the global generators
before, config = state(), dict(jax.config.values)
jaxca.Doc2Vec, jaxca.NextTopicPredictor
assert {name: jax.config.values[name] for name in config} == config
assert state() == before
jax.config.update("jax_num_cpu_devices", 2)  # refused if an import has started the backend
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "similar" in result.stdout


def test_a_query_to_a_stored_model_loads_no_jax(trained, tmp_path):
    trained().save(tmp_path / "model")
    program = """
import sys
from jaxca.cli.main import run
assert run(["similar", sys.argv[1], "the text"]) == run(["weights", sys.argv[1], "--text", "the text"]) == 0
assert not {"jax", "orbax", "gensim"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)

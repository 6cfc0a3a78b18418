import csv
import html
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import fsspec
import pandas as pd
import pytest

from jaxca import Doc2Vec, load
from jaxca.cli.main import run

MARKUP = ["</script><script>alert(1)</script>", "<b>[/bold][red]", "=1+1", "%{x} &amp;", "\x1b[2J\x1b]0;title\x07"]


@pytest.fixture
def jaxca(capsys, tmp_path, monkeypatch, trained, corpus):
    """Runs a command beside `model` and `table.csv`. Gives the output, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    trained().save("model")
    pd.DataFrame({"key": corpus.ids, "text": corpus.texts, "label": corpus.topics}).to_csv("table.csv", index=False)

    def command(line, *more, status=0):
        assert run([*line.split(), *more]) == status
        out, command.err = capsys.readouterr()
        return json.loads(out) if "--json" in line and not status else out

    return command


def rows_of(name):
    with Path(name).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_keep_writes_the_table_without_its_copies_and_with_every_column(jaxca):
    Path("in.csv").write_bytes('n,body,note\n007,银行卡,"a,b"\n2,,x\n3,银行卡。,y\n4,,z\n'.encode("gbk"))
    (group,) = jaxca("duplicates in.csv --text-column body --id-column n --encoding gbk --keep out.csv --json")
    assert group["ids"] == ["007", "3"]
    assert group["documents"][1] == {"id": "3", "score": 1, "text": "银行卡。"}
    assert rows_of("out.csv") == [["n", "body", "note"], ["007", "银行卡", "a,b"], ["2", "", "x"], ["4", "", "z"]]


def test_keep_drops_no_row_that_means_something_else_unless_a_threshold_says_so(jaxca, corpus):
    form = " ".join(corpus.texts[:9])
    rows = ["today :)", "today :(", f"{form} INV4471", f"{form} INV9902", "从北京到上海的票", "从南京到上海的票"]
    Path("in.txt").write_text("\n".join([*rows, "Today  :)"]), encoding="utf-8")
    jaxca("duplicates in.txt --keep out.txt")
    assert Path("out.txt").read_text(encoding="utf-8").splitlines() == rows
    jaxca("duplicates in.txt --keep loose.txt --threshold 0.8")
    assert Path("loose.txt").read_text(encoding="utf-8").splitlines() == rows[:-1]


def test_against_finds_every_version_of_a_leaked_text(jaxca, corpus):
    bodies = [" ".join(corpus.texts[start : start + 30]) for start in (0, 30, 60)]
    bylines = ["reported from the north by our own correspondent", "all rights stay with the evening paper"]
    Path("test.txt").write_text("\n".join(bodies))
    Path("train.txt").write_text("\n".join(f"{body} {byline}" for body in bodies for byline in bylines))
    groups = jaxca("duplicates train.txt --against test.txt --json")
    assert [group["ids"] for group in groups] == [["0", "0", "1"], ["1", "2", "3"], ["2", "4", "5"]]


@pytest.mark.parametrize("source", ["model", "table.csv --id-column key"])
def test_against_finds_leaks_and_keep_drops_only_those(jaxca, corpus, source):
    Path("test.txt").write_text(f"nothing like it\n{corpus.texts[7]}\n")
    assert "against: 1" in jaxca(f"duplicates {source} --against test.txt")
    assert [group["ids"] for group in jaxca(f"duplicates {source} --against test.txt --keep out.csv --json")] == [
        ["1", "doc-7"]
    ]
    assert [row[0] for row in rows_of("out.csv")[1:]] == [label for label in corpus.ids if label != "doc-7"]


def test_leaks_are_printed_for_a_model_without_texts(jaxca, trained, corpus):
    trained(keep_texts=False).save("bare")
    Path("test.txt").write_text(f"{corpus.texts[7]}\n")
    assert "doc-7" in jaxca("duplicates bare --against test.txt")


@pytest.mark.parametrize("source", ["wide", "wide.csv"])
def test_kept_columns_that_are_named_like_fields_stay_intact(jaxca, trained, source):
    names = ["score", "marked", "against"]
    Path("wide.csv").write_text("id,text,score,marked,against\n0,lost card,007,b,c\n1,lost card,2,e,f\n")
    Path("test.csv").write_text("text\nlost card\n")
    Doc2Vec(**trained().get_params()).fit(Path("wide.csv"), keep_columns=names).save("wide")
    command = f"duplicates {source} --keep-column {' --keep-column '.join(names)}"
    assert "007" in jaxca(command) and "007" in jaxca(f"{command} --against test.csv")
    (group,) = jaxca(f"{command} --against test.csv --json")
    assert [group["documents"][1][f"column_{name}"] for name in names] == ["007", "b", "c"]
    jaxca(f"{command} --keep out.csv")
    assert rows_of("out.csv") == rows_of("wide.csv")[:2]


@pytest.mark.parametrize("source", ["model", "table.csv --id-column key --set vector_size=32"])
def test_clusters_are_reported_written_saved_and_used_again(jaxca, corpus, source):
    found = jaxca(f"cluster {source} --json -o out.csv --save saved")
    assert sorted(own["ids"] for own in found) == [corpus.ids[topic::4] for topic in range(4)]
    clusters = {name: str(own["cluster"]) for own in found for name in own["ids"]}
    assert rows_of("out.csv") == [
        ["id", "cluster", "text"],
        *map(list, zip(corpus.ids, map(clusters.get, corpus.ids), corpus.texts, strict=True)),
    ]
    assert jaxca("cluster table.csv --id-column key --using saved --json") == found
    assert ", ".join(found[0]["words"][:3]) in jaxca("cluster model --using saved")
    assert "typical texts" in jaxca("info saved")


def test_a_classifier_is_trained_used_and_scored_at_a_url(jaxca, corpus):
    table = pd.DataFrame({"body": corpus.texts, "team": [f"т{topic}" for topic in corpus.topics]})
    table.loc[200:, "team"] = ""
    table.to_csv("t.csv", index=False, encoding="cp1251")
    url = "memory://analysis/classifier"
    report = jaxca(
        f"classify train t.csv -o {url} --text-column body --label-column team --encoding cp1251 --vectors model --json"
    )
    assert (report["classes"], report["labelled"], report["unlabelled"]) == (4, 200, 40)
    found = jaxca(f"classify predict {url} t.csv --encoding cp1251 -o out.csv --json")
    assert [own["label"] for own in found] == [f"т{topic}" for topic in corpus.topics]
    assert [row[1] for row in rows_of("out.csv")[1:]] == load(url).predict(corpus.texts).tolist()
    scores = jaxca(f"classify evaluate {url} t.csv --encoding cp1251 -o scores.csv --json")
    assert (scores["texts"], scores["accuracy"]) == (200, 1)
    assert rows_of("scores.csv")[1] == ["т0", "1.0", "1.0", "1.0", "50"]
    assert "No texts" in jaxca(f"info {url}")
    fsspec.filesystem("memory").rm("/analysis", recursive=True)


@pytest.fixture
def marked_up(jaxca):
    rows = [{"id": f"{text}{n}", "text": text + " the" * n, "label": text} for text in MARKUP for n in range(2)]
    Path("marked.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_text_stays_text_on_terminals_and_in_spreadsheets(jaxca, marked_up, monkeypatch):
    monkeypatch.setattr("jaxca.cli.console.out._width", 300)
    jaxca("classify train marked.jsonl -o classifier --vectors model")
    jaxca("cluster model --save clusters")
    for line in ("classify predict classifier", "classify evaluate classifier", "duplicates marked.jsonl"):
        screen = jaxca(f"{line} marked.jsonl")
        assert all(text in screen for text in MARKUP[:-1]) and "\x1b" not in screen
    assert "\x1b" not in jaxca("cluster marked.jsonl --clusters 5 --set vector_size=32")
    for line in ("classify predict classifier", "classify evaluate classifier", "cluster --using clusters"):
        jaxca(f"{line} marked.jsonl -o out.csv")
        cells = [cell for row in rows_of("out.csv") for cell in row]
        assert "'=1+1" in cells and not [cell for cell in cells if cell.startswith("=")]


def test_the_map_page_is_whole_names_its_clusters_and_keeps_text_as_text(jaxca, marked_up):
    pytest.importorskip("plotly")
    names = jaxca("plot model marked.jsonl --label-column label --id-column id --clusters 2 -o map.html --json")
    page, parser, tags = Path("map.html").read_text(encoding="utf-8"), HTMLParser(), []
    parser.handle_starttag = lambda name, attributes: tags.append(dict(attributes))
    parser.feed(page)
    assert [tag.get("src", tag.get("href")) for tag in tags if {"src", "href"} & tag.keys()] == ["data:,"]
    assert "alert(1)</script>" not in page and "default-src 'none'" in page
    traces, arrangement = json.loads(re.search(r'newPlot\(\s*"map",(.*\}),\s*\{"scrollZoom', page, re.S)[1].join("[]"))
    assert sorted(html.unescape(note["text"]) for note in arrangement["annotations"]) == names["clusters"]
    hovers = [re.sub(r"^<b>|</b>|<br>", "\n", text) for trace in traces for text in trace["hovertext"]]
    assert len(hovers) == 10 and "<" not in "".join(hovers)
    assert set(MARKUP[:-1]) <= set(html.unescape("".join(hovers)).split("\n"))


def test_stored_classifiers_and_clusters_and_duplicates_load_neither_jax_nor_scikit_learn(jaxca):
    jaxca("classify train table.csv -o classifier --vectors model")
    program = """
import sys
from jaxca.cli.main import run
assert run(["classify", "predict", "--help"]) == run(["cluster", "--help"]) == 0 and "numpy" not in sys.modules
assert run("cluster model --save saved".split()) == run("cluster table.csv --using saved".split()) == 0
assert run("classify predict classifier table.csv".split()) == run(["duplicates", "model"]) == 0
assert not {"jax", "sklearn"} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


MISTAKES = {
    "cluster model --clusters 999": "999 clusters",
    "cluster model -o table": "--save",
    "cluster table.csv -o table.csv": "overwrite",
    "cluster model --save model": "will not replace",
    "cluster table.csv --using model": "needs a clusterer",
    "cluster table.csv --using model --clusters 3": "leave out --clusters",
    "cluster table.csv --set n_cluster=3": "Did you mean 'n_clusters'",
    "classify train table.csv -o model": "will not replace",
    "classify train table.csv -o new --label-column team": "--label-column",
    "classify train table.csv -o new --label-column key": "look like ids",
    "classify predict model table.csv": "needs a classifier",
    "classify predict model": "--text",
    "classify predict model table.csv -o table.csv": "overwrite",
    "duplicates table.csv --keep table.csv": "overwrite",
    "duplicates model --against table.csv --keep table.csv": "overwrite",
    "duplicates table.csv --keep out.xyz": ".csv",
    "duplicates table.csv --keep a.jsonl -o a.jsonl": "both name",
    "duplicates model table.csv": "is a model",
    "duplicates table.csv --against model": "is a model",
    "plot model -o map.html --seed -1": "seed",
    "duplicates absent": "absent",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_exits_2_with_one_message_and_changes_no_file(jaxca, snapshot, tmp_path, line):
    before = snapshot(tmp_path)
    assert jaxca(line, status=2) == ""
    assert jaxca.err.splitlines()[-1].startswith("error: ") and MISTAKES[line] in jaxca.err
    assert snapshot(tmp_path) == before

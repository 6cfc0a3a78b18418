import csv
import json
import shlex
from pathlib import Path

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rich.console import Console

from jaxca import Doc2Vec, load
from jaxca.cli import hits
from jaxca.cli.main import run

NASTY = "=cmd() <script>alert(1)</script> [red] \x1b[2J refund"


@pytest.fixture
def jaxca(capsys, tmp_path, monkeypatch, trained):
    """Runs a command beside `model`. Gives the output, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    rows = [{"text": text, "team": team} for text, team in ((NASTY, "a"), ("refund of -500", "b"), ("old refund", "b"))]
    trained().add(rows, ids=["x", "y", "z"], keep_columns=["team"]).save("model")

    def command(line, status=0):
        assert run(shlex.split(line)) == status
        out, command.err = capsys.readouterr()
        return json.loads(out) if "--json" in line and not status else out

    return command


def ids(found):
    return [hit["id"] for hit in found]


def test_typed_text_has_syntax_and_a_file_has_none(jaxca):
    Path("queries.txt").write_text("refund -old\n")
    assert jaxca("search model 'refund -old' --json") == load("model").search(["refund -old"], syntax=True)[0]
    assert ids(jaxca("search model 'refund -old' --where team=b --json")) == ["y"]
    assert ids(jaxca("search model --queries queries.txt -k 1 --json")[0]["matches"]) == ["z"]
    assert "z" not in ids(jaxca("search model --queries queries.txt --syntax --json")[0]["matches"])
    assert ids(jaxca("similar model --id y --where team=b --min-score -1 --json")) == ["z"]


@pytest.mark.parametrize(
    ("line", "expected"), [("-500 -k1", ["y"]), ("-k 2 '-old refund' --where team=b", ["y"]), ("-k 1 -- -500", ["y"])]
)
def test_a_text_may_start_with_a_dash(jaxca, line, expected):
    assert ids(jaxca(f"search model --json {line}")) == expected


def test_users_text_stays_text_on_screen_in_tables_and_on_pages(jaxca):
    screen = jaxca("search model refund -k 3") + jaxca("explain model refund --id x")
    assert "**refund**" in screen and "[red]" in screen and "\x1b" not in screen
    jaxca("search model 'script refund' -k 1 -o hits.csv")
    (row,) = csv.DictReader(Path("hits.csv").read_text().splitlines())
    assert (row["id"], row["rank"], row["text"]) == ("x", "1", f"'{NASTY}")
    jaxca("explain model refund --id x -o why.html")
    assert "&lt;script&gt;" in (page := Path("why.html").read_text()) and "<script" not in page


def test_a_terminal_gets_styles_and_always_the_id_score_and_text(jaxca, monkeypatch):
    screen = Console(force_terminal=True, color_system="standard", width=80, record=True, highlight=False)
    monkeypatch.setattr(hits, "out", screen)
    (hit,) = load("model").search(["old"], 1, marks=hits.STYLE_MARKS)[0]
    hits.print_documents([hit | {f"column {number}": "value " * 50 for number in range(40)}])
    shown = screen.export_text(styles=True)
    assert "\x1b[1;4mold\x1b[0m refund" in shown and f"{hit['score']:.3f}" in shown and "40 more" in shown


@pytest.mark.parametrize("layout", ["beir", "trec"])
def test_a_written_run_scores_as_evaluate_says(jaxca, corpus, layout):
    trec_eval = pytest.importorskip("pytrec_eval")
    qrels = {f"{q + 1}": {f"doc-{row}": 1 + row % 2 for row in range(q, 240, 12)} for q in range(4)}
    triples = [(query, *pair) for query, own in qrels.items() for pair in own.items()]
    if layout == "beir":
        name, queries = "queries.jsonl", [json.dumps({"_id": q, "text": corpus.texts[int(q) - 1]}) for q in qrels]
        judged = ["query-id\tcorpus-id\tscore", *("{}\t{}\t{}".format(*triple) for triple in triples)]
    else:
        name, queries = "topics.txt", [f"<top>\n<num> {q}\n<title> {corpus.texts[int(q) - 1]}\n</top>" for q in qrels]
        judged = ["{} 0 {} {}".format(*triple) for triple in triples]
    Path(name).write_text("\n".join(queries))
    Path("qrels.tsv").write_text("\n".join(judged))
    jaxca(f"search model --queries {name} -k 100 -o run.trec")
    measures = {"ndcg_cut_10": "ndcg@10", "recall_100": "recall@100", "recip_rank": "mrr"}
    scores = trec_eval.RelevanceEvaluator(qrels, set(measures)).evaluate(
        trec_eval.parse_run(Path("run.trec").read_text().splitlines())
    )
    expected = {ours: np.mean([own[theirs] for own in scores.values()]) for theirs, ours in measures.items()}
    assert jaxca(f"evaluate model --queries {name} --qrels qrels.tsv --json") == pytest.approx(
        expected | {"queries": 4}
    )


@pytest.mark.parametrize("command", ["search", "similar"])
def test_lines_of_an_id_and_a_text_keep_their_ids(jaxca, command):
    Path("q.txt").write_text("q7\told refund\nq9\trefund of -500\n")
    jaxca(f"{command} model --queries q.txt -k 1 -o run.trec")
    run_lines = [line.split()[:3] for line in Path("run.trec").read_text().splitlines()]
    assert run_lines == [["q7", "Q0", "z"], ["q9", "Q0", "y"]]


def test_a_query_without_judgements_is_left_out_and_counted(jaxca):
    Path("q.txt").write_text("q7\told refund\nq8\tthe\nq9\trefund\n")
    Path("qrels.json").write_text(json.dumps({"q7": {"z": 1}, "q8": {}}))
    scores = jaxca("evaluate model --queries q.txt --qrels qrels.json --json")
    assert scores == {"queries": 1, "unjudged": 2, "ndcg@10": 1, "recall@100": 1, "mrr": 1}
    assert load("model").evaluate_search({"1": "old refund", "2": "the"}, {"1": {"z": 1}, "2": {}})["mrr"] == 1


def test_a_query_that_is_a_document_finds_itself_and_gets_a_notice(jaxca, caplog):
    assert load("model").evaluate_search({"z": "old refund"}, {"z": {"y": 1}})["mrr"] <= 0.5
    assert "also documents" in caplog.text


def test_hits_in_parquet_have_the_types_of_the_corpus(jaxca):
    rows = [{"n": 7, "text": "lost card", "tags": ["a", "b"]}, {"n": 8, "text": "late parcel", "tags": ["c"]}]
    pq.write_table(pa.Table.from_pylist(rows), "corpus.parquet")
    jaxca("train corpus.parquet -o typed --id-column n --keep-column tags")
    assert "a, b" in jaxca("search typed card -k 1")
    jaxca("search typed card -k 1 -o hits.parquet")
    (hit,) = pq.read_table("hits.parquet").to_pylist()
    assert (hit["id"], hit["tags"]) == (7, ["a", "b"])


def test_every_file_of_hits_holds_the_same(jaxca):
    expected = jaxca("similar model refund -k 2 --json")
    for ending in ("json", "jsonl", "parquet"):
        assert jaxca(f"similar model refund -k 2 -o hits.{ending} --json")["matches"] == 2
    assert json.loads(Path("hits.json").read_text()) == expected
    assert list(map(json.loads, Path("hits.jsonl").read_text().splitlines())) == expected
    assert pq.read_table("hits.parquet").drop_columns(["query_id", "rank"]).to_pylist() == expected


def test_a_model_is_kept_current_under_its_lock(jaxca, monkeypatch):
    Path("new.csv").write_text("id,text\nz,the zorblat\n")
    assert jaxca("add model new.csv --id-column id --replace --json")["unknown_share"] == 0.5
    assert "50.0%" in jaxca.err
    held = []
    retrain = Doc2Vec.retrain

    def spy(model, **settings):
        held.append(
            filelock.FileLock(Path("model/.lock").resolve(), is_singleton=True, fallback_to_soft=False).is_locked
        )
        return retrain(model, **settings)

    monkeypatch.setattr(Doc2Vec, "retrain", spy)
    assert jaxca("retrain model --set weights=none --seed 2 --json")["documents"] == 243
    jaxca("retrain model --set weights=None -o other")
    assert [(load(m).settings["weights"], load(m).seed) for m in ("model", "other")] == [("none", 2), ("context", 2)]
    assert held == [True, False]
    assert "zorblat" in load("model").model.encoder.vocabulary.words
    jaxca("train new.csv -o model", status=2)
    assert "jaxca retrain" in jaxca.err


def test_exports_have_unit_vectors_and_the_kept_columns(jaxca, trained):
    trained("idf", objective="dbow").add(
        [{"text": "the", "team": "a"}, {"text": "", "team": "b"}], keep_columns=["team"]
    ).save("long")
    Path("new.csv").write_text("text,team\nthe,a\n,b\n")
    jaxca("export long -o stored.parquet --unit --texts")
    jaxca("embed long new.csv -o new.parquet --unit --keep-column team")
    for rows in (pq.read_table(name).to_pylist()[-2:] for name in ("stored.parquet", "new.parquet")):
        assert [(row["team"], round(np.linalg.norm(row["vector"]), 5)) for row in rows] == [("a", 1), ("b", 0)]
    assert pq.read_table("stored.parquet").column_names == ["id", "vector", "text", "team"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search model", "TEXT or --queries"),
        ("search model refund --where colour=red", "id, team"),
        ("search model refund -o hits.npy", ".csv"),
        ("search model --queries absent.txt", "absent.txt"),
        ("explain model refund", "--id"),
        ("explain model refund --id absent", "absent"),
        ("evaluate model --queries q.txt", "--qrels"),
        ("retrain absent", "not a jaxca model"),
        ("retrain model -o model/inner", "inside"),
        ("export model -o out.npy --texts", ".parquet"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(jaxca, snapshot, line, message):
    before = snapshot(Path())
    jaxca(line, status=2)
    assert message in jaxca.err and snapshot(Path()) == before

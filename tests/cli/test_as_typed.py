"""Commands and files as people type them."""

import json
from pathlib import Path

import pytest

import jaxca
from jaxca.cli.main import run
from jaxca.data.read import read_documents

TEXTS = ["the balance is -500", "my old card", "my new card", "a new phone and a code"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    jaxca.Doc2Vec(vector_size=16).fit(TEXTS).save(folder := tmp_path_factory.mktemp("typed") / "model")
    return str(folder)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("query", "first"), [("-old card", "2"), ('-"new card" card', "1")])
def test_a_query_may_start_with_a_dash(model, capsys, query, first):
    assert run(["search", model, query, "-k1", "--json"]) == 0
    assert [hit["id"] for hit in json.loads(capsys.readouterr().out)] == [first]


def test_queries_need_no_ids_under_any_usual_header(model, capsys):
    Path("queries.csv").write_text("Query\nold card\nphone\n")
    assert run(["search", model, "--queries", "queries.csv", "--json"]) == 0
    assert [(q["id"], q["matches"][0]["id"]) for q in json.loads(capsys.readouterr().out)] == [("0", "1"), ("1", "3")]


def test_judgements_that_count_from_one_are_refused_by_a_model_that_counts_from_zero(model):
    with pytest.raises(jaxca.JaxcaError, match="count from 1"):
        jaxca.load(model).evaluate_search({"a": "card", "b": "phone"}, {"a": {"2": 1}, "b": {"4": 1}})


@pytest.mark.parametrize(
    ("content", "texts"),
    [("Text\nid,text\n1,a card\n2,ok\n", ["a card", "ok"]), ("text\nhello, text\nok\n", ["hello, text", "ok"])],
)
def test_a_title_may_be_the_name_of_a_column(content, texts):
    Path("titled.csv").write_text(content)
    assert read_documents(Path("titled.csv")).texts == texts


def test_rows_that_are_kept_open_in_excel_as_their_file_did():
    Path("excel.csv").write_text("text,n\nGrüße,1\nGrüße,2\n", "utf-8-sig")
    assert run(["duplicates", "excel.csv", "--keep", "kept.csv"]) == 0
    assert Path("kept.csv").read_text("utf-8") == "\ufefftext,n\nGrüße,1\n"


def test_labels_in_a_table_are_one_class_whatever_their_case_and_spacing():
    Path("labelled.csv").write_text("text,label\nlost card,cards\nold card,cards\nnew card,Cards\npassword,login \n")
    classifier = jaxca.Classifier(vector_size=16).fit(Path("labelled.csv"))
    assert classifier.classes_.tolist() == ["cards", "login"]
    assert classifier.score([{"text": "my card", "label": "CARDS"}]) == 1

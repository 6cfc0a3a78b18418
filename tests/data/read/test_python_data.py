from collections import namedtuple
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from jaxca.data.read import Documents, iter_documents, limits, read_documents, read_log, read_pairs
from jaxca.errors import JaxcaError

TaggedDocument = namedtuple("TaggedDocument", "words tags")  # as in gensim, which takes a second to import
TEXTS = ["a b", "", "NA"]
GAPS = ["a b", None, "NA"]
SOURCES = {
    "list": lambda: TEXTS,
    "tuple": lambda: tuple(GAPS),
    "generator": lambda: iter(GAPS),
    "nan": lambda: ["a b", np.float32("nan"), "NA"],
    "array": lambda: np.array(TEXTS),
    "array of one column": lambda: np.array(TEXTS)[:, None],
    "series": lambda: pd.Series(GAPS, index=[5, 3, 1]),
    "nullable series": lambda: pd.Series(GAPS, dtype="string"),
    "frame": lambda: pd.DataFrame({"Text": GAPS}, index=[5, 3, 1]),
    "arrow array": lambda: pa.array(GAPS),
    "chunked array": lambda: pa.chunked_array([GAPS[:1], GAPS[1:]]),
    "arrow table": lambda: pa.table({"text": GAPS}),
    "dicts": lambda: [{"text": text} for text in GAPS],
    "dict of columns": lambda: {"text": GAPS},
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_container_gives_plain_strings_in_order(kind):
    documents = read_documents(SOURCES[kind]())
    assert documents == Documents(TEXTS)
    assert {type(text) for text in documents.texts} == {str}


def test_token_lists_stay_tokens():
    tokens = [["a", "b c"], []]
    for source in (tokens, [("a", "b c"), ()], pa.array(tokens), pa.table({"text": tokens}), pd.Series(tokens)):
        assert read_documents(source).texts == tokens


def test_integer_ids_that_pandas_made_floats_are_integers_again():
    frame = pd.DataFrame({"id": [7.0, 8.0], "text": ["a", "b"], "n": [1.5, None]})
    assert read_documents(frame, id_column="id", keep_columns=["n"]) == Documents(
        ["a", "b"], ["7", "8"], None, {"n": ["1.5", ""]}
    )


def test_a_tag_is_the_id():
    source = [TaggedDocument(["a"], [10**12]), TaggedDocument(["b"], "doc")]
    assert read_documents(source) == Documents([["a"], ["b"]], ["1000000000000", "doc"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("corpus.txt", "wrap it in a list.*Path"),
        (np.array("one text"), "wrap it in a list"),
        (["a", 5], "document 1 is not text, but int"),
        ([b"a"], "not text, but bytes"),
        ([[1, 2]], "list of string tokens"),
        ({"a", "b"}, "in order"),
        (None, "from NoneType"),
        ({"text": "abc"}, "not lists of one length"),
        (pd.DataFrame({"text": [1]}), "row 0 is not text"),
        ([TaggedDocument(["a"], ["x", "y"])], "2 tags.*average"),
        ([TaggedDocument(["a"], ["x"]), TaggedDocument(["b"], ["x"])], "shares the tag 'x'.*average"),
    ],
)
def test_what_is_not_a_list_of_texts_is_refused(source, message):
    with pytest.raises(JaxcaError, match=message):
        read_documents(source)


@pytest.mark.parametrize("document", ["x" * 11, ["x"] * 11])
def test_a_document_over_the_limit_is_named(monkeypatch, document):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARS", 10)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_TOKENS", 10)
    with pytest.raises(JaxcaError, match="document 1 is over the limit"):
        read_documents(["a", document])


def test_a_generator_is_consumed_only_as_far_as_needed(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 100)
    assert next(iter_documents(map(str, count()))).texts[:2] == ["0", "1"]


def test_all_columns_of_a_frame_or_an_array_can_be_the_text():
    frame = pd.DataFrame({"title": ["a", None], "text": ["b", "c"]}, index=[4, 2])
    assert read_documents(frame).texts == ["b", "c"]
    for source in (frame, frame.to_numpy(), pd.DataFrame(frame.to_numpy()), pa.table(frame.reset_index(drop=True))):
        assert read_documents(source, all_columns=True).texts == ["a b", "c"]
    assert read_documents(frame[["title"]], all_columns=True).texts == ["a", ""]


def test_all_columns_leaves_named_columns_files_and_token_lists_alone(save):
    frame = pd.DataFrame({"id": [7], "title": ["a"], "body": ["b"]})
    assert read_documents(frame, all_columns=True, id_column="id") == Documents(["a b"], ["7"])
    assert read_documents(frame, all_columns=True, text_columns=["body"]).texts == ["b"]
    assert read_documents(save("a.csv", "title,text\na,b\n"), all_columns=True).texts == ["b"]
    assert read_documents([["a", "b"]], all_columns=True).texts == [["a", "b"]]


@pytest.mark.parametrize(
    ("reader", "keyword", "right"),
    [
        (read_documents, "text_column", "text_columns"),
        (iter_documents, "id_col", "id_column"),
        (read_log, "time_zone", "timezone"),
        (read_pairs, "encodng", "encoding"),
    ],
)
def test_an_unknown_keyword_suggests_the_right_one(reader, keyword, right):
    with pytest.raises(JaxcaError, match=f"unknown keyword '{keyword}'. Did you mean '{right}'"):
        reader(["a"], **{keyword: "x"})


@pytest.mark.parametrize("dtype", [str, object])
def test_the_columns_of_an_array_are_its_text(dtype):
    assert read_documents(np.array([["lost card", "it is gone"]], dtype)).texts == ["lost card it is gone"]

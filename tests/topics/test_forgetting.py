import copy

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.config.topics import TopicSettings
from jaxca.data.read import read_log
from jaxca.errors import JaxcaError
from jaxca.storage import folder
from jaxca.topics import storage
from jaxca.topics.fit import pipeline
from jaxca.topics.forgetting import without_users
from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.queries import Lexicon, encode_log
from jaxca.topics.synthetic import THEMES
from jaxca.train.run import Run


def test_a_folder_keeps_no_name_word_or_typical_query_of_a_forgotten_user(log, small, rows, tmp_path):
    secret = "Hotel rooms booking suite resort zorblat"
    own = rows(*[("Ada Quill", log.time[1999], secret)] * 30)
    predictor = NextTopicPredictor(**small).fit([*log[:1970].to_dict("records"), *own])
    model = predictor.model_
    ada = model.typical[0]._replace(user=model.lexicon.ids["user Ada Quill"], text=secret)
    predictor.model_ = model.completed(typical=[ada, *model.typical[1:]])
    predictor.save(tmp_path)
    assert secret in str(predictor.describe()) and "zorblat" in str(predictor.model_.top_words(100))
    assert predictor.forget("Ada Quill") == {"users": 1, "rows": 30, "words": 1}
    predictor.save(tmp_path)
    stored = folder.load(tmp_path)
    held = [stored.about, stored.table("tokens").read("token"), stored.table("typical").read("text")]
    assert not any(word in str([held, predictor.describe(100)]) for word in ("Quill", "zorblat", "Hotel"))
    assert len(list((tmp_path / "data").iterdir())) == len(stored.files)
    assert [len(topic["typical_queries"]) for topic in predictor.describe()["topics"]] == [3] * 8


@pytest.mark.parametrize("topic_model", ["vectors", "lda"])
def test_a_topic_that_only_a_forgotten_user_asked_about_keeps_none_of_its_words(topic_model, log, small, request):
    """Others use those words too, so they stay in the model."""
    if topic_model == "lda":
        request.getfixturevalue("gensim")
    own = log.text.str.contains("|".join(THEMES[0].split()))
    log = log.assign(
        user=log.user.mask(own, "Ada"), text=log.text.mask(~own & (log.index < 9), "flights piano drums band")
    )
    model = pipeline.prepare(Run(), read_log(log), TopicSettings.of(small | {"topic_model": topic_model}))
    topic, word = np.bincount(model.queries.topic[own]).argmax(), "flights"
    assert word in model.top_words(9)[topic]
    after, _ = without_users(model, ["Ada"])
    assert word in after.lexicon.ids and after.top_words(100)[topic] == after.topic_queries[topic] == []
    assert not after.topics.leanings[:, topic].any() and topic not in after.topics.label(model.queries).topic


def test_forgetting_hardly_moves_the_forecasts_of_others(either, log, rows, numbers):
    either.update(rows(*[("Ada Quill", log.time[1999], "hotel rarecondition")] * 2))
    others = [numbers(forecast) for forecast in either.predict_all(8) if forecast["user"] != "Ada Quill"]
    assert either.forget("Ada Quill") == {"users": 1, "rows": 2, "words": 1}
    np.testing.assert_allclose([numbers(forecast) for forecast in either.predict_all(8)], others, atol=5e-3)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 29), min_size=2, max_size=12, unique=True))
def test_what_is_stored_follows_from_the_remaining_rows_and_not_from_the_order_of_forgetting(_trained, log, gone):
    names, at_once, in_turn = [f"u{n:04}" for n in gone], copy.copy(_trained), copy.copy(_trained)
    at_once.forget(names)
    in_turn.forget(names[-1])
    in_turn.forget(*names[:-1])
    queries, lexicon = encode_log(read_log(log[:2000].query("user not in @names")), Lexicon.of_times(6), 2)
    model = at_once.model_
    assert model.lexicon.tokens == lexicon.tokens and (np.diff(model.topics.words) > 0).all()
    np.testing.assert_array_equal(model.queries.words.tokens, queries.words.tokens)
    np.testing.assert_array_equal(model.queries.topic, model.topics.label(queries).topic)
    ours, theirs = (storage.to_stored(p.model_).arrays("arrays") | {"typical": None} for p in (at_once, in_turn))
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)
    assert all(model.lexicon.user(query.user) in set(log.user) - set(names) for query in model.typical)


def test_the_open_slice_counts_only_the_remaining_rows(dynamic, rows):
    dynamic.update(rows(("a", "2024-06-01T10:00Z", "rain soup"), ("b", "2024-06-01T10:00Z", "rain")))
    dynamic.forget("a")
    last, tokens = dynamic.model_.sliced.open, dynamic.model_.lexicon.tokens
    assert {tokens[t]: n for t, n in zip(last.tokens, last.counts, strict=True)} == dict.fromkeys(
        ["weekday 5", "bucket 2", "rain", "user b"], 1
    )
    dynamic.forget("b")
    assert dynamic.predict("u0001")["known"] and dynamic.update(rows(("c", "2024-06-02T10:00Z", "rain")))["added"] == 1


def test_a_model_goes_on_after_forgetting_an_early_user(either, log):
    either.forget("u0000")
    assert not either.predict("u0000")["known"]
    assert either.update(log[2000:])["new_users"] == 1


def test_forgetting_an_unknown_user_or_everyone_changes_nothing(predictor, log):
    before = predictor.model_
    with pytest.raises(JaxcaError, match="no user 'nobody'"):
        predictor.forget("u0000", "nobody")
    with pytest.raises(JaxcaError, match="Delete the model"):
        predictor.forget(set(log.user[:2000]))
    assert predictor.model_ is before

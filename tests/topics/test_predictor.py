import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest

from jaxca.errors import JaxcaError
from jaxca.topics.predictor import NextTopicPredictor
from jaxca.train import loop


def test_a_forecast_gives_topics_in_words_and_a_time_of_day(predictor, log, numbers):
    forecast = predictor.predict("u0000", k=99)
    chances = [topic["probability"] for topic in forecast["topics"]]
    assert forecast["known"] and len(chances) == 8 and chances == sorted(chances, reverse=True)
    assert sum(numbers(forecast)) == pytest.approx(2, abs=1e-5)
    assert all(word in " ".join(log.text) for word in forecast["topics"][0]["words"])
    assert all(
        topic["typical_queries"] and set(topic["typical_queries"]) <= set(log.text) for topic in forecast["topics"]
    )
    assert forecast["time"]["hours"] == "{:02}:00-{:02}:00".format(*(4 * (forecast["time"]["bucket"] + np.arange(2))))


def test_one_user_all_users_and_a_passed_history_agree(either, log, numbers):
    predictor = either
    everyone = {forecast["user"]: forecast for forecast in predictor.predict_all(8)}
    assert everyone.keys() == set(log.user[:2000])
    for user in ("u0000", "u0029"):
        history = log[:2000].query("user == @user")[["time", "text"]]
        for forecast in (predictor.predict(user, 8), predictor.predict(user, 8, history=history)):
            assert numbers(forecast) == pytest.approx(numbers(everyone[user]), abs=1e-5)


def test_a_strangers_history_is_used(predictor):
    history = [{"time": f"2024-03-01T09:0{minute}:00+09:00", "text": "guitar chords zzz"} for minute in range(5)]
    forecast = predictor.predict(history=history, k=2)
    assert forecast["known"] and forecast["time"]["hours"] == "08:00-12:00"
    assert any({"guitar", "chords", "lyrics", "album"} & set(topic["words"]) for topic in forecast["topics"])


@pytest.mark.parametrize("arguments", [{"user": "nobody"}, {"user": ""}, {"user": "hotel"}, {"history": []}, {}])
def test_an_unknown_user_gets_the_populations_forecast_marked_as_such(predictor, log, arguments):
    forecast = predictor.predict(**arguments)
    assert not forecast["known"] and not forecast["better_than_population"]
    assert forecast["topics"][0]["topic"] == np.bincount(predictor.model_.queries.topic).argmax()
    assert forecast["time"]["bucket"] == (log.time[:2000].dt.hour // 4).mode()[0]


def test_a_forecast_says_whether_it_beats_the_populations(predictor, log, small):
    """With the texts shuffled, a user's past says nothing of their next topic."""
    texts = log.text[:2000].where(np.arange(2000) % 3 > 0, "hotel rooms booking")
    blind = NextTopicPredictor(**small).fit(log[:2000].assign(text=np.random.default_rng(0).permutation(texts)))
    assert not any(forecast["better_than_population"] for forecast in blind.predict_all())
    assert all(forecast["better_than_population"] for forecast in predictor.predict_all())


def test_one_seed_gives_one_model_whatever_the_order_of_the_rows(predictor, log, small):
    shuffled = pd.concat([group for _, group in log[:2000].groupby("time")][::-1])
    compiled = loop.run_steps._cache_size()
    again = NextTopicPredictor(**small).fit(shuffled)
    assert list(again.predict_all()) == list(predictor.predict_all())
    assert loop.run_steps._cache_size() == compiled
    assert again.model_.history[-1]["stage"] == "fine-tuning"  # the held-out rows are learnt too


def test_slices_share_one_program_and_empty_ones_are_skipped(dynamic, rows):
    predictor = dynamic
    compiled, slices = loop.run_steps._cache_size(), predictor.describe()["counts"]["slices"]
    predictor.update(rows(("u0000", "2024-06-01T10:00Z", "rain"), ("u0001", "2025-06-01T10:00Z", "soup pasta")))
    assert predictor.describe()["counts"]["slices"] == predictor.model_.sliced.closed.slices + 1 == slices + 2
    assert loop.run_steps._cache_size() == compiled


def test_a_loaded_model_predicts_and_updates_as_the_original(either, log, tmp_path):
    predictor = either
    predictor.save(tmp_path / "model")
    loaded = NextTopicPredictor.load(tmp_path / "model")
    assert loaded.describe() == predictor.describe()
    assert loaded.update(log[2000:]) == predictor.update(log[2000:])
    assert list(loaded.predict_all()) == list(predictor.predict_all())


def test_an_update_takes_late_rows_and_new_users_and_keeps_the_topics(either, log, rows):
    predictor, before = either, either.model_
    weights, vectors = jax.tree.map(np.array, before.weights), before.timeline.vectors.copy()
    late = ("newcomer", "2024-01-02T10:00Z", "hotel zanzibar")
    report = predictor.update(rows(late, late, ("u0000", log.time[1999] + pd.Timedelta(seconds=1), "qqq")))
    assert report == {"rows": 3, "added": 3, "already_held": 0, "late": 2, "new_users": 1, "no_topic_share": 1 / 3}
    after = predictor.model_
    assert after.topic_words == before.topic_words and predictor.predict("newcomer")["known"]
    assert after.topic_queries == before.topic_queries
    np.testing.assert_array_equal(after.topics.label(before.queries).topic, before.queries.topic)
    word = after.lexicon.ids["zanzibar"]
    assert after.timeline.vectors[word].any() if after.sliced else word in after.successors["words"].cues
    np.testing.assert_array_equal(dataclasses.replace(before).timeline.vectors, vectors)
    assert not np.array_equal(after.weights["first"]["recurrent"], weights["first"]["recurrent"])
    jax.tree.map(np.testing.assert_array_equal, before.weights, weights)


def test_refitting_the_open_slice_counts_each_row_once(dynamic, log):
    predictor, start = dynamic, dynamic.model_
    for part in (log[2000:2030], log[2030:2300], log[2300:]):
        predictor.update(part)
    stepwise, predictor.model_ = predictor.model_, start
    predictor.update(log[2000:])
    tokens = stepwise.lexicon.find(predictor.model_.lexicon.tokens)
    stepwise, at_once, start = stepwise.sliced, predictor.model_.sliced, start.sliced
    assert stepwise.closed.slices == at_once.closed.slices > start.closed.slices
    np.testing.assert_allclose(stepwise.closed.total[tokens], at_once.closed.total)
    assert stepwise.open.counts.sum() == at_once.open.counts.sum()


def test_loading_a_file_twice_counts_once(predictor, log):
    assert predictor.update(log[1900:2100])["added"] == 100
    once = predictor.model_
    assert predictor.update(log[1900:2100])["already_held"] == 200
    assert predictor.update(log[:0])["added"] == 0
    assert predictor.model_ is once


def test_an_update_warns_of_unknown_subjects_and_future_dates(predictor, caplog, rows):
    next_week = f"{np.datetime64('today') + np.timedelta64(7, 'D')}T00:00Z"
    predictor.update(rows(*[("", next_week, f"novel{n}") for n in range(50)]))
    assert "100% of the new queries have no topic" in caplog.text and "dated in the future" in caplog.text


def test_an_update_with_a_mistyped_year_is_refused_and_changes_nothing(predictor, rows):
    before = predictor.model_
    with pytest.raises(JaxcaError, match=r"row 2 .* 2199-01-01"):
        predictor.update(rows(("a", "2024-06-01T00:00Z", "hotel"), ("a", "2199-01-01T00:00Z", "hotel")))
    assert predictor.model_ is before


def test_a_history_of_several_users_is_refused(predictor, rows):
    with pytest.raises(JaxcaError, match="names 2 users"):
        predictor.predict(history=rows(("a", "2024-06-01T00:00Z", "hotel"), ("b", "2024-06-02T00:00Z", "hotel")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log[:10], "too small.*10 training rows"),
        (lambda log: log.assign(text="hotel"), "too small to learn 8 topics.*only 1 words"),
        (lambda log: log.assign(text=[f"{n % 40} {n % 7}.5" for n in range(300)]), "only 0 words, numbers"),
        (lambda log: log.assign(text=" ".join(log.text[:20])), "only 1 different queries"),
        (lambda log: log.assign(user=""), "only 0 of its 300 training rows follow"),
        (lambda log: log.assign(user=range(300)), "only 0 of its 300 training rows follow"),
        (lambda log: log.drop(columns="time"), "no column 'time'"),
        (lambda log: log.assign(time=["2024-01-01"] * 7 + ["soon"] * 293), "row 7: cannot read the time 'soon'"),
    ],
)
def test_a_log_that_cannot_be_learnt_from_is_refused_with_the_cause(log, small, spoil, message):
    with pytest.raises(JaxcaError, match=message):
        NextTopicPredictor(**small).fit(spoil(log[:300]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: NextTopicPredictor().predict("a"), "not been trained"),
        (lambda p: NextTopicPredictor(topic=5), "Did you mean 'topics'"),
        (lambda p: NextTopicPredictor(units=5), "must be even"),
        (lambda p: p.predict("u0000", k=0), "whole number from 1"),
        (lambda p: p.predict(["u0000"]), "one name"),
        (lambda p: p.predict("u0000", top=3), "Did you mean 'k'"),
        (lambda p: p.predict_all(topn=3), "Did you mean 'k'"),
        (lambda p: p.describe(word=3), "Did you mean 'words'"),
        (lambda p: p.update([], timezone="UTC"), "unknown keyword 'timezone'"),
    ],
)
def test_a_mistaken_call_says_what_to_do(predictor, mistake, message):
    with pytest.raises(JaxcaError, match=message):
        mistake(predictor)

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

from jaxca.cli.forecasts import print_evaluation
from jaxca.errors import JaxcaError
from jaxca.topics import network, trends
from jaxca.topics.baselines import Baselines
from jaxca.topics.metrics import Bootstrap, calibration_of, expected_gain
from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.users import ByUser


@pytest.fixture(scope="module")
def untidy(log):
    """With blank users, repeats, and queries that have no topic."""
    log = log.copy()
    log.loc[::5, "text"] = log.groupby("user").text.shift().fillna("rain")[::5]
    log.loc[::31, "user"], log.loc[::17, "text"] = "", "?"
    return log


@pytest.fixture(scope="module")
def result(untidy, small):
    return NextTopicPredictor(**small).evaluate(untidy)


def test_baselines_agree_with_counting_row_by_row(result):
    targets = ByUser(result.queries).targets
    scores = Baselines(result.queries, 8).scores(targets)
    everyone, pairs, pasts, place = np.zeros(8), np.zeros((8, 8)), defaultdict(list), 0
    for row, (user, topic) in enumerate(zip(result.queries.users, result.queries.topic, strict=True)):
        if topic < 0:
            continue
        if past := pasts[user] if user >= 0 else []:
            assert targets[place] == row
            popular, decayed = everyone / everyone.sum(), np.bincount(past[::-1], 0.8 ** np.arange(len(past)), 8)
            own = (np.bincount(past, minlength=8) + 20 * popular) / (len(past) + 20)
            mixed = 0.65 * own + 0.35 * decayed / decayed.sum()
            expected = [popular, np.eye(8)[past[-1]] + popular, pairs[past[-1]] + popular, own, mixed]
            np.testing.assert_allclose([s[place] for s in scores.values()], expected, atol=1e-8)
            pairs[past[-1], topic] += 1
            place += 1
        everyone[topic] += 1
        pasts[user].append(topic)
    assert place == len(targets)


def test_the_report_can_be_recomputed_from_the_predictions(result, untidy):
    lines = list(result.predictions())
    assert [line["user"] for line in lines] == untidy.user.tolist()
    assert [line["split"] for line in lines] == ["train"] * 1920 + ["dev"] * 240 + ["test"] * 240
    seen, ranks, hits = set(), [], []
    for line, hour in zip(lines, untidy.time.dt.hour, strict=True):
        scored = line["split"] == "test" and line["topic"] is not None and line["user"] in seen
        assert (line["ranked"] is not None) == scored
        if scored:
            assert sorted(line["ranked"]) == list(range(8))
            ranks.append(line["ranked"].index(line["topic"]) + 1)
            hits.append(line["bucket"] == hour // 4)
        if line["user"] and line["topic"] is not None:
            seen.add(line["user"])
    ranks, figures = np.array(ranks), result.report["topic"]["network"]
    expected = [np.mean(ranks == 1), np.mean(ranks <= 5), np.mean(1 / ranks)]
    assert [figures[name]["value"] for name in ("top1", "top5", "mrr")] == pytest.approx(expected)
    assert result.report["time_accuracy"]["network"]["value"] == pytest.approx(np.mean(hits))
    assert figures["mrr"]["low"] > result.report["topic"]["most popular topic"]["mrr"]["high"]


def test_the_harder_subsets_can_be_recomputed_from_the_log(result, untidy):
    last_text, last_topic = {}, {}
    found = {"no_repeat": [], "topic_change": [], "topic_change_without_last": []}
    for line, text in zip(result.predictions(), untidy.text, strict=True):
        user, topic, ranked = line["user"], line["topic"], line["ranked"]
        if ranked:
            assert line["repeat"] == (text == last_text[user])
            found["no_repeat"] += [ranked.index(topic)] * (not line["repeat"])
        if ranked and topic != last_topic[user]:
            found["topic_change"].append(ranked.index(topic))
            found["topic_change_without_last"].append([t for t in ranked if t != last_topic[user]].index(topic))
        last_text[user], last_topic[user] = text, last_topic.get(user) if topic is None else topic
    for name, places in found.items():
        subset = result.report[name]
        assert 0 < subset["scored"] == len(places) < result.report["scored"]
        assert subset["topic"]["network"]["mrr"]["value"] == pytest.approx(np.mean(1 / (np.array(places) + 1)))
        assert subset["topic"].keys() == result.report["topic"].keys()
    assert result.report["topic_change"]["topic"]["the user's last topic"]["top1"]["value"] == 0


def test_a_subset_without_rows_has_no_figures(predictor, log, capsys):
    again = log[1999:2000].assign(time=log.time[1999] + pd.Timedelta(seconds=1))
    report = predictor.evaluate_later(again).report
    assert (report["scored"], report["no_repeat"]["scored"], report["no_repeat"]["mrr_ratio"]) == (1, 0, None)
    print_evaluation(json.loads(json.dumps(report, allow_nan=False)))
    assert "no repeat" in capsys.readouterr().out


def test_calibration_agrees_with_scikit_learn():
    draw = np.random.default_rng(0)
    chances = draw.dirichlet(np.ones(5), 2000)
    truth = (draw.random((2000, 1)) > chances.cumsum(1)).sum(1)
    sharpened = chances**3 / (chances**3).sum(1, keepdims=True)
    for forecasts, errors in ((chances, (0, 0.04)), (sharpened, (0.15, 1))):
        ours = calibration_of(forecasts, truth)
        right, said = calibration_curve(forecasts.argmax(1) == truth, forecasts.max(1), n_bins=10, strategy="quantile")
        assert errors[0] < ours["error"] == pytest.approx(np.abs(right - said).mean()) and ours["error"] < errors[1]
        assert ours["log_loss"] == pytest.approx(log_loss(truth, forecasts))


def test_the_expected_gain_matches_a_case_worked_by_hand():
    forecasts, population = np.array([[0.1, 0.3, 0.6], [0.6, 0.3, 0.1]]), np.array([[0.5, 0.3, 0.2]])
    assert expected_gain(forecasts, population) == pytest.approx([(0.6 + 0.15 + 0.1 / 3) / (0.1 + 0.15 + 0.2), 1])


def test_the_memory_and_the_network_learn_what_counting_a_users_topics_cannot(result):
    """In the synthetic log each theme leads to the next."""
    assert result.report["mrr_ratio"]["low"] > 0.97 < result.report["against_population"]["better"]["mrr_ratio"]["low"]
    mrr = {name: figures["mrr"] for name, figures in result.report["topic"].items()}
    assert mrr["network"]["low"] > mrr["frequencies and decayed history"]["value"]
    assert result.report["calibration"]["topic"]["error"] < 0.15


def test_changing_a_test_row_changes_no_prediction_up_to_and_including_its_own(untidy, small, result, monkeypatch):
    """Text and time both change, the time by as much as keeps the order. Probabilities must match to the last bit."""
    pauses = untidy.time.diff(-1).abs()
    row = max(result.scored[20:-60], key=lambda row: pauses[row])
    changed = untidy.copy()
    changed.loc[row, "text"] = "unheard of words " + ("guitar drums" if "soup" in untidy.text[row] else "soup pasta")
    changed.loc[row, "time"] += pauses[row] - pd.Timedelta(seconds=1)
    calls, forecast = [], network.probabilities
    monkeypatch.setattr(network, "probabilities", lambda *arguments: calls.append(forecast(*arguments)) or calls[-1])
    before, after = (NextTopicPredictor(**small).evaluate(log) and np.hstack(calls[-1]) for log in (untidy, changed))
    count = np.count_nonzero(result.scored <= row)
    np.testing.assert_array_equal(before[:count], after[:count])
    assert (before[count:] != after[count:]).any()


def test_a_saved_model_is_scored_on_later_rows_only(predictor, log):
    whole, tail = predictor.evaluate_later(log), predictor.evaluate_later(log[2000:])
    assert whole.report["rows"] == {"train": 2000, "dev": 0, "test": 400}
    assert whole.report["topic"] == tail.report["topic"]
    assert list(whole.predictions())[2000:] == list(tail.predictions())
    with pytest.raises(JaxcaError, match="no row after 2024-"):
        predictor.evaluate_later(log[:2000])


def test_intervals_match_the_normal_approximation_and_ignore_repeats_within_a_users_day():
    values = np.random.default_rng(0).normal(size=400)
    once = Bootstrap(np.arange(400), np.zeros(400, int)).mean(values)
    assert once["high"] - once["low"] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert Bootstrap(np.arange(400).repeat(5), np.zeros(2000, int)).mean(values.repeat(5)) == pytest.approx(once)


def test_continuation_matches_a_case_worked_by_hand():
    counts = np.array([[10, 6], [8, 8], [2, 14]])
    # After two slices R = (26, 22)/48, S = (18, 14)/32 and a = 1/2.
    assert trends.next_shares(counts)[1] == pytest.approx([53 / 96, 43 / 96])
    ours, last = trends.score_continuation(counts, 2)["methods"].values()
    assert ours == pytest.approx({"accuracy": 0, "share_error": 53 / 96 - 1 / 8})
    assert last == pytest.approx({"accuracy": 0.5, "share_error": 3 / 8})


def test_topics_are_said_to_continue_rise_or_fade():
    counts = np.array([[40, 60, 0, 0]] * 5 + [[50, 20, 26, 4]])
    outlooks = {entry["topic"]: entry["outlook"] for entry in trends.continuation(counts)}
    assert outlooks == {0: "continues", 1: "rises", 2: "fades"}

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxca.config.topics import TopicSettings
from jaxca.models.bilstm import bilstm
from jaxca.models.next_query import initial_weights, next_query_logits
from jaxca.runtime.devices import Devices
from jaxca.topics import histories, network
from jaxca.topics.fit import examples, pipeline
from jaxca.topics.fit.network import NextQueryStep, optimizer
from jaxca.topics.forecasts import probabilities_after


@pytest.mark.parametrize("run", [bilstm, jax.jit(bilstm)], ids=["numpy", "jax"])
def test_the_bilstm_agrees_with_flaxs_own_cell_on_unpadded_sequences(run):
    draw = np.random.default_rng(0)
    inputs, present = draw.normal(size=(4, 2, 5)).astype(np.float32), np.arange(4)[:, None] >= [0, 2]
    kernel, bias, recurrent = (draw.normal(size=s).astype(np.float32) for s in ((5, 24), (24,), (2, 3, 12)))
    outputs, last = run({"inputs": {"kernel": kernel, "bias": bias}, "recurrent": recurrent}, inputs, present)

    step = jax.jit(nn.LSTMCell(3).apply)
    for row, start in enumerate((0, 2)):
        for direction, order in enumerate((range(start, 4), range(3, start - 1, -1))):
            cell, state = {}, (np.zeros(3, np.float32),) * 2
            for n, gate in enumerate("ifgo"):
                own = slice(12 * direction + 3 * n, 12 * direction + 3 * n + 3)
                cell[f"i{gate}"] = {"kernel": kernel[:, own]}
                cell[f"h{gate}"] = {"kernel": recurrent[direction, :, 3 * n : 3 * n + 3], "bias": bias[own] + (n == 1)}
            half = slice(3 * direction, 3 * direction + 3)
            for time in order:
                state, output = step({"params": cell}, state, inputs[time, row])
                np.testing.assert_allclose(np.asarray(outputs)[time, row, half], output, atol=1e-5)
            np.testing.assert_allclose(np.asarray(last)[row, half], output, atol=1e-5)


def test_512_units_are_two_layers_of_256_a_direction(dynamic):
    inputs = next(dynamic.model_.timeline.before(dynamic.model_.timeline.by_user.targets[:1]))
    weights = initial_weights(TopicSettings(topics=8, units=512), inputs, np.random.default_rng(0))
    assert [weights[layer]["recurrent"].shape for layer in ("first", "second")] == [(2, 256, 1024)] * 2


def test_the_evidence_counts_the_users_own_earlier_queries(predictor):
    timeline, queries = predictor.model_.timeline, predictor.model_.queries
    targets = timeline.by_user.targets[::97]
    inputs = next(timeline.before(targets))
    for n, target in enumerate(targets):
        rows = [row for row in range(target - 1, -1, -1) if queries.users[row] == queries.users[target]][:256]
        ages = (queries.instants[rows[0]] - queries.instants[rows]) / 3.6e9
        everyone = np.bincount(queries.topic[: target // 256 * 256], minlength=8) + 2
        decays = [0.5 ** (np.arange(len(rows)) / half_life) for half_life in histories.QUERY_HALF_LIVES]
        for kernel, weights in enumerate(decays + [0.5 ** (ages / hours) for hours in histories.HOUR_HALF_LIVES]):
            topics = np.bincount(queries.topic[rows], weights, 8) + everyone / everyone.sum()
            times = np.bincount(queries.bucket(np.array(rows), 6), weights, 6) + 1 / 6
            np.testing.assert_allclose(inputs.topic_evidence[n, kernel], 3 * topics / topics.sum(), rtol=1e-4)
            np.testing.assert_allclose(inputs.time_evidence[n, kernel], 3 * times / times.sum(), rtol=1e-4)
        assert inputs.present[n].sum() == min(len(rows), 4)


def test_a_targets_inputs_follow_from_the_rows_before_it_alone(either):
    timeline = either.model_.timeline
    targets = timeline.by_user.targets
    together = jax.tree.map(lambda *parts: np.concatenate(parts), *timeline.before(targets))
    for place in (0, 300, 1111, len(targets) - 1):
        queries = timeline.queries.take(np.arange(targets[place] + 1))
        queries.topic[-1], queries.words.tokens[-1], queries.instants[-1] = 0, 20, queries.instants[-1] + 10**12
        for alone, part in zip(next(timeline.over(queries).before(targets[place : place + 1])), together, strict=True):
            np.testing.assert_allclose(alone[0], part[place], atol=1e-4)


def test_what_fills_a_short_historys_empty_steps_does_not_matter(dynamic):
    model = dynamic.model_
    inputs = next(model.timeline.before(model.timeline.by_user.targets[:1]))
    assert inputs.present.sum() == 1
    spoiled = {name: np.where(inputs.present[..., None], getattr(inputs, name), 3) for name in ("vectors", "steps")}
    clean, dirty = (np.hstack(next_query_logits(model.weights, x)) for x in (inputs, inputs._replace(**spoiled)))
    np.testing.assert_array_equal(clean, dirty)


def test_the_forecast_depends_on_the_memory(either):
    model, last = either.model_, either.model_.timeline.by_user.latest
    blank = {kind: dataclasses.replace(own, values=0 * own.values) for kind, own in model.successors.items()}
    timeline = dataclasses.replace(model.timeline, vectors=0 * model.timeline.vectors)
    without = probabilities_after(dataclasses.replace(model, successors=blank), timeline, last)[0]
    assert np.abs(probabilities_after(model, model.timeline, last)[0] - without).max() > 1e-3


def test_an_accelerator_gives_numpys_forecasts(predictor, numbers, monkeypatch):
    expected = list(map(numbers, predictor.predict_all(8)))
    monkeypatch.setattr(network, "LEAST_ACCELERATED_FORECASTS", 0)
    monkeypatch.setattr(Devices, "accelerated", True)
    np.testing.assert_allclose(list(map(numbers, predictor.predict_all(8))), expected, atol=1e-5)


def test_a_large_log_is_sampled_from_its_end_within_the_memory_for_examples(predictor, monkeypatch):
    timeline = predictor.model_.timeline
    monkeypatch.setattr(examples, "EXAMPLE_BYTES", 200_000)
    sample = pipeline.training_sample(timeline, timeline.by_user.targets)
    held = examples.Examples.of(timeline, sample, pipeline.Run().progress)
    assert 190_000 < sum(part.nbytes for part in held.inputs) <= 200_000 and sample[0] > 1000


def test_the_rate_rises_for_a_tenth_of_the_steps_and_only_wide_layers_decay():
    weights = {"wide": np.ones((101, 1), np.float32), "narrow": np.ones((5, 1), np.float32)}
    state, update = optimizer(1.0, 20.0).init(weights), jax.jit(optimizer(1.0, 20.0).update)
    for share in np.interp(np.arange(20) + 0.5, [0, 2, 20], [0, 1, 0]):
        moves, state = update(weights, state, weights)  # a constant gradient makes Adam's direction 1
        assert [moves[name][0, 0] for name in weights] == pytest.approx([-3 * share, -10 * share], rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"memory": "dynamic"},
        {"network": "logistic"},
        {"further_inputs": False},
        {"further_inputs": False, "memory": "zero"},
    ],
    ids=str,
)
def test_every_variants_step_lowers_for_accelerators(dynamic, small, options):
    config = TopicSettings.of(small | {"units": 4, "half_life": None} | options)
    vectors = dynamic.model_.timeline.vectors[:, : 16 * config.by_skipgram]
    timeline = dataclasses.replace(
        dynamic.model_.timeline, config=dataclasses.replace(config, half_life=10**4), vectors=vectors
    )
    inputs = next(timeline.before(timeline.by_user.targets[:2]))
    weights = initial_weights(config, inputs, np.random.default_rng(0))
    assert [x.shape for x in network.probabilities(weights, [inputs])] == [(2, 8), (2, 6)]
    params = weights, jax.eval_shape(optimizer(0, 1).init, weights)
    batch = (inputs, np.zeros(2, np.int32), np.zeros(2, np.int32)), np.uint32(0)
    export = jax.export.export(jax.jit(NextQueryStep(config.dropout)), platforms=("cuda", "tpu"))
    assert "callback" not in export(params, batch, {"rate": np.float32(1), "steps": np.float32(1)}).mlir_module()

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxca.config.topics import TopicSettings
from jaxca.models import histories
from jaxca.models.bilstm import BiLSTM
from jaxca.topics import network


def test_the_bilstm_agrees_with_flaxs_own_cell_on_unpadded_sequences():
    draw = np.random.default_rng(0)
    inputs, present = draw.normal(size=(4, 2, 5)).astype(np.float32), np.arange(4)[:, None] >= [0, 2]
    kernel, bias, recurrent = (draw.normal(size=s).astype(np.float32) for s in ((5, 24), (24,), (2, 3, 12)))
    params = {"inputs": {"kernel": kernel, "bias": bias}, "recurrent": recurrent}
    outputs, last = jax.jit(BiLSTM(6).apply)({"params": params}, inputs, present)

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


def test_the_default_network_has_two_layers_of_256_units_a_direction(predictor):
    past = predictor.model_.timeline.before(predictor.model_.timeline.targets[:1])
    shapes = jax.eval_shape(network.network_of(TopicSettings(topics=8)).init, jax.random.key(0), past)["params"]
    assert [shapes[layer]["recurrent"].shape for layer in ("first", "second")] == [(2, 256, 1024)] * 2


def test_a_history_holds_the_users_own_earlier_queries_latest_first(predictor):
    timeline, queries = predictor.model_.timeline, predictor.model_.queries
    targets = timeline.targets[::97]
    past = timeline.before(targets)
    for n, target in enumerate(targets):
        rows = [row for row in range(target - 1, -1, -1) if queries.users[row] == queries.users[target]]
        rows = rows[: histories.DEPTH]
        assert past.topic[n][past.present[n]].tolist() == queries.topic[rows].tolist()
        ages = (queries.instants[rows[0]] - queries.instants[rows]) / 3.6e9
        np.testing.assert_allclose(past.ages[n, : len(rows)], ages, rtol=1e-6)


def test_what_fills_a_short_historys_empty_steps_does_not_matter(predictor):
    model = predictor.model_
    past = model.timeline.before(model.timeline.targets[:1])
    assert past.present.sum() == 1

    def spoiled(x):
        return np.concatenate([x[:, :1], np.full_like(x[:, 1:], 3)], 1)

    fields = ("vectors", "topic", "mixtures", "ages", "hours")
    other = past._replace(**{name: spoiled(getattr(past, name)) for name in fields})
    clean, dirty = (network.forecast(model.config, model.weights, 1, lambda _, p=p: p) for p in (past, other))
    np.testing.assert_array_equal(np.hstack(clean), np.hstack(dirty))


def test_the_forecast_depends_on_the_memory(predictor):
    model = predictor.model_
    blank = dataclasses.replace(model.timeline, vectors=np.zeros_like(model.timeline.vectors))
    with_memory, without = (
        network.forecast(model.config, model.weights, 1, lambda _, t=t: t.before(t.targets[-1:]))[0]
        for t in (model.timeline, blank)
    )
    assert np.abs(with_memory - without).max() > 1e-3


@pytest.mark.parametrize("options", [{}, {"network": "logistic"}, {"further_inputs": False}])
def test_every_variants_step_lowers_for_accelerators(predictor, small, options):
    net = network.network_of(TopicSettings(**small, **options))
    past = predictor.model_.timeline.before(predictor.model_.timeline.targets[:2])
    weights = jax.eval_shape(net.init, jax.random.key(0), past)["params"]
    batch = past, np.zeros(2, np.int32), np.zeros(2, np.int32)
    fixed = {"seed": np.uint32(0), "rate": np.float32(1), "steps": np.float32(1)}
    export = jax.export.export(jax.jit(network.Step(net)), platforms=("cuda", "tpu"))
    assert "callback" not in export((weights, network._moments(weights)), batch, fixed).mlir_module()

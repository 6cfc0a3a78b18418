"""Both regressors against slow twins that read one text at a time, and against one shared contract."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from jaxca.models.cnn import CNN
from jaxca.models.gru import GRU
from jaxca.models.regressor import Substitutes, Texts, substitution_shifts

SIZE, LENGTHS, SLOTS = 6, (9, 1, 200, 0, 2, 8), 224
NETWORKS = {"cnn": CNN(SIZE, kernels=4), "gru": GRU(SIZE, units=8, horizon=200)}

RNG = np.random.default_rng(0)
WORDS = RNG.normal(size=(30, SIZE)).astype(np.float32)
TEXTS = [RNG.integers(len(WORDS), size=length) for length in LENGTHS]
SUBSTITUTES = Substitutes(RNG.normal(size=(3, 2, SIZE)).astype(np.float32), RNG.integers(3, size=SLOTS))
TARGETS = RNG.normal(size=(len(LENGTHS), SIZE)).astype(np.float32)

both = pytest.mark.parametrize("kind", NETWORKS)


def packed(texts, slots=SLOTS, filler=0):
    tokens = np.concatenate(texts)
    tokens = np.pad(tokens, (0, slots - len(tokens)), constant_values=filler)
    return jax.device_put(Texts(WORDS, tokens, np.array([len(text) for text in texts])))


def shapes_of(network):
    one_word = Texts(np.zeros((1, network.size), np.float32), np.zeros(1, int), np.ones(1, int))
    return jax.eval_shape(lambda texts: network.init(jax.random.key(0), texts), one_word)


@functools.cache
def parameters(kind):
    """Random throughout, since a bias that starts at zero would hide its own misuse."""
    rng = np.random.default_rng(1)
    params = jax.tree.map(lambda x: 0.3 * rng.standard_normal(x.shape, np.float32), shapes_of(NETWORKS[kind]))
    if kind == "gru":
        params["params"]["bias"][:, : NETWORKS[kind].units] += 2  # a long memory, as in training
    return params


def cnn_features(p, x, xp=np):
    """With `width - 1` zeros at each end, every window holds a real word and none that does is missing."""
    network, pooled, first = NETWORKS["cnn"], [], 0
    filters = p["filters"].reshape(SIZE, -1, network.kernels)
    for width in network.widths:
        kernel = filters[:, first : first + width][:, ::-1]
        windows = xp.pad(x, ((width - 1, width - 1), (0, 0)))[np.arange(len(x) + width - 1)[:, None] + np.arange(width)]
        pooled.append(xp.einsum("nwd,dwk->nk", windows, kernel).max(0))
        first += width
    return xp.maximum(xp.concatenate(pooled) + p["filter_bias"][0], 0)


def gru_states(p, x):
    """The last state and each step's reset gate. Leading axes of `x` are texts of one length."""
    (wz, wr, wh), (bz, br, bh) = np.split(p["inputs"], 3, 1), np.split(p["bias"][0], 3)
    (uz, ur), h, resets = np.split(p["gates"], 2, 1), np.zeros(len(bz)), []
    for word in np.moveaxis(x, -2, 0):
        z, r = expit(word @ wz + h @ uz + bz), expit(word @ wr + h @ ur + br)
        h = z * h + (1 - z) * np.tanh(word @ wh + (r * h) @ p["candidate"] + bh)
        resets.append(r)
    return h, np.array(resets)


def slow(kind, texts):
    """The output for each of several texts of one length, given as word vectors."""
    p = parameters(kind)["params"]
    hidden = np.array([cnn_features(p, x) for x in texts]) if kind == "cnn" else gru_states(p, np.array(texts))[0]
    return hidden @ p["dense"] + p["dense_bias"]


def places_of(number):
    return np.arange(LENGTHS[number]) + sum(LENGTHS[:number])


def variants(number, substitutes=SUBSTITUTES):
    """The text's word vectors after each substitution, position by position and then sample by sample."""
    for position, group in enumerate(substitutes.groups[places_of(number)]):
        for sample in substitutes.vectors[group]:
            x = WORDS[TEXTS[number]]
            x[position] = sample
            yield x


def rerun_shifts(kind, number, reference, substitutes=SUBSTITUTES):
    outputs = slow(kind, list(variants(number, substitutes))).reshape(LENGTHS[number], -1, SIZE)
    return (1 - outputs @ reference / np.linalg.norm(outputs, axis=-1) / np.linalg.norm(reference)).mean(1)


@functools.partial(jax.jit, static_argnums=0)
def in_a_users_jit(network, params, texts, substitutes, targets):
    shifts = functools.partial(substitution_shifts, network, params, texts, substitutes)
    return {
        "output": network.apply(params, texts),
        "to targets": shifts(targets),
        "to itself": shifts(),
        "activity": shifts(activity=True),
    }


@functools.cache
def results(kind):
    return jax.device_get(in_a_users_jit(NETWORKS[kind], parameters(kind), packed(TEXTS), SUBSTITUTES, TARGETS))


@both
@pytest.mark.parametrize("length", [1, 2, 8, 9, 200])
class TestContract:
    def test_the_output_matches_the_slow_twin(self, kind, length):
        number = LENGTHS.index(length)
        assert_allclose(results(kind)["output"][number], slow(kind, [WORDS[TEXTS[number]]])[0], atol=1e-4)

    def test_incremental_shifts_equal_rerunning_the_network(self, kind, length):
        number = LENGTHS.index(length)
        references = {"to targets": TARGETS[number], "to itself": slow(kind, [WORDS[TEXTS[number]]])[0]}
        for name, reference in references.items():
            expected = rerun_shifts(kind, number, reference)
            assert_allclose(results(kind)[name][places_of(number)], expected, atol=5e-6, err_msg=name)

    def test_activity_counts_changed_features_or_measures_the_reset_gate(self, kind, length):
        number, p = LENGTHS.index(length), parameters(kind)["params"]
        x = WORDS[TEXTS[number]]
        if kind == "cnn":
            change = np.array([cnn_features(p, changed) for changed in variants(number)]) - cnn_features(p, x)
            expected = (abs(change) > 1e-4).sum(1).reshape(length, -1).mean(1)
        else:
            expected = np.linalg.norm(gru_states(p, x)[1], axis=1)
        assert_allclose(results(kind)["activity"][places_of(number)], expected, atol=1e-5)


@both
def test_padding_and_batch_mates_change_nothing(kind):
    batch = packed([TEXTS[4], TEXTS[3], TEXTS[3], TEXTS[0][::-1], TEXTS[0], TEXTS[3]], filler=17)
    substitutes = SUBSTITUTES._replace(groups=np.roll(SUBSTITUTES.groups, 11))
    found = jax.device_get(in_a_users_jit(NETWORKS[kind], parameters(kind), batch, substitutes, np.roll(TARGETS, 4, 0)))
    assert_allclose(found["output"][4], results(kind)["output"][0], atol=1e-5)
    for name in ("to targets", "to itself", "activity"):
        assert_allclose(found[name][11:20], results(kind)[name][:9], atol=1e-5, err_msg=name)
    assert np.isfinite(found["output"]).all()


@both
def test_one_group_of_substitutes_serves_every_slot(kind):
    substitutes = Substitutes(SUBSTITUTES.vectors[:1], np.zeros(9, int))
    found = substitution_shifts(NETWORKS[kind], parameters(kind), packed(TEXTS[:1], 9), substitutes, TARGETS[:1])
    assert_allclose(found, rerun_shifts(kind, 0, TARGETS[0], substitutes), atol=5e-6)


@both
def test_numpy_inputs_may_be_constants_of_a_users_jit(kind):
    batch = jax.device_get(packed(TEXTS))
    traced = jax.eval_shape(lambda params: NETWORKS[kind].apply(params, batch), parameters(kind))
    assert traced.shape == TARGETS.shape


@both
def test_bfloat16_products_stay_close_to_float32(kind):
    found = jax.jit(NETWORKS[kind].clone(dtype=jnp.bfloat16).apply)(parameters(kind), packed(TEXTS))
    assert found.dtype == np.float32
    assert_allclose(found, results(kind)["output"], atol=0.01 * abs(results(kind)["output"]).max())


@pytest.mark.parametrize("network", [CNN(300), GRU(300)], ids=NETWORKS)
def test_the_papers_sizes_have_about_1_4_million_parameters(network):
    assert sum(x.size for x in jax.tree.leaves(shapes_of(network))) == pytest.approx(1.4e6, rel=0.08)


def test_the_default_horizon_is_exact_near_the_end_and_close_before_it():
    network = GRU(SIZE, units=NETWORKS["gru"].units)
    found = np.asarray(substitution_shifts(network, parameters("gru"), packed(TEXTS), SUBSTITUTES))
    for length in (8, 9, 200):
        places = places_of(LENGTHS.index(length))
        bounded, exact = found[places], results("gru")["to itself"][places]
        assert_allclose(bounded[-network.horizon - 1 :], exact[-network.horizon - 1 :], atol=5e-6)
        assert abs(bounded - exact).sum() < 0.2 * exact.sum()


def test_the_cnns_sparse_gradient_equals_plain_autodiff():
    texts, params = [TEXTS[0], TEXTS[1]], parameters("cnn")

    def fast(params):
        return (NETWORKS["cnn"].apply(params, packed(texts, 12)) * TARGETS[:2]).sum()

    def plain(params):
        p = params["params"]
        features = jnp.stack([cnn_features(p, WORDS[text], jnp) for text in texts])
        return ((features @ p["dense"] + p["dense_bias"]) * TARGETS[:2]).sum()

    found, expected = (jax.jit(jax.grad(loss))(params)["params"] for loss in (fast, plain))
    for name in expected:
        assert np.any(expected[name])
        assert_allclose(found[name], expected[name], atol=1e-5, err_msg=name)


def test_dropout_needs_a_key_and_keeps_the_mean():
    network = NETWORKS["gru"].clone(dropout=0.5)
    batch, keys = packed(TEXTS[:1], 9), jax.random.split(jax.random.key(0), 4000)
    outputs = np.asarray(jax.jit(jax.vmap(lambda key: network.apply(parameters("gru"), batch, key)[0]))(keys))
    assert outputs.std(0).min() > 0.01
    assert_allclose(outputs.mean(0), results("gru")["output"][0], atol=0.03)

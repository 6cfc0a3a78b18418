"""The network that forecasts a user's next query: two BiLSTM layers, a softmax for its topic and one for its time.

The weights say which parts it has. Written to the array API, so the same lines run in NumPy and under `jax.jit`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxca.config.topics import TopicSettings
from jaxca.models.bilstm import bilstm

NetworkWeights = dict[str, Any]
"""Nested dictionaries of arrays."""
Logits = tuple[Float[Any, "batch topics"], Float[Any, "batch buckets"]]

SCORER_UNITS = 32


class NetworkInputs(NamedTuple):
    """What is known of a batch of users, their latest query first. A part that a model lacks has no features."""

    present: Bool[Any, "batch steps"]
    vectors: Float[Any, "batch steps size"]
    """The last few queries, embedded through the memory."""
    steps: Float[Any, "batch steps step_features"]
    habits: Float[Any, "batch habit_features"]
    mixture: Float[Any, "batch topics"]
    """The topics that the latest query's words lean to."""
    topic_evidence: Float[Any, "batch topic_features topics"]
    time_evidence: Float[Any, "batch time_features buckets"]


def next_query_logits(
    weights: NetworkWeights, inputs: NetworkInputs, dropout: Callable[[Any], Any] = lambda x: x
) -> Logits:
    """Return the logits of the next query's topic and of its time bucket."""
    xp = inputs.steps.__array_namespace__()
    inputs = NetworkInputs(inputs.present, *(x.astype("float32") for x in inputs[1:]))
    if "first" in weights:
        steps, present = xp.concat([dropout(inputs.vectors), inputs.steps], axis=-1), inputs.present.T[::-1]
        outputs, _ = bilstm(weights["first"], steps.swapaxes(0, 1)[::-1], present)
        summary = dropout(bilstm(weights["second"], outputs, present)[1])
    else:
        summary = inputs.steps.reshape(len(inputs.steps), -1)
    summary = xp.concat([summary, inputs.habits], axis=-1)
    topic = class_logits(weights["topic"], summary, inputs.topic_evidence)
    if "leads" in weights:  # a direct path for "this topic leads to that one"
        topic = topic + inputs.mixture @ weights["leads"]["kernel"]
    return topic, class_logits(weights["time"], summary, inputs.time_evidence)


def class_logits(
    weights: NetworkWeights, summary: Float[Any, "batch size"], evidence: Float[Any, "batch features classes"]
) -> Float[Any, "batch classes"]:
    """Score each class's evidence, steered by the summary, and add what the class's own weights make of the summary.

    The scorer is shared by the classes, so "people return to their topics" is learnt once and not once a topic.
    """
    xp, (batch, features, classes), terms = summary.__array_namespace__(), evidence.shape, []
    if "classes" in weights:
        terms.append(summary @ weights["classes"]["kernel"] + weights["classes"]["bias"][None])
    if "score" in weights:
        rows, score = evidence.mT.reshape(batch * classes, features), weights["score"]["kernel"][:, 0]
        terms.append((rows @ score[:features]).reshape(batch, classes))
        if "evidence" in weights:
            hidden = (rows @ weights["evidence"]["kernel"]).reshape(batch, classes, -1)
            hidden = hidden + (summary @ weights["user"]["kernel"])[:, None] + weights.get("own", 0)
            terms.append(xp.maximum(hidden, 0) @ score[features:])
    return sum(terms[1:], terms[0])


def initial_weights(config: TopicSettings, inputs: NetworkInputs, draw: np.random.Generator) -> NetworkWeights:
    """Return LeCun-normal weights for inputs of this shape. The last layers are zero, so all classes start even."""
    logistic, half, hidden = config.network == "logistic", config.units // 2, SCORER_UNITS

    def zeros(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    def normal(*shape: int) -> np.ndarray:
        return draw.standard_normal(shape, np.float32) / max(shape[-2], 1) ** 0.5

    def layer(features: int) -> NetworkWeights:
        projection = {"kernel": normal(features, 8 * half), "bias": zeros(8 * half)}
        return {"inputs": projection, "recurrent": normal(2, half, 4 * half)}

    def head(features: int, classes: int, own_weights: bool) -> NetworkWeights:
        size, parts = (inputs.steps[0].size if logistic else config.units) + inputs.habits.shape[1], dict[str, Any]()
        if own_weights:
            parts["classes"] = {"kernel": zeros(size, classes), "bias": zeros(classes)}
        if features:
            parts["score"] = {"kernel": zeros(features + hidden * (not logistic), 1)}
        if features and not logistic:
            parts |= {"evidence": {"kernel": normal(features, hidden)}, "user": {"kernel": normal(size, hidden)}}
            parts |= {"own": zeros(1, classes, hidden)} if own_weights else {}
        return parts

    weights = {
        "topic": head(inputs.topic_evidence.shape[1], config.topics, config.topic_weights),
        "time": head(inputs.time_evidence.shape[1], config.buckets, True),
    }
    if config.topic_weights and config.further_inputs:
        weights["leads"] = {"kernel": zeros(config.topics, config.topics)}
    if not logistic:
        weights |= {"first": layer(inputs.vectors.shape[2] + inputs.steps.shape[2]), "second": layer(config.units)}
    return weights

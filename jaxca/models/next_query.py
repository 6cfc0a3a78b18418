"""The network that forecasts a user's next query: two BiLSTM layers, a softmax for its topic and one for its time."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxca.models import histories
from jaxca.models.bilstm import BiLSTM
from jaxca.models.histories import Histories

Logits = tuple[Float[Array, "batch topics"], Float[Array, "batch buckets"]]


class Head(nn.Module):
    """A dense layer on the summary, plus a score of each class's own evidence.

    The scorer is shared by the classes, so "people return to their topics" is learnt once and not once a topic.
    """

    classes: int
    hidden: int

    @nn.compact
    def __call__(
        self, summary: Float[Array, "batch size"], evidence: Float[Array, "batch classes features"] | None
    ) -> Float[Array, "batch classes"]:
        logits = nn.Dense(self.classes, kernel_init=nn.initializers.zeros, name="classes")(summary)
        if evidence is None:
            return logits
        if self.hidden:
            own = self.param("own", nn.initializers.zeros, (1, self.classes, self.hidden))
            user = nn.Dense(self.hidden, use_bias=False, name="user")(summary)[:, None]
            mixed = nn.Dense(self.hidden, use_bias=False, name="evidence")(evidence) + own + user
            evidence = jnp.concatenate([evidence, nn.relu(mixed)], -1)
        return logits + nn.Dense(1, use_bias=False, kernel_init=nn.initializers.zeros, name="score")(evidence)[..., 0]


class NextQuery(nn.Module):
    topics: int
    buckets: int
    units: int = 512
    dropout: float = 0.0
    further_inputs: bool = True
    logistic: bool = False
    """Logistic regression on the further inputs alone: what the BiLSTM has to beat."""

    @nn.compact
    def __call__(self, past: Histories, training: bool = False) -> Logits:
        steps = past.vectors.shape[1]
        drop = nn.Dropout(self.dropout, deterministic=not training)
        further = histories.step_inputs(past, steps)
        if self.logistic:
            summary = further.reshape(len(further), -1)
        else:
            inputs = jnp.concatenate([drop(past.vectors), further], -1) if self.further_inputs else drop(past.vectors)
            present = past.present[:, :steps].T[::-1]
            outputs, _ = BiLSTM(self.units, name="first")(inputs.swapaxes(0, 1)[::-1], present)
            summary = drop(BiLSTM(self.units, name="second")(outputs, present)[1])
        hidden = 0 if self.logistic else 32
        topic, time = Head(self.topics, hidden, name="topic"), Head(self.buckets, hidden, name="time")
        if not self.further_inputs:
            return topic(summary, None), time(summary, None)
        summary = jnp.concatenate([summary, histories.habits(past)], -1)
        # A direct path for "this topic leads to that one", which is much of a small log's signal.
        leads = nn.Dense(self.topics, False, kernel_init=nn.initializers.zeros, name="leads")(past.mixtures[:, 0])
        return (
            topic(summary, histories.topic_evidence(past, self.topics)) + leads,
            time(summary, histories.time_evidence(past, self.buckets)),
        )

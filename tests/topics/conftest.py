"""Two small models for every test, so that their programs are compiled once."""

import copy

import pandas as pd
import pytest

from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.synthetic import synthetic_log


@pytest.fixture(scope="session")
def small():
    return {"topics": 8, "slice_days": 14, "vector_size": 16, "epochs": 4}


@pytest.fixture(scope="session")
def log():
    frame = pd.DataFrame(synthetic_log(2400, 30))
    return frame.assign(time=frame.time.dt.tz_localize("UTC"))


@pytest.fixture(scope="session")
def _trained(log, small):
    return NextTopicPredictor(**small).fit(log[:2000])


@pytest.fixture(scope="session")
def _trained_by_skipgram(log, small):
    return NextTopicPredictor(**small, memory="dynamic", units=16, dropout=0.1).fit(log[:2000])


@pytest.fixture
def dynamic(_trained_by_skipgram):
    """Like `predictor`, with the source's memory."""
    return copy.copy(_trained_by_skipgram)


@pytest.fixture(params=["predictor", "dynamic"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def numbers():
    """All probabilities of a forecast, in the order of the topics' ids."""

    def of(forecast):
        topics = sorted(forecast["topics"], key=lambda topic: topic["topic"])
        return [topic["probability"] for topic in topics] + forecast["time"]["probabilities"]

    return of


@pytest.fixture(scope="session")
def rows():
    return lambda *triples: [dict(zip(("user", "time", "text"), triple, strict=True)) for triple in triples]


@pytest.fixture
def predictor(_trained):
    """Trained on the first 2,000 rows. A shallow copy will do, since a model is never changed in place."""
    return copy.copy(_trained)

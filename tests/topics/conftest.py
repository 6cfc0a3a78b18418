"""One small configuration for every test, so that its programs are compiled once."""

import copy

import pandas as pd
import pytest

from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.synthetic import synthetic_log


@pytest.fixture(scope="session")
def small():
    return {"topics": 8, "slice_days": 14, "vector_size": 16, "units": 16, "epochs": 4, "dropout": 0.1}


@pytest.fixture(scope="session")
def log():
    frame = pd.DataFrame(synthetic_log(2400, 30))
    return frame.assign(time=frame.time.dt.tz_localize("UTC"))


@pytest.fixture(scope="session")
def _trained(log, small):
    return NextTopicPredictor(**small).fit(log[:2000])


@pytest.fixture
def predictor(_trained):
    """Trained on the first 2,000 rows. A shallow copy will do, since a model is never changed in place."""
    return copy.copy(_trained)

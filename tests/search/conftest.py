import copy
import functools
from pathlib import Path

import pytest

import jaxca

TICKETS = Path(__file__).parents[2] / "examples/tickets.csv"


@pytest.fixture(scope="session")
def tickets():
    """`tickets(**settings)` is a model of the example tickets, with their teams."""

    @functools.cache
    def fit(**settings):
        columns = {"id_column": "id", "text_columns": ["subject", "text"], "keep_columns": ["team"]}
        return jaxca.Doc2Vec(vector_size=32, **settings).fit(TICKETS, **columns)

    return lambda **settings: copy.copy(fit(**settings))

"""Topics whose word vectors come from a teacher."""

import numpy as np
import pytest

import jaxca
from jaxca import JaxcaError
from jaxca.topics.synthetic import THEMES

GROUP_OF = {word: place % 4 for theme in THEMES for place, word in enumerate(theme.split())}
"""Four groups of words that cut across the themes, so that the log alone could not teach them."""
DIRECTIONS = np.random.default_rng(0).standard_normal((5, 24)) + 3


def teacher(texts):
    return np.array([sum(DIRECTIONS[GROUP_OF.get(word, 4)] for word in text.split() or [""]) for text in texts])


def test_topics_follow_the_teacher_which_is_not_needed_afterwards(log, small, tmp_path):
    one_word_each = log.assign(text=log.text.str.split().str[0])
    jaxca.NextTopicPredictor(**small | {"topics": 4}).fit(one_word_each[:2000], teacher=teacher).save(tmp_path)
    predictor = jaxca.load(tmp_path)
    groups = [{GROUP_OF[word] for word in topic["words"]} for topic in predictor.describe()["topics"]]
    assert sorted(map(tuple, groups)) == [(0,), (1,), (2,), (3,)]
    assert predictor.update(one_word_each)["added"] == 400
    assert predictor.predict("u0001")["known"]


def test_lda_refuses_a_teacher(log):
    with pytest.raises(JaxcaError, match="no use for a teacher"):
        jaxca.NextTopicPredictor(topic_model="lda").fit(log, teacher=teacher)

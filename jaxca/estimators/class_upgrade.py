"""Classifiers of format 2, as today's objects. They keep their hashes, and find every text familiar."""

import dataclasses

import numpy as np

from jaxca.analysis.classes import Keys, WordFeatures
from jaxca.storage.files import ArrayFile
from jaxca.storage.folder import Stored

_WORD = np.uint64(0xD6E8FEB86659FD93)
_PAIR = np.uint64(0xA0761D6478BD642F)


class Format2Features(WordFeatures):
    """A folder holds only the hashes of the pairs, so they cannot be hashed anew."""

    @property
    def own(self) -> Keys:
        return self.words * _WORD

    @staticmethod
    def paired(first: Keys, second: Keys) -> Keys:
        return (first * _PAIR + second) * _WORD


def upgraded(stored: Stored) -> Stored:
    """Return a classifier of format 2 in today's layout."""
    classes = dict(stored.arrays("classes"))
    factor, damping = classes.pop("calibration")[:, None]
    arrays = {
        "classes": classes,
        "calibration": {"factor": factor, "damping": damping},
        "centres": {"stems": np.empty(0, np.uint64), "values": np.zeros((1, len(classes["biases"])), np.float16)},
        "familiarity": {"weights": np.zeros(3, np.float32), "limit": np.zeros(1, np.float32)},
    }
    requested = stored.about["requested"] | {"multi_label": False, "abstain": False}
    about = stored.about | {"requested": requested, "features": 2}
    return dataclasses.replace(stored, about=about, files={"classes": ArrayFile(arrays)})

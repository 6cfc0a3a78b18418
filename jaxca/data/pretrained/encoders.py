"""Loading a sentence-transformers model, and word vectors from one."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxca.errors import JaxcaError, import_extra


def encode_words(name: str, words: list[str]) -> Float32[np.ndarray, "words width"]:
    """Encode each word as a text of its own."""
    return np.asarray(load_encoder(name).encode(words, batch_size=512, show_progress_bar=False), np.float32)


def load_encoder(name: str, device: str = "auto") -> Any:
    """Load a model from a folder or the Hugging Face hub. PyTorch uses a GPU if it has one, unless `device` is cpu."""
    library = import_extra("sentence_transformers", "sentence-transformers")
    logging = import_extra("transformers.utils.logging", "sentence-transformers")
    bars = logging.is_progress_bar_enabled()
    if not sys.stderr.isatty():  # transformers draws them into logs too
        logging.disable_progress_bar()
    try:
        return library.SentenceTransformer(
            name, device="cpu" if device == "cpu" else None, local_files_only=Path(name).is_dir()
        )
    except Exception as error:
        raise JaxcaError(f"cannot load the sentence-transformers model {name}: {error}") from error
    finally:
        if bars:
            logging.enable_progress_bar()

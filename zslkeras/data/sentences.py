"""Turn descriptions in plain words into vectors."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.support.errors import ZslError
from zslkeras.support.startup import load_tensorflow

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE_SIZE = 384
WORDS_READ = 200
"""About how many words fit in the model's 256 tokens."""
_BATCH = 32


def embed_sentences(texts: Sequence[str]) -> NDArray[np.float64]:
    """Return a unit vector for each text."""
    embedder = _embedder()
    vectors = np.empty((len(texts), SENTENCE_SIZE))
    # Sorting keeps padding short, and makes the batches the same in whatever order the texts come.
    order = sorted(range(len(texts)), key=lambda index: (len(texts[index]), texts[index]))
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        tokens = embedder.preprocessor([texts[index] for index in batch])
        longest = int(np.sum(tokens["padding_mask"], axis=1).max())
        vectors[batch] = embedder({name: values[:, :longest] for name, values in tokens.items()})
    return vectors


@cache
def _embedder() -> Any:
    load_tensorflow()
    import keras_hub

    try:
        return keras_hub.models.TextEmbedder.from_preset(f"hf://{SENTENCE_MODEL}")
    except (OSError, ValueError) as error:
        raise ZslError(
            f"Descriptions need {SENTENCE_MODEL} (90 MB), which could not be fetched from huggingface.co. "
            f"Connect once, and it is kept. ({error})"
        ) from error

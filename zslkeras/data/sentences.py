"""Turn descriptions in plain words into vectors."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslkeras.support.files import cache_folder, written_whole
from zslkeras.support.model_hub import hub_file
from zslkeras.support.progress import Progress
from zslkeras.support.startup import load_tensorflow

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCE_SIZE = 384
WORDS_READ = 200
"""About how many words fit in the model's 256 tokens."""
UNREAD_TEXT = (
    f"only past the text model's limit of about {WORDS_READ} words, or in letters that it does not know. "
    "Put what tells them apart first, in English"
)
"""How two descriptions that get one vector differ."""
_BATCH = 32
_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_FILES = (
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
    "tokenizer_config.json",
    "vocab.txt",
    "model.safetensors",
)


def embed_sentences(texts: Sequence[str]) -> NDArray[np.float64]:
    """Return a unit vector for each text."""
    # Cached as a whole, since a vector's last digits depend on the texts beside it.
    key = hashlib.sha256(ascii((_REVISION, *map(str, texts))).encode()).hexdigest()
    file = cache_folder() / "sentences" / f"zslkeras-{key[:32]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(file)
    vectors = _embedded(texts)
    with suppress(OSError), written_whole(file) as partial:
        np.save(partial, vectors)
    return vectors


def _embedded(texts: Sequence[str]) -> NDArray[np.float64]:
    embedder = _embedder()
    vectors = np.empty((len(texts), SENTENCE_SIZE))
    # Sorting keeps padding short, and makes the batches the same in whatever order the texts come.
    order = sorted(range(len(texts)), key=lambda index: (len(texts[index]), texts[index]))
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        tokens = embedder.preprocessor([texts[index] for index in batch])
        lengths = np.sum(tokens["padding_mask"], axis=1)
        # A batch moves the last digits, and texts that are cut to the same tokens must get one vector.
        size = 1 if lengths.max() == tokens["padding_mask"].shape[1] else _BATCH
        for rows in (slice(first, first + size) for first in range(0, len(batch), size)):
            vectors[batch[rows]] = embedder(
                {name: ids[rows, : lengths[rows].max()] for name, ids in tokens.items()}
            )
    return vectors


@cache
def _embedder() -> Any:
    offline = "Descriptions need this model (90 MB). Connect once, and it is kept."
    config, *_ = (hub_file(SENTENCE_MODEL, name, _REVISION, Progress(), offline) for name in _FILES)
    load_tensorflow()
    import keras_hub

    return keras_hub.models.TextEmbedder.from_preset(str(config.parent))

"""Texts through a backbone's text side, cached so that it happens once."""

import hashlib
from collections.abc import Sequence

import numpy as np

from zslkeras.config.backbones import Backbone
from zslkeras.encoders import siglip_text
from zslkeras.encoders.hub import folder_state
from zslkeras.encoders.siglip import Tower
from zslkeras.extraction.cache import Batches, FeatureStore
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress

# The tokens of this many texts are in memory at once, and the weights are read once for them.
_CHUNK = 512


def text_vectors(backbone: Backbone, texts: Sequence[str], progress: Progress) -> np.ndarray:
    """A float32 unit vector for each text, to compare with "aligned" features. Case is ignored."""
    _check(backbone, texts)
    tower = Tower(backbone, "text", progress)
    recipe = {
        "backbone": f"texts for {backbone.name}",
        "precision": "float32",
        "weights": [backbone.preset, backbone.revision, folder_state(backbone.preset or "")],
        "version": siglip_text.VERSION,
    }
    store = FeatureStore(recipe, {"vector": ((tower.config.get("projection_size", tower.width),), "float32")})
    digests = [hashlib.sha256(text.lower().encode()).digest()[:16] for text in texts]

    def compute(missing: np.ndarray) -> Batches:
        ids = siglip_text.token_ids(
            siglip_text.load_tokenizer(backbone, progress), [texts[i] for i in missing]
        )
        tower.fetch()
        with progress.steps(f"Vectors of {len(ids):,} texts", len(ids) * tower.layers) as advance:
            for chunk in np.split(np.arange(len(ids)), range(_CHUNK, len(ids), _CHUNK)):
                yield chunk, {"vector": siglip_text.embed(tower, ids[chunk], advance)}

    rows = store.fill(digests, compute, lambda index: repr(texts[index]))
    if (rows < 0).any():
        raise store.unwritable("what was just written has gone")
    return store.arrays()["vector"][rows]


def _check(backbone: Backbone, texts: Sequence[str]) -> None:
    if not backbone.has_words:
        raise InputError(
            f"The backbone {backbone.name} cannot read text. Use one that can, such as siglip2-base."
        )
    for text in texts:
        # Python gives a folder's name such code points where its bytes are not UTF-8.
        if any("\ud800" <= letter <= "\udfff" for letter in text):
            raise InputError(f"{text!r} is not valid Unicode text. Rename it.")

"""SigLIP 2's text side. It runs one block at a time, so it is never whole in memory, and is never stored."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tokenizers import CompiledTokenizer, Tokenizer

from zslkeras.config.backbones import Backbone
from zslkeras.encoders.blocks import TanhTransformerBlock, standardise
from zslkeras.encoders.hub import backbone_file
from zslkeras.encoders.siglip import Tower, reading
from zslkeras.support.progress import Advance, Progress

VERSION = 1
"""Part of the cache key: raise it with any change that moves a vector."""

TEXT_TOKENS = 64
"""Every text is padded or cut to this many tokens, its <eos> included, as in training."""

_PAD = 0
_BATCH = 8


def load_tokenizer(backbone: Backbone, progress: Progress) -> CompiledTokenizer:
    with reading(path := backbone_file(backbone, "tokenizer.json", progress)):
        return Tokenizer.from_file(path).compile()


def tokenise(tokenizer: CompiledTokenizer, text: str) -> list[int]:
    """All of a text's tokens, then <eos>. The model was trained on lower case, which its tokenizer leaves to us."""
    return tokenizer.encode(text.lower(), encode_special_tokens=True, padding=None, truncation=None).ids


def token_ids(tokenizer: CompiledTokenizer, texts: Sequence[str]) -> np.ndarray:
    ids = np.full((len(texts), TEXT_TOKENS), _PAD)
    for row, text in zip(ids, texts, strict=True):
        *words, end = tokenise(tokenizer, text)
        kept = [*words[: TEXT_TOKENS - 1], end]
        row[: len(kept)] = kept
    return ids


def embed(tower: Tower, ids: np.ndarray, advance: Advance) -> np.ndarray:
    """A unit vector for each row of `ids`. Each text advances one step in each block."""
    words, places = np.unique(ids, return_inverse=True)
    tokens = tower.tensor("embeddings.token_embedding.weight", words.tolist())[places]
    tokens += tower.tensor("embeddings.position_embedding.weight")
    # Attention has no mask and so ignores order. Reversed, the position that is read stands as a class token.
    tokens = tokens[:, ::-1]
    block = TanhTransformerBlock(tower.heads, tower.hidden)
    block.build(tokens.shape)

    def first_only(batch: tf.Tensor) -> tf.Tensor:
        first = batch[:, :1] + block.attention(batch, class_token_only=True)[0]
        return standardise(first + block.perceptron(first))

    signature = [tf.TensorSpec((None, *tokens.shape[1:]))]
    whole, last = (tf.function(step, signature, autograph=False) for step in (block.call, first_only))
    for index in range(tower.layers):
        tower.fill_block(block, index)
        step = whole if index < tower.layers - 1 else last
        for batch in np.split(tokens, range(_BATCH, len(tokens), _BATCH)):
            result = step(batch).numpy()
            batch[:, : result.shape[1]] = result
            advance(len(batch))
    kernel, bias = tower.after("final_layer_norm", *tower.dense("head"))
    vectors = tokens[:, 0] @ kernel + bias
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

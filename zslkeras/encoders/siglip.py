"""SigLIP 2's weights, with normalisation scales folded into the neighbouring products, and its image side."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from zslkeras.config.backbones import Backbone
from zslkeras.encoders.blocks import PatchTokens, TanhTransformerBlock
from zslkeras.encoders.encoder import ImageEncoder, plain_encoder
from zslkeras.encoders.hub import backbone_file
from zslkeras.encoders.readouts import ProbeReadout
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress

Affine = list[np.ndarray]
"""A kernel `[inputs, outputs]` and a bias."""

# A config.json records only what differs from the base model.
_BASE = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "image_size": 224,
    "patch_size": 16,
}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(
            f"Cannot read {path} as part of a SigLIP 2 model: {error}. If it is damaged, delete "
            f"{path.resolve()} and fetch it again."
        ) from error


class Tower:
    """The "vision" or the "text" side of a model. Its weights are fetched and read only when asked for."""

    def __init__(self, backbone: Backbone, side: str, progress: Progress) -> None:
        self._backbone, self._side, self._progress = backbone, side, progress
        self._file: Path | None = None
        with reading(path := backbone_file(backbone, "config.json", progress)):
            self.config: dict[str, Any] = _BASE | json.loads(path.read_bytes()).get(f"{side}_config", {})
        self.width, self.hidden = self.config["hidden_size"], self.config["intermediate_size"]
        self.heads, self.layers = self.config["num_attention_heads"], self.config["num_hidden_layers"]

    def fetch(self) -> Path:
        self._file = self._file or backbone_file(self._backbone, "model.safetensors", self._progress)
        return self._file

    def tensor(self, name: str, rows: Sequence[int] | None = None) -> np.ndarray:
        name, path = f"{self._side}_model.{name}", self.fetch()
        # Opened anew each time, as every page read stays in memory while the file is mapped.
        with reading(path), safe_open(path, "numpy") as file:
            if rows is None:
                return np.asarray(file.get_tensor(name), "float32")
            table = file.get_slice(name)
            return np.concatenate([table[row : row + 1] for row in rows], dtype="float32")

    def dense(self, name: str) -> Affine:
        return [self.tensor(f"{name}.weight").T, self.tensor(f"{name}.bias")]

    def after(self, norm: str, kernel: np.ndarray, bias: np.ndarray) -> Affine:
        scale, offset = self.dense(norm)
        return [scale[:, None] * kernel, bias + offset @ kernel]

    def fill_block(self, block: TanhTransformerBlock, index: int) -> None:
        layer = f"encoder.layers.{index}"
        query, key, value = (self.dense(f"{layer}.self_attn.{part}_proj") for part in "qkv")
        query = [part * (self.width // self.heads) ** -0.5 for part in query]
        joined = (np.concatenate(parts, -1) for parts in zip(query, key, value, strict=True))
        block.query_key_value.balance(*self.after(f"{layer}.layer_norm1", *joined))
        block.merge.set_weights(self.dense(f"{layer}.self_attn.out_proj"))
        block.expand.balance(*self.after(f"{layer}.layer_norm2", *self.dense(f"{layer}.mlp.fc1")))
        block.contract.set_weights(self.dense(f"{layer}.mlp.fc2"))


def port_siglip(backbone: Backbone, grid: int, progress: Progress) -> ImageEncoder:
    tower = Tower(backbone, "vision", progress)
    if backbone.size != (size := tower.config["image_size"]):
        raise InputError(f"features.size must be {size} for {backbone.name}. Received: {backbone.size}.")
    patches = PatchTokens(tower.width, tower.config["patch_size"])
    stack = [TanhTransformerBlock(tower.heads, tower.hidden) for _ in range(tower.layers)]
    encoder = plain_encoder(backbone, [patches, *stack], ProbeReadout(grid, tower.heads, tower.hidden))

    kernel, bias = tower.dense("embeddings.patch_embedding")
    patches.projection.set_weights([kernel.swapaxes(0, 1), bias])
    patches.positions.assign(tower.tensor("embeddings.position_embedding.weight"))
    for index, block in enumerate(stack):
        tower.fill_block(block, index)
    _fill_readout(encoder.readout, tower)
    return encoder


def _fill_readout(readout: ProbeReadout, tower: Tower) -> None:
    kernels = np.split(tower.tensor("head.attention.in_proj_weight").T, 3, axis=1)
    query, key, value = zip(kernels, np.split(tower.tensor("head.attention.in_proj_bias"), 3), strict=True)
    asked = (tower.tensor("head.probe").ravel() @ query[0] + query[1]) * (tower.width // tower.heads) ** -0.5
    # The keys' bias adds the same to every token's score, which the softmax ignores.
    keys, _ = tower.after("post_layernorm", *key)
    readout.probe.assign((keys * asked).reshape(tower.width, tower.heads, -1).sum(axis=-1))
    readout.value.set_weights(tower.after("post_layernorm", *value))
    readout.merge.set_weights(tower.dense("head.attention.out_proj"))
    readout.expand.set_weights(tower.after("head.layernorm", *tower.dense("head.mlp.fc1")))
    readout.contract.set_weights(tower.dense("head.mlp.fc2"))
    readout.scale.assign(tower.tensor("post_layernorm.weight"))
    readout.offset.assign(tower.tensor("post_layernorm.bias"))

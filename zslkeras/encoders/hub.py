"""A backbone's files, from its folder or from the hub."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

from zslkeras.config.backbones import BACKBONES, Backbone
from zslkeras.support.errors import InputError
from zslkeras.support.model_hub import NoSuchFileError, hub_file
from zslkeras.support.progress import Progress

_PREPROCESSING = ("preprocessor_config.json", "image_converter.json")


def folder_state(preset: str) -> list[tuple[str, int, int]]:
    """For cache keys: what changes when a preset in a folder does."""
    files = sorted(Path(preset).iterdir()) if Path(preset).is_dir() else []
    return [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def backbone_file(backbone: Backbone, name: str, progress: Progress) -> Path:
    assert backbone.preset is not None
    if not backbone.preset.startswith("hf://"):
        if not (path := Path(backbone.preset, name)).is_file():
            raise InputError(f"The backbone's folder {backbone.preset} has no {name}.")
        return path
    files = "config.json, model.safetensors and tokenizer.json" if backbone.has_words else "the model's files"
    offline = f"Offline, copy {files} into a folder and give that as --backbone, or use --backbone tiny."
    return hub_file(backbone.preset.removeprefix("hf://"), name, backbone.revision, progress, offline)


def fetch_preset(backbone: Backbone, config: Path, progress: Progress) -> None:
    """Put the rest of a hub model beside its config.json, as keras-hub itself cannot ask for a revision."""
    # The cache names a folder by its commit, so every file comes from one even if the branch moves.
    backbone = replace(backbone, revision=config.parent.name)
    whole, index = "model.safetensors", "model.safetensors.index.json"
    if "registered_name" in json.loads(config.read_bytes()):
        whole, index = "model.weights.h5", "model.weights.json"
    try:
        backbone_file(backbone, whole, progress)
    except NoSuchFileError as missing:
        try:
            shards = json.loads(backbone_file(backbone, index, progress).read_bytes())["weight_map"].values()
        except NoSuchFileError:
            raise missing from None
        for name in sorted(
            {name for shard in shards for name in ([shard] if isinstance(shard, str) else shard)}
        ):
            backbone_file(backbone, name, progress)
    for name in _PREPROCESSING if backbone.name not in BACKBONES else ():
        # Most models lack one of them, which the cache alone cannot tell from a failure.
        with contextlib.suppress(InputError):
            backbone_file(backbone, name, progress)

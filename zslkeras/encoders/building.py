"""Building the encoder for a backbone."""

import contextlib
import hashlib
import zipfile
from dataclasses import replace
from typing import Literal

import keras

from zslkeras.config.backbones import Backbone
from zslkeras.encoders import blocks
from zslkeras.encoders.encoder import ImageEncoder, plain_encoder
from zslkeras.encoders.hub import folder_state
from zslkeras.encoders.presets import port_preset
from zslkeras.encoders.readouts import MapReadout, ProbeReadout
from zslkeras.encoders.siglip import port_siglip
from zslkeras.support.errors import InputError
from zslkeras.support.files import cache_folder, written_whole
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress

_TINY_STAGES = ((16, 2), (32, 2), (64, 2), (64, 1))
_TRANSFORMER_DEPTH = 2


def build_encoder(
    backbone: Backbone,
    *,
    size: int | None = None,
    grid: int = 8,
    crop: float = 1.0,
    root: bool = True,
    depth: int | None = None,
    thawed: int | Literal["all"] = 0,
    progress: Progress | None = None,
) -> ImageEncoder:
    """`depth` is how many of the last blocks are pooled; None is the backbone's usual number.

    `thawed` is how many of the last blocks will be trained.
    """
    backbone = replace(backbone, size=size or backbone.size)
    if backbone.preset is None:
        stages = [blocks.ConvBlock(*stage) for stage in _TINY_STAGES]
        encoder = plain_encoder(backbone, stages, MapReadout(grid, False))
    else:
        encoder = replaced(_pretrained(backbone, grid, progress or Progress()), crop=crop)
    readout = MapReadout(grid, False) if encoder.readout.root and not root else encoder.readout
    return replaced(encoder, readout=readout, depth=_checked_depth(encoder, depth, thawed))


def _checked_depth(encoder: ImageEncoder, depth: int | None, thawed: int | Literal["all"]) -> int:
    """Only blocks whose outputs have one shape can be pooled together."""
    last = encoder.blocks[-1]
    if isinstance(encoder.readout, ProbeReadout):
        usual = most = 0
    elif isinstance(last, blocks.TransformerBlock):
        most = len(encoder.blocks) - 1
        usual = _TRANSFORMER_DEPTH
    elif isinstance(last, blocks.ResidualBlock):
        shapes = [encoder.output_shapes(stop) for stop in range(2, len(encoder.blocks) + 1)]
        usual = most = shapes.count(shapes[-1])
    else:
        usual = most = 0
    limit = encoder.backbone
    # Only the input of the first thawed block is kept, so no earlier block can be pooled.
    if thawed != "all" and 0 < thawed < most:
        most, limit = thawed, f"thaw.blocks={thawed}"
    if depth is not None and depth > most:
        raise InputError(f"features.depth may be {most} at most for {limit}. Received: {depth}.")
    return min(usual, most) if depth is None else depth


def _pretrained(backbone: Backbone, grid: int, progress: Progress) -> ImageEncoder:
    """Port a preset once. Later runs then need neither the network nor keras-hub."""
    assert backbone.preset is not None
    key = hashlib.sha256(repr((backbone, grid, folder_state(backbone.preset))).encode()).hexdigest()
    ported = cache_folder() / "backbones" / f"zslkeras-{key[:20]}.keras"
    with (
        contextlib.suppress(OSError, TypeError, ValueError, zipfile.BadZipFile),
        zipfile.ZipFile(ported) as archive,
    ):
        if archive.testzip() is None:
            return keras.saving.load_model(ported, compile=False)
    encoder = (port_siglip if backbone.has_words else port_preset)(backbone, grid, progress)
    # A cache that cannot be written only costs time here.
    with contextlib.suppress(OSError), written_whole(ported) as partial:
        encoder.save(partial)
    return encoder

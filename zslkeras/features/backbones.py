"""Building the encoder for a backbone."""

import contextlib
import hashlib
import zipfile
from dataclasses import replace
from pathlib import Path

import keras

from zslkeras.features import blocks
from zslkeras.features.encoder import ImageEncoder, MapReadout
from zslkeras.features.porting import assemble, port_preset
from zslkeras.features.registry import Backbone
from zslkeras.files import written_whole
from zslkeras.locations import cache_folder

_TINY_STAGES = ((16, 2), (32, 2), (64, 2), (64, 1))


def build_encoder(
    backbone: Backbone, *, size: int | None = None, grid: int = 8, crop: float = 1.0, root: bool = True
) -> ImageEncoder:
    backbone = replace(backbone, size=size or backbone.size)
    if backbone.preset is None:
        return assemble(
            backbone, [blocks.ConvBlock(*stage) for stage in _TINY_STAGES], MapReadout(grid, False)
        )
    encoder = _pretrained(backbone, grid)
    encoder.crop = crop
    encoder.readout.root = encoder.readout.root and root
    return encoder


def _pretrained(backbone: Backbone, grid: int) -> ImageEncoder:
    """Port a preset once. Later runs then need neither the network nor keras-hub."""
    assert backbone.preset is not None
    key = hashlib.sha256(repr((backbone, grid, _folder_state(Path(backbone.preset)))).encode()).hexdigest()
    ported = cache_folder() / "backbones" / f"zslkeras-{key[:20]}.keras"
    with contextlib.suppress(OSError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(ported) as archive:
        if archive.testzip() is None:
            return keras.saving.load_model(ported, compile=False)
    encoder = port_preset(backbone, grid)
    # A cache that cannot be written only costs time here.
    with contextlib.suppress(OSError), written_whole(ported) as partial:
        encoder.save(partial)
    return encoder


def _folder_state(preset: Path) -> list[tuple[str, int, int]]:
    files = sorted(preset.iterdir()) if preset.is_dir() else []
    return [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]

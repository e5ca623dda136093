"""The backbones by name, each with the preprocessing its weights expect."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from zslkeras.support.errors import InputError, suggestion

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

READY_FEATURES = "xlsa17"
"""Not a network: the benchmarks' own res101.mat files."""

_SIGLIP_ON_HUB = re.compile(r"hf://google/siglip2-[\w-]+-patch\d+-(\d+)")


@dataclass(frozen=True)
class Backbone:
    name: str
    description: str
    preset: str | None = None
    """Where the weights are, as hf://name or a folder; None for a network trained from scratch."""
    size: int = 224
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = IMAGENET_MEAN
    deviation: tuple[float, ...] = IMAGENET_DEVIATION
    licence: str = ""
    revision: str | None = None
    """The hub's commit, tag or branch that the files are taken from; None for the main branch."""

    @property
    def has_words(self) -> bool:
        """Whether it has a text side, whose vectors can be compared with its "aligned" features."""
        return self.preset is not None and _siglip_size(self.preset) is not None


def _siglip_size(preset: str) -> int | None:
    """The side of a SigLIP's pictures, or None for any other preset. Hub names are judged without the network."""
    if named := _SIGLIP_ON_HUB.fullmatch(preset):
        return int(named[1])
    try:
        config = json.loads(Path(preset, "config.json").read_bytes())
        is_siglip = config["model_type"] == "siglip"
        return int(config.get("vision_config", {}).get("image_size", 224)) if is_siglip else None
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return None


def _siglip(
    name: str, description: str, preset: str, licence: str = "", revision: str | None = None
) -> Backbone:
    size, half = _siglip_size(preset), (0.5, 0.5, 0.5)
    assert size is not None
    return Backbone(name, description, preset, size, "bilinear", half, half, licence, revision)


def _dinov2(name: str, description: str, revision: str) -> Backbone:
    preset = f"hf://facebook/{name}"
    return Backbone(
        name, description, preset, interpolation="bicubic", licence="Apache-2.0", revision=revision
    )


def _resnet(depth: int, description: str, revision: str | None = None) -> Backbone:
    preset = f"hf://timm/resnet{depth}.tv_in1k"
    return Backbone(f"resnet{depth}", description, preset, licence="BSD-3-Clause", revision=revision)


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        _dinov2(
            "dinov2-small",
            "Self-supervised ViT-S/14; the default without words",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        ),
        _dinov2(
            "dinov2-base",
            "Self-supervised ViT-B/14; more accurate, and three times slower",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        ),
        _siglip(
            "siglip2-base",
            "Image-text ViT-B/16, which also reads class names; the default for your own images; a download of 1.5 GB",
            "hf://google/siglip2-base-patch16-224",
            "Apache-2.0",
            "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        ),
        _siglip(
            "siglip2-large",
            "Image-text ViT-L/16; several times slower, and a download of 3.5 GB",
            "hf://google/siglip2-large-patch16-256",
            "Apache-2.0",
            "787800c8990e6f058423089178e718139608408c",
        ),
        _resnet(101, "ImageNet ResNet-101, as in the papers"),
        _resnet(50, "ImageNet ResNet-50", "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa"),
        _resnet(
            18, "ImageNet ResNet-18; the quickest pretrained one", "bbd144b3e5565108aad885f145491d11bc6ce807"
        ),
        Backbone("tiny", "A small CNN trained from scratch; needs no download", size=64),
        Backbone(
            READY_FEATURES, "The benchmarks' ready ResNet-101 features (res101.mat), in place of images"
        ),
    )
}


def find_backbone(name: str) -> Backbone:
    if name in BACKBONES:
        return BACKBONES[name]
    preset, _, revision = name.partition("@") if name.startswith("hf://") else (name, "", "")
    if _siglip_size(preset) is not None:
        return _siglip(name, "A SigLIP 2 model", preset, revision=revision or None)
    if name.startswith("hf://") or (Path(name) / "config.json").is_file():
        return Backbone(
            name, "A keras-hub preset", preset, interpolation="bicubic", revision=revision or None
        )
    raise InputError(
        f"Unknown backbone {name!r}.{suggestion(name, BACKBONES)} Choose from {', '.join(BACKBONES)}, "
        "or give an hf:// preset or a folder that holds one (with its config.json)."
    )


def find_backbones(name: str) -> list[Backbone]:
    """One backbone or, from `A+B`, two that read the same pixels."""
    first, _, second = name.partition("+")
    if not second or Path(name).is_dir():
        return [find_backbone(name)]
    pair = [find_backbone(first), find_backbone(second)]
    if not all(backbone.preset for backbone in pair) or pair[0].size != pair[1].size:
        raise InputError(
            f"A+B joins two pretrained backbones that read pictures of one size. Received: {name}."
        )
    return pair


def has_words(name: str) -> bool:
    return find_backbones(name)[0].has_words

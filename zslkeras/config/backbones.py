"""The backbones by name, each with the preprocessing its weights expect."""

from dataclasses import dataclass
from pathlib import Path

from zslkeras.support.errors import InputError, suggestion

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

READY_FEATURES = "xlsa17"
"""Not a network: the benchmarks' own res101.mat files."""


@dataclass(frozen=True)
class Backbone:
    name: str
    description: str
    preset: str | None = None
    """Where keras-hub finds the weights; None for a network trained from scratch."""
    size: int = 224
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = IMAGENET_MEAN
    deviation: tuple[float, ...] = IMAGENET_DEVIATION
    licence: str = ""


def _dinov2(name: str, description: str) -> Backbone:
    return Backbone(name, description, f"hf://facebook/{name}", interpolation="bicubic", licence="Apache-2.0")


def _resnet(depth: int, description: str) -> Backbone:
    return Backbone(f"resnet{depth}", description, f"hf://timm/resnet{depth}.tv_in1k", licence="BSD-3-Clause")


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        _dinov2("dinov2-small", "Self-supervised ViT-S/14; the default"),
        _dinov2("dinov2-base", "Self-supervised ViT-B/14; more accurate, and three times slower"),
        _resnet(101, "ImageNet ResNet-101, as in the papers"),
        _resnet(50, "ImageNet ResNet-50"),
        _resnet(18, "ImageNet ResNet-18; the quickest pretrained one"),
        Backbone("tiny", "A small CNN trained from scratch; needs no download", size=64),
        Backbone(
            READY_FEATURES, "The benchmarks' ready ResNet-101 features (res101.mat), in place of images"
        ),
    )
}


def find_backbone(name: str) -> Backbone:
    if name in BACKBONES:
        return BACKBONES[name]
    if name.startswith("hf://") or (Path(name) / "config.json").is_file():
        return Backbone(name, "A keras-hub preset", preset=name, interpolation="bicubic")
    raise InputError(
        f"Unknown backbone {name!r}.{suggestion(name, BACKBONES)} Choose from {', '.join(BACKBONES)}, "
        "or give an hf:// preset or a folder that holds one (with its config.json)."
    )

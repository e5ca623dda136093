"""An encoder as the backbones that are run and cached apart, so that adding a partner repeats no work."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from zslkeras.data.framing import Framing
from zslkeras.encoders.encoder import PARTNER, Encoder, ImageEncoder, paired
from zslkeras.extraction.cache import FeatureStore
from zslkeras.extraction.runtimes import build_runtime, identity_of, runtime_name
from zslkeras.extraction.streams import PIXELS, Reader, Runtime, side_by_side
from zslkeras.support.layers import replaced

_PARTNERS = f"{PARTNER}_"

_alone: WeakKeyDictionary[ImageEncoder, ImageEncoder] = WeakKeyDictionary()


def backbones_of(encoder: ImageEncoder) -> dict[str, ImageEncoder]:
    """By the prefix that goes before the names of each one's pixels and features."""
    if PARTNER not in encoder.branches:
        return {"": encoder}
    if encoder not in _alone:
        _alone[encoder] = replaced(encoder, branches={})
    return {"": _alone[encoder], _PARTNERS: encoder.branches[PARTNER]}


def joined_features(encoder: Encoder, features: Mapping[str, Any]) -> dict[str, Any]:
    """The encoder's features, from those of its backbones."""
    own = {kind: values for kind, values in features.items() if not kind.startswith(_PARTNERS)}
    if (second := features.get(_PARTNERS + "pooled")) is not None:
        own["pooled"] = paired(own["pooled"], second, encoder.partner_weight)
    return own


def framing_of(encoder: ImageEncoder, view: int = 0) -> Framing:
    return Framing(encoder.pixel_side, encoder.interpolation, encoder.crop, view)


def store_of(encoder: ImageEncoder, precision: str, stop: int | None = None, view: int = 0) -> FeatureStore:
    """Of one backbone's features or, given `stop`, of the "input" of that block."""
    recipe = {"precision": precision, "runtime": runtime_name(encoder, precision), "view": view}
    layout = {name: (shape, "float16") for name, shape in encoder.output_shapes(stop).items()}
    return FeatureStore(identity_of(encoder, stop) | recipe, layout)


def reader_of(backbones: Mapping[str, ImageEncoder], precision: str) -> Reader:
    builds: dict[str, Callable[[], Runtime]] = {
        prefix: partial(build_runtime, own, precision) for prefix, own in backbones.items()
    }
    framings = {prefix + PIXELS: framing_of(own) for prefix, own in backbones.items()}
    return Reader(framings, partial(side_by_side, builds))

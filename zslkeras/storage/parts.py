"""Layers to the parts of a manifest and back, and the names under which their weights lie.

Nothing stored depends on what a class, an attribute or an argument is called in the code. `_KINDS` gives each
class a kind and each argument a key, by its position. A weight, or a layer that a constructor makes, is stored
under the `name` that it is given.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import takewhile
from typing import Any

import keras
import numpy as np

from zslkeras.encoders import blocks
from zslkeras.encoders.encoder import ImageEncoder, ReadyFeatures
from zslkeras.encoders.readouts import MapReadout, ProbeReadout, TokenReadout
from zslkeras.gating.detector import Detector
from zslkeras.gating.gate import Gate
from zslkeras.gating.guard import Guard
from zslkeras.models import ID3M, TDCSS, Ensemble, Prototypes, SetNet
from zslkeras.models.few_classes import FewClasses
from zslkeras.models.fusion import Fusion
from zslkeras.models.shift import Shift
from zslkeras.models.statistics import Whitening
from zslkeras.models.word_layers import Joiner, NameAdapter, WordGuesser
from zslkeras.network import Network
from zslkeras.storage.manifest import FOREIGN, Part
from zslkeras.support.layers import arguments_of

_TDCSS = """class_vectors feature_width unseen_vectors disentangle centre_samples edge_samples targets components
    extractor_widths factor_widths classifier_hidden reconstructor_hidden converter_hidden judge_hidden dropout
    cosine scale evenness own_adversary independent_width confusion_weight reconstruction_weight
    information_weight centre_weight edge_weight edge_reach softness stage_two_rate rounds converter_gain"""

_KINDS: dict[str, tuple[type, str]] = {
    "network": (Network, "encoder scorer novel_scorer scale detector gate seen class_embeddings guard shift"),
    "ready_features": (ReadyFeatures, "width root"),
    "image_encoder": (
        ImageEncoder,
        "backbone blocks readout depth size interpolation mean deviation crop branches close_up partner_weight",
    ),
    "patch_embedding": (blocks.PatchEmbedding, "width patch"),
    "transformer_block": (blocks.TransformerBlock, "heads hidden"),
    "patch_tokens": (blocks.PatchTokens, "width patch"),
    "tanh_transformer_block": (blocks.TanhTransformerBlock, "heads hidden"),
    "resnet_stem": (blocks.ResNetStem, "filters size"),
    "residual_block": (blocks.ResidualBlock, "convs projection"),
    "conv_block": (blocks.ConvBlock, "filters stride"),
    "hub_backbone": (blocks.HubBackbone, "backbone"),
    "token_readout": (TokenReadout, "grid normalise"),
    "probe_readout": (ProbeReadout, "grid heads hidden"),
    "map_readout": (MapReadout, "grid root"),
    "ensemble": (Ensemble, "trained closed_form weight"),
    "setnet": (
        SetNet,
        "class_vectors feature_width maps diversity_weight hidden dropout scale cosine evenness hub power",
    ),
    "prototypes": (Prototypes, "class_vectors feature_width kernel_width ridge hub prior power"),
    "tdcss": (TDCSS, _TDCSS),
    "fusion": (Fusion, "class_words learnt joiner adapter guesser scale names phrases transfer"),
    "joiner": (Joiner, "row_centre row_gain word_centre word_gain"),
    "name_adapter": (NameAdapter, "matrix image_centre word_centre"),
    "word_guesser": (WordGuesser, "kernel centre allowance"),
    "few_classes": (FewClasses, "means"),
    "detector": (Detector, "whitening id3m landmarks centre spread threshold metric"),
    "whitening": (Whitening, "width classes"),
    "id3m": (ID3M, "class_folds feature_width dropout members own_features"),
    "gate": (
        Gate,
        "kind bias signal_weights temperatures unknown_below crowding bias_per_log_odds least_score unseen_weight",
    ),
    "shift": (Shift, "kernel offsets"),
    "guard": (Guard, "anchors limits markdowns"),
}
_KIND_OF = {cls: kind for kind, (cls, _) in _KINDS.items()}


def describe(part: object, foreign: list[keras.Layer]) -> Part:
    """Any part that is not ours is added to `foreign`."""
    if type(part) not in _KIND_OF:
        foreign.append(part)
        return Part(kind=FOREIGN, settings={"index": len(foreign) - 1})
    settings, arrays, parts = {}, {}, {}
    for key, value in _arguments(part).items():
        if isinstance(value, keras.Variable):
            arrays[key] = list(value.shape)
        elif isinstance(value, Mapping) or _parts_in(key, value):
            parts[key] = _each(value, lambda inner: describe(inner, foreign))
        else:
            settings[key] = np.asarray(value).tolist()
    return Part(kind=_KIND_OF[type(part)], settings=settings, arrays=arrays, parts=parts)


def build(part: Part, foreign: Sequence[keras.Layer]) -> Any:
    """The layer that `part` describes, with its weights still to be loaded."""
    if part.kind == FOREIGN:
        return foreign[part.settings["index"]]
    arrays = {key: np.zeros(shape, "float32") for key, shape in part.arrays.items()}
    parts = {key: _each(value, lambda inner: build(inner, foreign)) for key, value in part.parts.items()}
    (cls, keys), arguments = _KINDS[part.kind], part.settings | arrays | parts
    # A file may be older than the last arguments, whose defaults are then what it meant.
    return cls(*(arguments[key] for key in takewhile(arguments.__contains__, keys.split())))


def named_weights(part: object, prefix: str = "") -> dict[str, keras.Variable]:
    """Each weight by its stored name, such as "scorer.trained.project.kernel". Foreign parts have none."""
    if not (isinstance(part, keras.Layer) and type(part) in _KIND_OF):
        return {}
    given = {
        name: inner
        for key, value in _arguments(part).items()
        for name, inner in _parts_in(key, value).items()
    }
    weights = _made_by(part, prefix, given.values())
    for name, inner in given.items():
        weights |= named_weights(inner, f"{prefix}{name}.")
    return weights


def _made_by(layer: keras.Layer, prefix: str, given: Collection[object] = ()) -> dict[str, keras.Variable]:
    """The weights of `layer` and of the layers inside it, but for those that it was `given`."""
    held = (
        item for value in vars(layer).values() for item in (value if isinstance(value, list) else [value])
    )
    inner = {item for item in held if isinstance(item, keras.Layer)}
    theirs = {id(weight) for each in inner for weight in each.weights}
    weights = {prefix + weight.name: weight for weight in layer.weights if id(weight) not in theirs}
    for each in inner:
        if each not in given:
            weights |= _made_by(each, f"{prefix}{each.name}.")
    return weights


def _arguments(part: object) -> dict[str, Any]:
    keys = _KINDS[_KIND_OF[type(part)]][1].split()
    return dict(zip(keys, arguments_of(part).values(), strict=True))


def _parts_in(key: str, value: Any) -> dict[str, Any]:
    if isinstance(value, keras.Layer | Gate):
        return {key: value}
    items = (
        value.items() if isinstance(value, Mapping) else enumerate(value) if isinstance(value, list) else ()
    )
    return {f"{key}.{name}": item for name, item in items if isinstance(item, keras.Layer)}


def _each(parts: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(parts, Mapping):
        return {name: function(part) for name, part in parts.items()}
    return [function(part) for part in parts] if isinstance(parts, list) else function(parts)

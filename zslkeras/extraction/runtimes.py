"""The ways of running a frozen backbone, and which is fastest on the device at hand."""

import hashlib
import json
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import tensorflow as tf

from zslkeras.encoders.blocks import HubBackbone, TransformerBlock
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.readouts import Features
from zslkeras.extraction.feature_rows import Batch
from zslkeras.extraction.litert import litert_runtime, read_cached, write_cached
from zslkeras.extraction.streams import PIXELS, Runtime, usable_cores
from zslkeras.support.startup import native_stderr_silenced

_identities: WeakKeyDictionary[ImageEncoder, dict[int | None, dict[str, Any]]] = WeakKeyDictionary()


def has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def gpu_has_bfloat16() -> bool:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)


def cpu_has_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.is_file() and any(flag in flags.read_text() for flag in ("avx512_bf16", "amx_bf16"))


def identity_of(encoder: ImageEncoder, stop: int | None = None) -> dict[str, Any]:
    """Remembered, as hashing the weights takes long. They do not change: training moves those of a copy."""
    known = _identities.setdefault(encoder, {})
    if stop not in known:
        known[stop] = encoder.identity(stop)
    return known[stop]


def resolve_precision(precision: str, encoder: ImageEncoder) -> str:
    if precision != "auto":
        return precision
    # int8 is measured only for the backbones that run on our own layers.
    return "float32" if has_gpu() or isinstance(encoder.blocks[0], HubBackbone) else "int8"


def runtime_name(encoder: ImageEncoder, precision: str) -> str:
    """What computes the features, with its version. Each rounds in its own way."""
    if precision == "int8":
        return f"LiteRT {version('ai-edge-litert')}, converted by TensorFlow {tf.__version__}"
    return f"{'XLA' if _suits_xla(encoder) else 'TensorFlow'} {tf.__version__}"


def _suits_xla(encoder: ImageEncoder) -> bool:
    """On a CPU, XLA speeds a transformer up and slows a convolutional network down."""
    return not has_gpu() and isinstance(encoder.blocks[-1], TransformerBlock)


def build_runtime(encoder: ImageEncoder, precision: str, stop: int | None = None) -> Runtime:
    """From pixels to features, or to the input of block `stop`."""
    if precision == "int8":
        return litert_runtime(converted_backbone(encoder, precision, stop))
    rebuild = partial(build_runtime, encoder, precision, stop)
    if precision == "bfloat16":
        encoder = encoder.copy("mixed_bfloat16")
    graph = _traced(encoder, stop, None, "uint8", _suits_xla(encoder))

    def run(pixels: np.ndarray) -> Batch:
        return {name: values.numpy() for name, values in graph(tf.constant(pixels)).items()}

    # On a CPU, a few images for each core stay in its cache.
    return Runtime(run, 64 if has_gpu() else min(64, max(4, 2 * usable_cores())), rebuild=rebuild)


def _traced(
    encoder: ImageEncoder, stop: int | None, batch: int | None, dtype: str, xla: bool = False
) -> tf.types.experimental.ConcreteFunction:
    def forward(pixels: tf.Tensor) -> Features:
        return encoder(pixels) if stop is None else {"input": encoder.run_until(stop, pixels)}

    pixels = tf.TensorSpec((batch, encoder.pixel_side, encoder.pixel_side, 3), dtype, PIXELS)
    return tf.function(forward, autograph=False, jit_compile=xla).get_concrete_function(pixels)


def conversion_name(encoder: ImageEncoder, precision: str, stop: int | None = None) -> str:
    key = json.dumps([identity_of(encoder, stop), runtime_name(encoder, "int8")])
    return f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.{precision}"


def converted_backbone(encoder: ImageEncoder, precision: str, stop: int | None = None) -> bytes:
    """For LiteRT, through the cache."""
    name = conversion_name(encoder, precision, stop)
    if (contents := read_cached(name)) is None:
        write_cached(name, contents := convert(_traced(encoder, stop, 1, "float32"), precision))
    return contents


def convert(graph: tf.types.experimental.ConcreteFunction, precision: str) -> bytes:
    """With int8 weights, each product's input is rounded to int8 on the fly, so no sample data is needed."""
    # Given the variables' owner, the converter does not freeze the graph in Python, which takes gigabytes.
    owner = tf.Module()
    owner.weights = list(graph.variables)
    with native_stderr_silenced():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], owner)
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if precision == "int8" else []
        return converter.convert()

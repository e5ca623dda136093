"""The ways of running a frozen backbone, and which is fastest on the device at hand."""

import contextlib
import hashlib
import json
import os
import queue
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, SignatureRunner

from zslkeras.encoders.blocks import HubBackbone, TransformerBlock
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.encoders.readouts import Features
from zslkeras.extraction.feature_rows import Batch
from zslkeras.support.files import cache_folder, written_whole
from zslkeras.support.startup import native_stderr_silenced

# Each int8 worker holds its own copy of the weights.
_MOST_WORKERS = 16


@dataclass(frozen=True)
class Runtime:
    run: Callable[[np.ndarray], Batch]
    """From uint8 pixels to features."""
    batch_size: int
    workers: int = 1
    """How many threads may call `run` at once. One for TensorFlow, whose fused oneDNN convolutions race."""


def has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def gpu_has_bfloat16() -> bool:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)


def cpu_has_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.is_file() and any(flag in flags.read_text() for flag in ("avx512_bf16", "amx_bf16"))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


def build_runtime(
    encoder: ImageEncoder, precision: str, stop: int | None = None, identity: Mapping[str, Any] | None = None
) -> Runtime:
    """From pixels to features, or to the input of block `stop`. A known `identity` saves hashing the weights."""
    if precision == "int8":
        return _int8_runtime(_int8_model(encoder, stop, identity or encoder.identity(stop)))
    if precision == "bfloat16":
        encoder = encoder.copy("mixed_bfloat16")
    graph = _traced(encoder, stop, None, "uint8", _suits_xla(encoder))

    def run(pixels: np.ndarray) -> Batch:
        return {name: values.numpy() for name, values in graph(tf.constant(pixels)).items()}

    # On a CPU, a few images for each core stay in its cache.
    return Runtime(run, 64 if has_gpu() else min(64, max(4, 2 * usable_cores())))


def _traced(
    encoder: ImageEncoder, stop: int | None, batch: int | None, dtype: str, xla: bool = False
) -> tf.types.experimental.ConcreteFunction:
    def forward(pixels: tf.Tensor) -> Features:
        return encoder(pixels) if stop is None else {"input": encoder.run_until(stop, pixels)}

    pixels = tf.TensorSpec((batch, encoder.pixel_side, encoder.pixel_side, 3), dtype, "pixels")
    return tf.function(forward, autograph=False, jit_compile=xla).get_concrete_function(pixels)


def _int8_runtime(model: bytes) -> Runtime:
    """Weights in int8, and each product's input rounded to int8 on the fly, so no sample data is needed."""
    workers = min(usable_cores(), _MOST_WORKERS)
    idle: queue.SimpleQueue[SignatureRunner] = queue.SimpleQueue()
    with native_stderr_silenced():
        for _ in range(workers):
            interpreter = Interpreter(model_content=model, num_threads=1)
            interpreter.allocate_tensors()
            idle.put(interpreter.get_signature_runner())

    def run(pixels: np.ndarray) -> Batch:
        runner = idle.get()
        try:
            results = [runner(pixels=image[None].astype("float32")) for image in pixels]
        finally:
            idle.put(runner)
        return {name: np.concatenate([result[name] for result in results]) for name in results[0]}

    return Runtime(run, 4, workers)


def _int8_model(encoder: ImageEncoder, stop: int | None, identity: Mapping[str, Any]) -> bytes:
    """Convert the encoder, or read the conversion from the cache, where it follows its own checksum."""
    key = hashlib.sha256(json.dumps([identity, runtime_name(encoder, "int8")]).encode()).hexdigest()
    path = cache_folder() / "backbones" / f"zslkeras-{key[:20]}.int8"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    graph = _traced(encoder, stop, 1, "float32")
    # Given the variables' owner, the converter does not freeze the graph in Python, which takes gigabytes.
    owner = tf.Module()
    owner.weights = list(graph.variables)
    with native_stderr_silenced():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], owner)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        model = converter.convert()
    with contextlib.suppress(OSError), written_whole(path) as partial:
        partial.write_bytes(hashlib.sha256(model).digest() + model)
    return model

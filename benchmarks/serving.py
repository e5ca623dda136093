"""From encoded files to class names: the SavedModel, a plain Keras export of the same model, and PyTorch.

python -m benchmarks.serving MODEL --images DIR [--peer-python PATH]
"""

import argparse
import io
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

import zslkeras
from benchmarks.common import machine, record, run_json
from benchmarks.serving_timing import BATCH, PHOTOS
from zslkeras.config.backbones import BACKBONES
from zslkeras.data.images import find_images


def write_workloads(images: Path, folder: Path) -> None:
    """The dataset's own files, and 12-megapixel JPEGs made from them, with the grain of a phone's photo."""
    files = find_images([images])
    files = files[:: len(files) // BATCH][:BATCH]
    grain = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), "int16")
    for kind in ("small", "photos"):
        (folder / kind).mkdir()
    for index, file in enumerate(files):
        (folder / "small" / str(index)).write_bytes(file.read_bytes())
    for index, file in enumerate(files[:PHOTOS]):
        pixels = np.asarray(PIL.Image.open(file).convert("RGB").resize((4000, 3000))) + grain
        PIL.Image.fromarray(np.uint8(pixels.clip(0, 255))).save(
            folder / "photos" / str(index), "JPEG", quality=90
        )


def export_plainly(classifier: Any, folder: Path) -> None:
    """keras-hub's backbone, TensorFlow's usual decoding and the same heads, through `model.export`."""
    import keras
    import keras_hub
    import tensorflow as tf

    from zslkeras.encoders.blocks import HubBackbone
    from zslkeras.encoders.encoder import plain_encoder
    from zslkeras.encoders.readouts import TokenReadout

    own = classifier.network.image_encoder
    named, size = BACKBONES[own.backbone], (own.size, own.size)
    backbone = keras_hub.models.Backbone.from_preset(named.preset, image_shape=(*size, 3))
    readout = TokenReadout(own.readout.grid, False) if isinstance(own.readout, TokenReadout) else own.readout

    def decode(file: tf.Tensor) -> tf.Tensor:
        pixels = tf.io.decode_image(file, channels=3, expand_animations=False)
        return tf.image.resize(pixels, size, own.interpolation, antialias=True)

    class Plain(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = plain_encoder(named, [HubBackbone(backbone)], readout)
            self.heads = [classifier.network.scorer, classifier.network.detector]
            self.embeddings = classifier.network.class_embeddings

        def call(self, files: tf.Tensor) -> dict[str, tf.Tensor]:
            features = self.encoder(tf.map_fn(decode, files, fn_output_signature="float32"))
            best = tf.math.top_k(classifier.network.classify(features)["probabilities"], 5)
            return {
                "classes": tf.gather(classifier.classes.names, best.indices),
                "probabilities": best.values,
            }

    model, example = Plain(), io.BytesIO()
    PIL.Image.new("RGB", size).save(example, "JPEG")
    model(tf.constant([example.getvalue()]))
    model.export(folder, input_signature=[tf.TensorSpec([None], "string", "image_bytes")], verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="fitted on a pretrained backbone, with features.depth=0")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--peer-python", help="a Python with torch, timm and transformers")
    options = parser.parse_args()
    classifier = zslkeras.load(options.model)
    if classifier.network.image_encoder.depth or classifier.network.image_encoder.close_up:
        parser.error(
            "A plain export has no pooling or close-ups. Set features.depth=0 and features.close_up=false."
        )
    backbone = classifier.network.image_encoder.backbone
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_workloads(options.images, folder)
        exports = {
            ("zslkeras", "float32"): lambda: classifier.export(folder),
            ("zslkeras", "bfloat16"): lambda: classifier.export(folder, "bfloat16"),
            ("plain Keras export", "float32"): lambda: export_plainly(classifier, folder / "3"),
        }
        results = {}
        for version, (route, export) in enumerate(exports.items(), 1):
            started = time.perf_counter()
            export()
            seconds, path = time.perf_counter() - started, folder / str(version)
            results[route] = {
                **run_json(sys.executable, "benchmarks.serving_timing", folder, "--saved-model", path),
                "export_seconds": seconds if route[0] == "zslkeras" else None,
                "megabytes": sum(file.stat().st_size for file in path.rglob("*")) / 1e6,
            }
        if options.peer_python:
            peer = (
                "--pytorch",
                BACKBONES[backbone].preset.removeprefix("hf://"),
                "--classes",
                len(classifier.classes),
            )
            for precision in ("float32", "bfloat16"):
                arguments = (folder, *peer, "--precision", precision)
                results["PyTorch", precision] = run_json(
                    options.peer_python, "benchmarks.serving_timing", *arguments
                )

    reference = results["zslkeras", "float32"]["names"]
    rows = []
    for (route, precision), result in results.items():
        names = result.pop("names")
        same = None if route == "PyTorch" else float(np.mean(np.array(names) == reference))
        settings = {
            "backbone": backbone,
            "route": route,
            "precision": precision,
            "batch": BATCH,
            "photos": PHOTOS,
        }
        rows.append({**settings, **result, "same_top_class": same, **machine()})
    record("serving", rows, key=("backbone", "route", "precision"))


if __name__ == "__main__":
    main()

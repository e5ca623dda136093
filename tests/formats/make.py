"""Write a small model of each kind, with its outputs: `python -m tests.formats.make FORMAT_VERSION`.

Run it for each new format version, or new kind of model. A file that is there is never written again.
"""

import contextlib
import csv
import dataclasses
import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import zslkeras
from tests.encoders.test_siglip import write_tiny_siglip
from tests.formats.own_methods import OWN_METHODS
from zslkeras.data import DataSource, load_task, write_shapes

SMALL = {
    "features.size": 28,
    "features.close_up": False,
    "features.precision": "float32",
    "thaw.epochs": 1,
    "id3m.epochs": 1,
    "id3m.folds": 2,
    "setnet.maps": 2,
    "setnet.hidden": 8,
    "tdcss.epochs": 2,
    "tdcss.extractor_widths": [16],
    "tdcss.factor_widths": [16],
    "tdcss.converter_hidden": [8],
    "tdcss.judge_hidden": [8],
}
PAPER_TDCSS = {
    "tdcss.batches": 3,
    "tdcss.extractor_widths": [16, 12],
    "tdcss.factor_widths": [12, 8],
    "tdcss.classifier_hidden": [8, 8],
    "tdcss.reconstructor_hidden": [8, 8],
}
OUTPUTS = ("scores", "probabilities", "p_unseen", "unknown")
NEW_CLASS = {"class": "new", "shape": "circle", "colour": "red", "texture": "solid", "count": "two"}


def outputs_of(model, inputs):
    """With one class added, unless that takes a text side. `inputs` are pixels or ready features."""
    blanks = {"description": ""} if "description" in str(model.classes.encoding) else {}
    network = (model if model.report.get("words") else model.add_classes([NEW_CLASS | blanks])).network
    outputs = network(network.encoder.resize(inputs) if inputs.ndim == 4 else inputs)
    return {name: outputs[name].numpy() for name in OUTPUTS}


def write_presets():
    """The layers that pretrained backbones run on, shrunk and with random weights."""
    from keras_hub import models

    models.DINOV2Backbone(14, 2, 8, 2, 16, image_shape=(28, 28, 3)).save_to_preset("dinov2")
    models.ResNetBackbone([64], [7], [64, 8], [1, 2], [1, 2], "basic_block").save_to_preset("resnet")
    models.ViTBackbone((28, 28, 3), 14, 1, 2, 8, 16).save_to_preset("vit")
    write_tiny_siglip("siglip")


def described_shapes():
    """`shapes` as a user's own data, with a column of descriptions."""
    source = write_shapes("described", images_per_class=10)
    with source.classes.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with source.classes.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "description"])
        writer.writeheader()
        for row in rows:
            words = "A drawing of {count} {colour} shapes, each a {texture} {shape}".format(**row)
            writer.writerow(row | {"description": words})
    return {"dataset": None, "images": source.images, "classes": source.classes, "unseen": source.unseen}


def refined(model, images):
    (folder := Path("photos", "pale")).mkdir(parents=True)
    for number, image in enumerate(images):
        (folder / f"{number}.png").write_bytes(image)
    row = NEW_CLASS | {"class": "pale", "count": "one", "texture": ""}
    extended = model.add_classes([row], images="photos")
    shutil.rmtree("photos")
    return extended


def main(version):
    folder = Path(__file__).with_name(version).absolute()
    shapes = load_task(DataSource(dataset="shapes"))
    pixels = np.stack([PIL.Image.open(io.BytesIO(image)) for image in shapes.images[::900]])
    rng = np.random.default_rng(0)
    vectors = shapes.classes.vectors[shapes.labels] @ rng.random((14, 12)) + rng.random(
        (len(shapes.labels), 12)
    )
    ready = {"dataset": dataclasses.replace(shapes, images=None, features=np.float32(vectors))}
    on_dinov2 = {"backbone": "dinov2", "method": "prototypes"}
    on_siglip = {"backbone": "siglip", "settings": {"features.size": 32}}
    for name, fit in OWN_METHODS.items():
        zslkeras.register_method(name, fit)

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_presets()
        models = {
            "ensemble": {},
            "setnet": {"method": "setnet", "gate": "hard", "backbone": "dinov2"},
            "prototypes": {"gate": "stacking", **on_dinov2},
            "tdcss": {"method": "tdcss", "backbone": "dinov2"},
            "dinov2": {**on_dinov2, "settings": {"features.depth": 0}},
            "dinov2-close-up": {**on_dinov2, "settings": {"features.size": 140, "features.close_up": True}},
            "resnet-pooled": {
                "backbone": "resnet",
                "method": "prototypes",
                "settings": {"features.depth": 2},
            },
            "ready-features": ready,
            "keras-hub": {"backbone": "vit"},
            "paper": {"backbone": "dinov2", "recipe": "paper", "settings": {"thaw.least_steps": 5}},
            "tdcss-paper": {**ready, "method": "tdcss", "recipe": "paper", "settings": PAPER_TDCSS},
            "tdcss-bare": {**ready, "method": "tdcss", "settings": {"tdcss.disentangle": False}},
            "text-column": {**on_dinov2, **described_shapes()},
            "words": {"words": True, **on_siglip},
            "names": {"dataset": None, "names": "cat,dog", **on_siglip},
            "refined": {"backbone": "dinov2"},
            **{name: {"backbone": "dinov2", "method": name} for name in OWN_METHODS},
        }
        for name, options in models.items():
            if (folder / f"{name}.keras").exists():
                continue
            options = {"dataset": "shapes", **options, "settings": SMALL | options.get("settings", {})}
            model = zslkeras.fit(**options, shots=8, export=False, test=False)
            if name == "refined":
                model = refined(model, shapes.images[:3])
            model.save(folder / f"{name}.keras")
            is_ready = options["dataset"] is ready["dataset"]
            inputs = {"features": np.float32(vectors[::900])} if is_ready else {"pixels": pixels}
            np.savez_compressed(folder / f"{name}.npz", **inputs, **outputs_of(model, *inputs.values()))


if __name__ == "__main__":
    main(sys.argv[1])

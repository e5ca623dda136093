"""Write a small model of each method in today's format, with its outputs: `python -m tests.formats.make`.

Run it for each new format version, or new kind of model. A file that is there is never written again.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import zslkeras
from zslkeras.data import DataSource, load_task
from zslkeras.model_file import FORMAT_VERSION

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
OUTPUTS = ("scores", "probabilities", "p_unseen", "unknown")
NEW_CLASS = {"class": "new", "shape": "circle", "colour": "red", "texture": "solid", "count": "two"}


def outputs_of(model, pixels):
    outputs = model.add_classes([NEW_CLASS]).network(model.network.encoder.resize(pixels))
    return {name: outputs[name].numpy() for name in OUTPUTS}


def main():
    import keras_hub

    folder = Path(__file__).with_name(str(FORMAT_VERSION)).absolute()
    images = load_task(DataSource(dataset="shapes")).images[::900]
    pixels = np.stack([PIL.Image.open(io.BytesIO(image)) for image in images])
    models = {
        "ensemble": {},
        "setnet": {"method": "setnet", "gate": "hard"},
        "prototypes": {"method": "prototypes", "gate": "stacking"},
        "tdcss": {"method": "tdcss"},
        **{
            name + suffix: {
                "backbone": name,
                "method": "prototypes",
                "settings": {**SMALL, "features.depth": depth},
            }
            for name in ("dinov2", "resnet")
            for suffix, depth in (("", 0), ("-pooled", 2))
        },
        "dinov2-close-up": {
            "backbone": "dinov2",
            "method": "prototypes",
            "settings": {**SMALL, "features.size": 140, "features.close_up": True},
        },
    }
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        # The layers that pretrained backbones run on, shrunk and with random weights.
        keras_hub.models.DINOV2Backbone(14, 2, 8, 2, 16, image_shape=(28, 28, 3)).save_to_preset("dinov2")
        keras_hub.models.ResNetBackbone([64], [7], [64, 8], [1, 2], [1, 2], "basic_block").save_to_preset(
            "resnet"
        )
        for name, options in models.items():
            if (folder / f"{name}.keras").exists():
                continue
            model = zslkeras.fit(
                "shapes", shots=8, export=False, test=False, **{"settings": SMALL, **options}
            )
            model.save(folder / f"{name}.keras")
            np.savez_compressed(folder / f"{name}.npz", pixels=pixels, **outputs_of(model, pixels))


if __name__ == "__main__":
    main()

"""Files to features, beside PyTorch and OpenVINO.

python -m benchmarks.feature_speed --peer-python PATH [--backbones ...] [--photos cub 12-megapixel] [--count N]

Loading and converting a model is left out for all. Our time includes hashing and checking every file, and
writing the cache. "error" is the mean relative distance from the pooled features of PyTorch in float32.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image

from benchmarks.common import machine, record, run_json
from zslkeras.data import DataSource, load_task
from zslkeras.features.backbones import build_encoder
from zslkeras.features.extraction import extract
from zslkeras.features.registry import BACKBONES
from zslkeras.features.routes import build_route
from zslkeras.prediction import as_images
from zslkeras.progress import Progress

PEERS = ("pytorch", "pytorch-tuned", "openvino", "openvino-int8")
PRECISIONS = ["int8", "float32", *["bfloat16"] * machine()["cpu_has_bfloat16"]]


def large_photos(files, folder, count):
    """Mosaics of real photos, 4000 x 3000, so that they hold as much detail as a camera's."""
    tiles = [PIL.Image.open(file).convert("RGB").resize((250, 250)) for file in files[:192]]
    canvas, paths = PIL.Image.new("RGB", (4000, 3000)), []
    for index in range(count):
        for place, tile in enumerate(np.random.default_rng(index).integers(len(tiles), size=192)):
            canvas.paste(tiles[tile], (place % 16 * 250, place // 16 * 250))
        paths.append(folder / f"{index}.jpg")
        canvas.save(paths[-1], quality=92)
    return paths


def ours(encoder, files, precision, route):
    warm_up = as_images(np.random.default_rng().integers(256, size=(8, 64, 64, 3), dtype="uint8"))
    with mock.patch("zslkeras.features.extraction.build_route", return_value=route):
        extract(encoder, warm_up, precision, Progress())
        started = time.perf_counter()
        rows = extract(encoder, files, precision, Progress())
        seconds = time.perf_counter() - started
    pooled = np.float32(rows.only(["pooled"]).batch(slice(None))["pooled"])
    return seconds, pooled**2 if encoder.readout.root else pooled


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--backbones", nargs="+", default=["dinov2-small", "resnet50"])
    parser.add_argument("--photos", nargs="+", default=["cub", "12-megapixel"])
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS)
    parser.add_argument("--count", type=int, default=240, help="CUB images; a fifth as many large photos")
    arguments = parser.parse_args()
    cub = load_task(DataSource(dataset="cub")).images
    cub = cub[:: len(cub) // arguments.count][: arguments.count]
    encoders = {name: build_encoder(BACKBONES[name]) for name in arguments.backbones}
    routes = {name: {p: build_route(e, p) for p in arguments.precisions} for name, e in encoders.items()}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZSLKERAS_CACHE"] = scratch
        listing, out = Path(scratch, "files.txt"), Path(scratch, "features.npy")
        for photos in arguments.photos:
            files = cub if photos == "cub" else large_photos(cub, Path(scratch), arguments.count // 5)
            listing.write_text("\n".join(map(str, files)))
            for backbone, encoder in encoders.items():
                results = {}
                for route in PEERS:
                    timing = run_json(
                        arguments.peer_python, "benchmarks.peers.features", backbone, route, listing, out
                    )
                    results[route] = (timing["seconds"], np.load(out))
                results |= {f"zslkeras-{p}": ours(encoder, files, p, r) for p, r in routes[backbone].items()}
                exact = results["pytorch"][1]
                rows = [
                    {
                        "photos": photos,
                        "backbone": backbone,
                        "route": route,
                        "images": len(files),
                        "images_per_second": len(files) / seconds,
                        "error": float(
                            np.mean(np.linalg.norm(features - exact, axis=1) / np.linalg.norm(exact, axis=1))
                        ),
                        **machine(),
                    }
                    for route, (seconds, features) in results.items()
                ]
                record("feature_speed", rows, key=("photos", "backbone", "route"))


if __name__ == "__main__":
    main()

"""Files to features, beside PyTorch and OpenVINO.

python -m benchmarks.feature_speed --peer-python PATH [--backbones ...] [--photos cub 12-megapixel] [--count N]

Loading and converting a model is left out for all. Our time includes hashing and checking every file, and
writing the cache. "error" is the mean relative distance of some pooled features from their float32 values.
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
from zslkeras.config.backbones import BACKBONES
from zslkeras.data import DataSource, load_task
from zslkeras.data.pictures import as_images
from zslkeras.encoders.building import build_encoder
from zslkeras.extraction.extract import extract, live_features
from zslkeras.extraction.runtimes import build_runtime
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress

PEERS = ("pytorch", "pytorch-tuned", "openvino", "openvino-int8")
CHECKED = 24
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


def our_routes(backbone, precisions):
    """The encoder, precision and route under each name. The smaller input is an option, off by default."""
    usual, smaller = (build_encoder(BACKBONES[backbone], size=size) for size in (None, 168))
    variants = {f"zslkeras-{precision}": (usual, precision) for precision in precisions}
    variants["zslkeras-int8-168-pixels"] = (smaller, "int8")
    if backbone.startswith("dinov2"):
        variants["zslkeras-int8-close-ups"] = (replaced(usual, close_up=True), "int8")
    return {name: (*variant, build_runtime(*variant)) for name, variant in variants.items()}


def ours(files, encoder, precision, route):
    warm_up = as_images(np.random.default_rng().integers(256, size=(8, 64, 64, 3), dtype="uint8"))
    with mock.patch("zslkeras.extraction.extract.build_runtime", return_value=route):
        extract(encoder, warm_up, precision, Progress())
        started = time.perf_counter()
        rows = extract(encoder, files, precision, Progress())
        seconds = time.perf_counter() - started
    exact = np.concatenate([x["pooled"] for _, x in live_features(encoder, files[:CHECKED], "float32", {})])
    return seconds, error(rows.only(["pooled"]).batch(slice(CHECKED))["pooled"], exact, encoder.readout.root)


def error(features, exact, root=False):
    features, exact = (np.float32(values[:CHECKED]) ** (1 + root) for values in (features, exact))
    return float(np.mean(np.linalg.norm(features - exact, axis=1) / np.linalg.norm(exact, axis=1)))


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
    routes = {name: our_routes(name, arguments.precisions) for name in arguments.backbones}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZSLKERAS_CACHE"] = scratch
        listing, out = Path(scratch, "files.txt"), Path(scratch, "features.npy")
        for photos in arguments.photos:
            files = cub if photos == "cub" else large_photos(cub, Path(scratch), arguments.count // 5)
            listing.write_text("\n".join(map(str, files)))
            for backbone in arguments.backbones:
                results, features = {}, {}
                for route in PEERS:
                    timing = run_json(
                        arguments.peer_python, "benchmarks.peers.features", backbone, route, listing, out
                    )
                    features[route] = np.load(out)
                    results[route] = (timing["seconds"], error(features[route], features["pytorch"]))
                results |= {name: ours(files, *route) for name, route in routes[backbone].items()}
                rows = [
                    {
                        "photos": photos,
                        "backbone": backbone,
                        "route": route,
                        "images": len(files),
                        "images_per_second": len(files) / seconds,
                        "error": distance,
                        **machine(),
                    }
                    for route, (seconds, distance) in results.items()
                ]
                record("feature_speed", rows, key=("photos", "backbone", "route"))


if __name__ == "__main__":
    main()

"""Time one route of `benchmarks.serving` in a process of its own, and print the figures as JSON."""

import argparse
import io
import json
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Runtime = Callable[[list[bytes]], list[str]]

BATCH = 32
PHOTOS = 8


def saved_model(folder: str) -> Runtime:
    """Through the session loader, as TF Serving runs it, without the network."""
    import tensorflow as tf

    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
    fetches = {name: tensor.name for name, tensor in signature.outputs.items()}

    def run(files: list[bytes]) -> list[str]:
        outputs = session.run(fetches, {signature.inputs["image_bytes"].name: files})
        return [names[0].decode() for names in outputs["classes"]]

    return run


def pytorch(repository: str, classes: int, precision: str) -> Runtime:
    """Eager, with threads decoding JPEGs at reduced scale. A random linear layer is the head."""
    import numpy as np
    import PIL.Image
    import timm
    import torch
    import transformers

    if is_resnet := repository.startswith("timm/"):
        backbone = timm.create_model(f"hf_hub:{repository}", pretrained=True, num_classes=0)
        width = backbone.num_features
    else:
        backbone = transformers.AutoModel.from_pretrained(repository)
        width = backbone.config.hidden_size
    dtype = getattr(torch, precision)
    backbone = backbone.eval().to(dtype=dtype, memory_format=torch.channels_last)
    head, pool = torch.nn.Linear(width, classes), ThreadPoolExecutor(os.cpu_count())
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    resampling = PIL.Image.Resampling.BILINEAR if is_resnet else PIL.Image.Resampling.BICUBIC

    def decode(file: bytes) -> np.ndarray:
        picture = PIL.Image.open(io.BytesIO(file))
        picture.draft("RGB", (224, 224))
        return np.asarray(picture.convert("RGB").resize((224, 224), resampling))

    @torch.inference_mode()
    def run(files: list[bytes]) -> list[str]:
        pixels = torch.from_numpy(np.stack(list(pool.map(decode, files))))
        outputs = backbone(((pixels / 255 - mean) / deviation).permute(0, 3, 1, 2).to(dtype))
        pooled = outputs if is_resnet else outputs.pooler_output
        return [str(best[0]) for best in head(pooled.float()).softmax(1).topk(5).indices.tolist()]

    return run


def median_seconds(run: Runtime, batches: list[list[bytes]]) -> float:
    seconds = []
    for batch in batches:
        started = time.perf_counter()
        run(batch)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def measure(run: Runtime, workloads: Path) -> dict[str, object]:
    small, photos = (
        [file.read_bytes() for file in sorted((workloads / k).iterdir())] for k in ("small", "photos")
    )
    run(small[:1])
    names = run(small)
    wall, cpu = time.perf_counter(), time.process_time()
    figures = {
        "images_per_second": len(small) / median_seconds(run, [small] * 3),
        # Well under the number of cores, this shows that something else was running.
        "cores_busy": (time.process_time() - cpu) / (time.perf_counter() - wall),
        "latency_ms": 1000 * median_seconds(run, [[file] for file in small[:15]]),
        "photos_per_second": len(photos) / median_seconds(run, [photos] * 3),
        "photo_latency_ms": 1000 * median_seconds(run, [[file] for file in photos[:5]]),
    }
    return {**figures, "names": names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--saved-model")
    parser.add_argument("--pytorch", metavar="REPOSITORY")
    parser.add_argument("--classes", type=int)
    parser.add_argument("--precision")
    options = parser.parse_args()
    route = (
        saved_model(options.saved_model)
        if options.saved_model
        else pytorch(options.pytorch, options.classes, options.precision)
    )
    print(json.dumps(measure(route, options.workloads)))

"""Image files through a backbone: read and decoded in parallel, and cached so that it happens once."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from zslkeras.data.framing import Framing
from zslkeras.data.images import check_images, content_digests
from zslkeras.data.task import Image, Task
from zslkeras.encoders.encoder import Encoder, ImageEncoder, ReadyFeatures
from zslkeras.extraction.backbones import backbones_of, framing_of, joined_features, reader_of, store_of
from zslkeras.extraction.cache import Batches, FeatureStore
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.extraction.runtimes import build_runtime, identity_of, resolve_precision
from zslkeras.extraction.streams import PIXELS, Reader, Runtime, stream
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Forecast, Progress

WIDE_VIEW = -1
"""The view that keeps the margin a centre crop cuts off, for random crops to be taken from."""
# Up to this many images, tracing a graph takes longer than it saves.
_FEW_IMAGES = 24


def _name(images: Sequence[Image], index: int) -> str:
    return str(images[index]) if isinstance(images[index], Path) else f"Image {index + 1}"


def live_reader(encoder: ImageEncoder, precision: str, count: float) -> Reader:
    """For `count` images, through the encoder as one graph, as a SavedModel has it."""
    if precision != "float32" or count > _FEW_IMAGES:
        return reader_of({"": encoder}, precision)
    eager = Runtime(lambda pixels: {kind: values.numpy() for kind, values in encoder(pixels).items()}, 1)
    return Reader({PIXELS: framing_of(encoder)}, lambda: eager)


def live_features(
    encoder: ImageEncoder, images: Sequence[Image], precision: str, problems: dict[int, str]
) -> Batches:
    """As `stream`: nothing is cached."""
    return stream(images, live_reader(encoder, resolve_precision(precision, encoder), len(images)), problems)


def extract(
    encoder: ImageEncoder,
    images: Sequence[Image],
    precision: str,
    progress: Progress,
    stop: int | None = None,
    view: int = 0,
) -> FeatureRows:
    """The features of `images` or, given `stop`, the "input" of that block. Only new images are decoded."""
    if len(backbones := backbones_of(encoder)) > 1:
        each = {prefix: extract(own, images, precision, progress) for prefix, own in backbones.items()}
        pooled = FeatureRows({prefix + "pooled": own.columns["pooled"] for prefix, own in each.items()})
        return FeatureRows(
            {**each[""].columns, **pooled.mapped(partial(joined_features, encoder), 4096).columns}
        )
    if view == WIDE_VIEW:
        framing = Framing(round(encoder.size / encoder.crop), encoder.interpolation, np.nextafter(1, 0))
    else:
        framing = framing_of(encoder, view)
    if stop == 0:
        recipe = identity_of(encoder, stop) | {"precision": "pixels", "view": view}
        store = FeatureStore(recipe, {"input": ((framing.side, framing.side, 3), "uint8")})
        reader = Reader({PIXELS: framing}, lambda: Runtime(lambda pixels: {"input": pixels}, 64))
    else:
        precision = resolve_precision(precision, encoder)
        store = store_of(encoder, precision, stop, view)
        reader = Reader({PIXELS: framing}, partial(build_runtime, encoder, precision, stop))

    def compute(new: Sequence[Image]) -> Batches:
        check_images(new)
        problems: dict[int, str] = {}
        forecast = Forecast(progress, f"Reading {len(new):,} new images", len(new))
        with progress.steps(f"Features of {len(new):,} images", len(new)) as advance:
            for indices, features in stream(new, reader, problems):
                yield indices, features
                advance(len(indices))
                forecast.advance(len(indices))
        if problems:
            raise InputError(
                "\n  ".join(["These images cannot be read. Replace or remove:", *problems.values()])
            )

    rows = _fill(store, images, compute)
    if (rows < 0).any():
        raise store.unwritable("what was just written has gone")
    return FeatureRows.of(store.arrays(), rows)


def subject_boxes(encoder: ImageEncoder, images: Sequence[Image]) -> np.ndarray:
    """Where a glance finds each subject. Unreadable images are left out, for `extract` to name all at once."""
    recipe = {"precision": "float32", "runtime": f"TensorFlow {tf.__version__}", "view": "glance"}
    store = FeatureStore(identity_of(encoder) | recipe, {"box": ((2, 2), "float16")})
    runtime = Runtime(lambda pixels: {"box": encoder.find_subject(pixels).numpy()}, 24)
    reader = Reader(
        {PIXELS: Framing(encoder.glance_side, encoder.interpolation, encoder.crop)}, lambda: runtime
    )
    rows = _fill(store, images, lambda new: stream(new, reader, {}))
    return store.arrays()["box"][rows[rows >= 0]]


def _fill(
    store: FeatureStore, images: Sequence[Image], compute: Callable[[list[Image]], Batches]
) -> np.ndarray:
    """Add what `store` lacks. Returns each image's row in it, or -1 if `compute` left the image out."""
    return store.fill(
        content_digests(images), lambda missing: compute([images[i] for i in missing]), partial(_name, images)
    )


def finish(encoder: ImageEncoder, start: int, inputs: FeatureRows) -> FeatureRows:
    """Features from the cached "input" of block `start`."""

    @tf.function(reduce_retracing=True, autograph=False)
    def run(batch: Batch) -> dict[str, tf.Tensor]:
        return {name: tf.cast(x, "float16") for name, x in encoder.run_from(start, batch["input"]).items()}

    return inputs.only(["input"]).mapped(run, 32)


def task_features(
    encoder: Encoder,
    task: Task,
    rows: np.ndarray,
    precision: str,
    progress: Progress,
    start: int | None = None,
) -> FeatureRows:
    """The features of a task's `rows`. Blocks from `start` on were trained, so their output is not cached."""
    if task.encoded is not None:
        return FeatureRows.of(task.encoded, rows)
    if isinstance(encoder, ReadyFeatures):
        if task.features is None or task.features.shape[1] != encoder.width:
            raise InputError(
                f"This model was fitted on ready features of {encoder.width} values. Give it those."
            )
        ready = FeatureRows.of({"ready": task.features}, rows)
        return ready.mapped(lambda batch: encoder(batch["ready"].astype("float32")), 4096)
    if task.images is None:
        raise InputError("This model was fitted on images, and the data has only ready features.")
    cached = extract(encoder, [task.images[row] for row in rows], precision, progress, start)
    return cached if start is None else finish(encoder, start, cached)

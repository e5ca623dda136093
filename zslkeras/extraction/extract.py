"""Image files through a backbone: read and decoded in parallel, and cached so that it happens once."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from zslkeras.data.images import check_images, content_digests, read_encoded
from zslkeras.data.task import Image, Task
from zslkeras.encoders import decoding
from zslkeras.encoders.encoder import PARTNER, Encoder, ImageEncoder, ReadyFeatures, paired
from zslkeras.extraction.cache import Batches, FeatureStore
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.extraction.runtimes import Runtime, build_runtime, resolve_precision, runtime_name, usable_cores
from zslkeras.support.errors import InputError
from zslkeras.support.layers import prefetched, replaced
from zslkeras.support.progress import Forecast, Progress

Decode = Callable[[tf.Tensor], tf.Tensor]

WIDE_VIEW = -1
"""The view that keeps the margin a centre crop cuts off, for random crops to be taken from."""
_ZOOM = 0.85
# Up to this many images, building a pipeline and tracing a graph take longer than they save.
_FEW_IMAGES = 24


def stream(images: Sequence[Image], decode: Decode, runtime: Runtime, problems: dict[int, str]) -> Batches:
    """Features in order. Unreadable images are left out, and explained in `problems`."""

    def read(index: int) -> bytes:
        try:
            return read_encoded(images[index])
        except InputError as error:
            problems[int(index)] = str(error)
            return b""

    def load(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return index, decode(tf.ensure_shape(tf.numpy_function(read, [index], tf.string), ()))

    decoded = tf.data.Dataset.range(len(images)).map(load, num_parallel_calls=usable_cores()).ignore_errors()
    batches = prefetched(decoded.batch(runtime.batch_size)).as_numpy_iterator()
    expected = 0
    with ThreadPoolExecutor(runtime.workers) as pool:
        results = pool.map(lambda x: (x[0], runtime.run(x[1])), batches, buffersize=2 * runtime.workers)
        for indices, features in results:
            _blame(images, np.setdiff1d(np.arange(expected, indices[-1]), indices), problems)
            expected = indices[-1] + 1
            yield indices, features
    _blame(images, range(expected, len(images)), problems)


def _blame(images: Sequence[Image], undecoded: Iterable[int], problems: dict[int, str]) -> None:
    for index in map(int, undecoded):
        problems.setdefault(index, f"{_name(images, index)}: damaged or cut short.")


def _name(images: Sequence[Image], index: int) -> str:
    return str(images[index]) if isinstance(images[index], Path) else f"Image {index + 1}"


def live_features(
    encoder: ImageEncoder, images: Sequence[Image], precision: str, problems: dict[int, str]
) -> Batches:
    """As `stream`, for prediction: nothing is cached."""
    if precision != "float32" or len(images) > _FEW_IMAGES:
        runtime = build_runtime(encoder, resolve_precision(precision, encoder))
        yield from stream(images, encoder.decode, runtime, problems)
        return
    for index, image in enumerate(images):
        try:
            pixels = encoder.decode(tf.constant(read_encoded(image)))
        except InputError as error:
            problems[index] = str(error)
        except tf.errors.InvalidArgumentError:
            _blame(images, [index], problems)
        else:
            yield np.array([index]), encoder(pixels[None])


def extract(
    encoder: ImageEncoder,
    images: Sequence[Image],
    precision: str,
    progress: Progress,
    stop: int | None = None,
    view: int = 0,
) -> FeatureRows:
    """The features of `images` or, given `stop`, the "input" of that block. Only new images are decoded."""
    if partner := encoder.branches.get(PARTNER):
        # Each has a store of its own, so that adding a partner repeats no work.
        own, other = (
            extract(each, images, precision, progress) for each in (replaced(encoder, branches={}), partner)
        )
        both = FeatureRows({"first": own.columns["pooled"], "second": other.columns["pooled"]})
        return FeatureRows(
            {
                **own.columns,
                **both.mapped(
                    lambda batch: {"pooled": paired(**batch, weight=encoder.partner_weight)}, 4096
                ).columns,
            }
        )
    size = round(encoder.size / encoder.crop) if view == WIDE_VIEW else encoder.size
    if stop == 0:
        precision, layout = "pixels", {"input": ((size, size, 3), "uint8")}
    else:
        precision = resolve_precision(precision, encoder)
        layout = {name: (shape, "float16") for name, shape in encoder.output_shapes(stop).items()}
    identity = encoder.identity(stop)
    recipe = {**identity, "precision": precision, "runtime": runtime_name(encoder, precision), "view": view}
    store = FeatureStore(recipe, layout)

    def compute(new: Sequence[Image]) -> Batches:
        check_images(new)
        as_decoded = Runtime(lambda pixels: {"input": pixels}, 64)
        runtime = as_decoded if stop == 0 else build_runtime(encoder, precision, stop, identity)
        problems: dict[int, str] = {}
        forecast = Forecast(progress, f"Reading {len(new):,} new images", len(new))
        with progress.steps(f"Features of {len(new):,} images", len(new)) as advance:
            for indices, features in stream(new, _view_decoder(encoder, view, size), runtime, problems):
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
    store = FeatureStore(encoder.identity() | recipe, {"box": ((2, 2), "float16")})
    decode = partial(
        decoding.decode, size=encoder.glance_side, interpolation=encoder.interpolation, crop=encoder.crop
    )
    runtime = Runtime(lambda pixels: {"box": encoder.find_subject(pixels).numpy()}, 24)
    rows = _fill(store, images, lambda new: stream(new, decode, runtime, {}))
    return store.arrays()["box"][rows[rows >= 0]]


def _fill(
    store: FeatureStore, images: Sequence[Image], compute: Callable[[list[Image]], Batches]
) -> np.ndarray:
    """Add what `store` lacks. Returns each image's row in it, or -1 if `compute` left the image out."""
    return store.fill(
        content_digests(images), lambda missing: compute([images[i] for i in missing]), partial(_name, images)
    )


def _view_decoder(encoder: ImageEncoder, view: int, size: int) -> Decode:
    """View 0 is the plain image. Odd views are mirrored, and each further pair zooms into a corner."""
    if view == WIDE_VIEW:
        return lambda contents: decoding.decode(contents, size, encoder.interpolation, np.nextafter(1, 0))

    def decode(contents: tf.Tensor) -> tf.Tensor:
        pixels = encoder.decode(contents)
        if view >= 2:
            side = round(_ZOOM * size)
            top, left = ((size - side) * edge for edge in divmod((view // 2 - 1) % 4, 2))
            pixels = decoding.resize(
                pixels[top : top + side, left : left + side], size, encoder.interpolation
            )
        return pixels[:, ::-1] if view % 2 else pixels

    return decode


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

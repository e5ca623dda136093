import io

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

from tests import picture_files as made
from zslkeras.data.pictures import as_images
from zslkeras.support.errors import InputError

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype="uint8")
FILE = made.png(PIXELS)


def pixels_of(pictures):
    return [np.asarray(PIL.Image.open(io.BytesIO(image))).tolist() for image in as_images(pictures)]


@pytest.mark.parametrize(
    "form",
    [
        lambda: io.BytesIO(FILE),
        lambda: bytearray(FILE),
        lambda: memoryview(FILE),
        lambda: tf.constant(FILE),
        lambda: tf.constant(PIXELS),
        lambda: tf.Variable(PIXELS),
        lambda: PIXELS,
        lambda: PIL.Image.open(io.BytesIO(made.png(made.stored(PIXELS, 6), made.PNG_LAYOUTS["chunk"](6)))),
    ],
)
def test_each_form_is_one_picture_alone_and_in_a_list(form):
    assert pixels_of(form()) == [PIXELS.tolist()]
    assert pixels_of([form(), form()]) == [PIXELS.tolist()] * 2


def test_a_batch_is_a_picture_for_each_row(tmp_path):
    for batch in (
        tf.constant([FILE] * 3),
        tf.constant(np.stack([PIXELS] * 3)),
        tf.data.Dataset.from_tensors(PIXELS).repeat(3),
    ):
        assert pixels_of(batch) == [PIXELS.tolist()] * 3
    assert as_images(np.array([str(tmp_path / "a.jpg")])) == [tmp_path / "a.jpg"]
    assert pixels_of(PIXELS[..., :1]) == [PIXELS[..., [0, 0, 0]].tolist()]


def test_an_open_file_is_read_from_its_start_and_left_open(tmp_path):
    with (tmp_path / "a.png").open("w+b") as file:
        file.write(FILE)
        assert as_images(file) == as_images(file) == [FILE]
    with pytest.raises(InputError, match="closed file"):
        as_images(file)
    with (tmp_path / "a.png").open() as text, pytest.raises(InputError, match=r"a\.png is open as text"):
        as_images(text)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (tf.zeros((6, 8, 3)), r"uint8 .* float32 \(6, 8, 3\)"),
        (PIXELS.transpose(2, 0, 1), r"\(3, 6, 8\)"),
        (PIXELS[:0], r"\(0, 8, 3\)"),
        ([None], "Received: NoneType"),
        (PIL.Image.open(io.BytesIO(FILE[:80])), "cut short"),
    ],
)
def test_what_is_no_picture_is_refused_with_the_cause(given, complaint):
    with pytest.raises(InputError, match=complaint):
        as_images(given)

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import picture_files as made
from zslkeras.data.framing import Framing
from zslkeras.serving.sent_files import decode_sent

FRAMINGS = [Framing(16, "bilinear"), Framing(23, "bicubic", 0.875)]
SIDES = st.integers(1, 220)


@pytest.fixture(scope="module")
def served():
    def graph(own):
        return tf.function(
            lambda file: decode_sent(file, own.side, own.interpolation, own.crop), autograph=False
        )

    return {framing: graph(framing) for framing in FRAMINGS}


@st.composite
def files(draw):
    shape = draw(SIDES), draw(SIDES), 4
    picture = PIL.Image.fromarray(np.random.default_rng(shape).integers(256, size=shape, dtype="uint8"))
    orientation = draw(st.integers(1, 8))
    if draw(st.booleans()):
        plain = made.saved(
            picture.convert(draw(st.sampled_from(["RGB", "L", "CMYK"]))),
            "JPEG",
            progressive=draw(st.booleans()),
        )
        return (
            plain[:2]
            + made.JPEG_LAYOUTS[draw(st.sampled_from(list(made.JPEG_LAYOUTS)))](orientation)
            + plain[2:]
        )
    layout = made.PNG_LAYOUTS[draw(st.sampled_from(list(made.PNG_LAYOUTS)))]
    return made.png(
        picture.convert(draw(st.sampled_from(["RGB", "RGBA", "L", "LA", "P", "1"]))), layout(orientation)
    )


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(file=files(), framing=st.sampled_from(FRAMINGS))
def test_python_and_a_saved_model_get_the_very_same_pixels(served, file, framing):
    np.testing.assert_array_equal(framing.pixels(file), served[framing](tf.constant(file)))


def test_so_do_they_from_a_deep_grey_with_a_clear_level_and_from_inks_with_or_without_adobes_mark(served):
    grey = np.uint16([[960, 1072], [1312, 1424]])
    inks = made.saved(PIL.Image.new("CMYK", (8, 8), (10, 90, 200, 70)), "JPEG")
    for file in (made.png(grey, transparency=960), inks, inks.replace(b"Adobe", b"Other")):
        np.testing.assert_array_equal(FRAMINGS[0].pixels(file), served[FRAMINGS[0]](tf.constant(file)))


def test_views_mirror_and_zoom_into_each_corner():
    pixels = np.zeros((40, 40, 3), "uint8")
    pixels[:4, :4] = 255
    views = [Framing(40, "bilinear", view=view).pixels(made.png(pixels)) for view in range(6)]
    corners = [view[0, [0, -1], 0].tolist() for view in views]
    assert corners == [[255, 0], [0, 255], [255, 0], [0, 255], [0, 0], [0, 0]]
    assert views[2].sum() > 1.2 * views[0].sum()

"""A drawn picture gets one answer on every route, under any orientation, container and depth."""

import io
import json

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
from typer.testing import CliRunner

from tests import picture_files as made
from tests.serving.conftest import assert_agrees, strings
from zslkeras.cli import app

# Grey that reaches above a quarter of white shows which of these it is in.
DEPTHS = {
    "8": lambda grey: grey,
    "8 in 16": lambda grey: grey.astype("uint16"),
    "10 in 16": lambda grey: grey * np.uint16(4),
    "12 in 16": lambda grey: np.uint16(np.rint(grey * (4095 / 255))),
    "16": lambda grey: grey * np.uint16(257),
}
TIFF_DEPTHS = DEPTHS | {
    "int32": np.int32,
    "float to 255": np.float32,
    "float to 1": lambda grey: np.float32(grey / 255),
}
SERVED = (".jpg", ".png", ".gif", ".bmp")


def containers(upright, rng):
    """A suffix and a file for each. All but the JPEG and the HEIC lose nothing."""

    def any_of(choices):
        return choices[rng.choice(list(choices))]

    turn = int(rng.integers(1, 9))
    pixels = made.stored(upright, turn)
    png_depth, tiff_depth = (
        any_of(each) if upright.ndim == 2 else np.uint8 for each in (DEPTHS, TIFF_DEPTHS)
    )
    tags = any_of({"tag": {0x0112: turn}, "xmp": {700: made.xmp(turn)}})
    metadata = any_of({"exif": {"exif": made.tiff_block(turn, made.LONG)}, "xmp": {"xmp": made.xmp(turn)}})
    yield ".jpg", made.jpeg(pixels, any_of(made.JPEG_LAYOUTS)(turn))
    yield ".png", made.png(png_depth(pixels), any_of(made.PNG_LAYOUTS)(turn))
    yield ".tif", made.saved(tiff_depth(pixels), "TIFF", tiffinfo=tags)
    yield ".webp", made.saved(pixels, "WEBP", lossless=True, **metadata)
    yield ".bmp", made.saved(upright, "BMP")
    if upright.ndim == 2:
        yield ".gif", made.saved(upright, "GIF")
    else:
        yield ".heic", made.heic(pixels, turn)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("seed", range(4))
def test_one_answer_on_every_route(seed, image_model, served, shapes_folder, tmp_path):
    rng = np.random.default_rng(seed)
    drawn = PIL.Image.open(rng.choice(sorted(shapes_folder["images"].glob("*/*"))))
    upright = np.asarray(drawn.convert(("RGB", "L")[seed % 2]).resize(rng.integers(50, 100, 2).tolist()))
    upright = upright // 2 + 70 if upright.ndim == 2 else upright
    (expected,) = image_model.predict(tf.constant(upright))

    for suffix, file in containers(upright, rng):
        (tmp_path / f"picture{suffix}").write_bytes(file)
    (tmp_path / "picture.raw").touch()
    command = CliRunner().invoke(app, ["predict", str(image_model.folder), str(tmp_path), "--json"])
    assert "1 .raw (picture.raw)" in command.stderr
    answers = list(map(json.loads, command.stdout.splitlines()))
    assert len(answers) == 6

    for answer in answers:
        path = tmp_path / answer["image"]
        (prediction,) = image_model.predict(io.BytesIO(path.read_bytes()))
        # The command runs in LiteRT, whose last digits differ.
        wanted = prediction.to_json() | {"image": str(path)}
        rounded = {name: pytest.approx(wanted[name], abs=1e-5) for name in ("probabilities", "p_unseen")}
        assert answer == wanted | rounded
        if path.suffix in (".jpg", ".heic"):
            np.testing.assert_allclose(prediction.probabilities, expected.probabilities, atol=0.1)
        else:
            assert prediction == expected, path.suffix
        reply = served(image_bytes=strings([path.read_bytes()]))
        if path.suffix in SERVED:
            assert_agrees(reply, [prediction], tolerance=1e-4)
        else:
            assert "must be a JPEG, PNG, GIF or BMP" in reply

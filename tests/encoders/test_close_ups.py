import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import zslkeras
from tests.encoders.test_backbones import ported, random_network, relative_error
from tests.serving.conftest import Served, assert_agrees, assert_portable, strings
from zslkeras.config.precedence import resolve
from zslkeras.data import DataSource, load_task
from zslkeras.encoders.close_ups import over_whole_picture, resample
from zslkeras.encoders.encoder import PARTNER
from zslkeras.extraction.extract import extract, subject_boxes
from zslkeras.extraction.runtimes import build_runtime
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import encoder_for


@pytest.mark.parametrize("side", [10, 50])
def test_a_box_is_resampled_as_pillow_does(side):
    pictures = np.random.default_rng(0).random((2, 40, 40, 3), "float32")
    boxes = np.float32([[[0, 0], [1, 1]], [[0.1, 0.35], [0.7, 0.9]]])
    found = resample(tf.constant(pictures), boxes, side).numpy()
    for picture, box, own in zip(pictures, boxes, found, strict=True):
        corners = tuple(40 * box[:, ::-1].ravel().astype(float))
        expected = PIL.Image.fromarray(picture[..., 1]).resize((side, side), PIL.Image.BICUBIC, corners)
        np.testing.assert_allclose(own[..., 1], expected, atol=1e-4)


def test_a_close_ups_map_is_laid_where_its_box_was():
    maps = tf.constant([[[0.1, 0.2, 0.3, 0.4]]])
    laid = over_whole_picture(maps, {"box": [[[0.5, 0.125], [1.0, 0.625]]]})
    expected = [[0] * 4, [0] * 4, [0.05, 0.15, 0.1, 0], [0.15, 0.35, 0.2, 0]]
    np.testing.assert_allclose(laid[0, 0], expected, atol=1e-6)


def test_a_partner_takes_close_ups_while_the_first_backbone_reads_the_whole(tmp_path):
    first = ported(random_network("dinov2"), depth=1)
    partner = replaced(first, depth=2, close_up=True)
    pair = replaced(first, branches={PARTNER: partner}, partner_weight=2.0)
    ramp = np.linspace(0, 255, 112)
    pixels = np.uint8(np.stack(np.broadcast_arrays(ramp[:, None], ramp, 128), axis=-1))
    PIL.Image.fromarray(pixels).save(tmp_path / "ramp.png")
    cached = extract(pair, [tmp_path / "ramp.png"], "float32", Progress()).batch(slice(None))
    live = pair(pixels[None])
    assert (pair.pixel_side, sorted(live), sorted(cached)) == (112, ["map", "pooled"], ["map", "pooled"])
    assert relative_error(live["pooled"], cached["pooled"]) < 0.02
    close = partner(pixels[None])["pooled"].numpy()
    np.testing.assert_allclose(
        live["pooled"][:, -close.shape[1] :], 2 * close / np.linalg.norm(close), atol=1e-5
    )
    assert pair.identity() != replaced(pair, partner_weight=1.0).identity()


def test_a_close_up_has_the_features_of_its_box_by_every_route():
    plain = ported(random_network("dinov2"), depth=2)
    encoder = replaced(plain, close_up=True)
    pixels = np.full((2, 112, 112, 3), 128, "uint8")
    pixels[0, :40, 60:100], pixels[1, 70:, :30] = (255, 0, 0), (0, 0, 255)
    features = encoder(pixels)
    cut = resample(tf.cast(pixels, "float32"), features["box"], 56)
    assert relative_error(features["pooled"], plain(cut)["pooled"]) < 1e-5
    for precision, tolerance in (("float32", 1e-4), ("bfloat16", 0.05), ("int8", 0.05)):
        for name, values in build_runtime(encoder, precision).run(pixels).items():
            assert relative_error(values, features[name]) < tolerance, (precision, name)


def test_a_model_of_close_ups_is_saved_explained_and_served(shapes_folder, quick_fit, tmp_path):
    random_network("dinov2").save_to_preset(tmp_path / "preset")
    settings = {"features.size": 126, "features.close_up": True}
    fitted = quick_fit(
        None, settings, backbone=str(tmp_path / "preset"), shots=2, test=False, **shapes_folder
    )
    assert fitted.report["close_up"]
    model, file = zslkeras.load(fitted.folder), next(shapes_folder["images"].rglob("*.png"))
    served, request = Served(model.export(tmp_path / "served")), strings([file.read_bytes()])
    assert_portable(served.version)
    assert_agrees(served(image_bytes=request), fitted.predict([file]))
    assert_agrees(served("features", **served("extract", image_bytes=request)), fitted.predict([file]))
    maps = model.explain(file).heatmaps.maps
    np.testing.assert_allclose(maps.sum(axis=(1, 2)), 1, atol=1e-5)
    np.testing.assert_allclose(served("attention", image_bytes=request)["attention"][0], maps, atol=1e-4)


def test_close_ups_are_refused_on_another_backbone(shapes_folder, quick_fit):
    with pytest.raises(InputError, match="close_up needs a DINOv2"):
        quick_fit(None, {"features.close_up": True}, backbone="tiny", **shapes_folder)


@pytest.mark.real_data
@pytest.mark.pretrained
def test_small_subjects_are_found_and_get_close_ups_by_default(real_data):
    task, (_, settings) = load_task(DataSource(dataset="cub")), resolve({"dataset": "cub"})
    assert not encoder_for(task, settings, Progress()).close_up

    corners = np.random.default_rng(0).integers(240, size=(24, 2))
    photos = []
    for row, (top, left) in zip(task.train[::290], corners.tolist(), strict=False):
        photo = PIL.Image.new("RGB", (400, 400), "olive")
        photo.paste(PIL.Image.open(task.images[row]).resize((160, 160)), (left, top))
        photo.save(encoded := io.BytesIO(), "JPEG")
        photos.append(encoded.getvalue())
    encoder = encoder_for(replace(task, images=photos, train=np.arange(24)), settings, Progress())
    assert encoder.close_up
    misses = np.abs(subject_boxes(encoder, photos).mean(axis=1) - (corners + 80) / 400)
    assert misses.mean() < 0.06

import io
import json
import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from tests.conftest import generated_task
from tests.reporting.browsing import AWKWARD_NAMES
from tests.reporting.conftest import rebuilt
from zslkeras import InputError
from zslkeras.cli import app
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.data.sources.shapes import shape_classes
from zslkeras.explain.heatmaps import attention
from zslkeras.explain.photos import open_photo, with_heat
from zslkeras.explain.reasons import Lead, Reason, divide_lead
from zslkeras.models import SetNet
from zslkeras.network import NOVEL_BRANCH
from zslkeras.support.layers import replaced

TRUTH = {name: attributes for name, (attributes, _) in shape_classes().items()}


@pytest.fixture(scope="module")
def drawings():
    """A class name, a new picture of it and the mask of its objects, for every third class."""
    rng = np.random.default_rng(7)
    return [(name, *draw_shapes(**TRUTH[name], rng=rng)) for name in list(TRUTH)[::3]]


@pytest.fixture(scope="module")
def explanations(image_model, drawings):
    return [image_model.explain(picture) for _, picture, _ in drawings]


def share_on_objects(explanations, drawings):
    """Of the maps' mass, and of the pictures' area."""
    masses = []
    for explanation, (_, _, mask) in zip(explanations, drawings, strict=True):
        heat = explanation.heatmaps.overall
        step = len(mask) // len(heat)
        masses.append((np.kron(heat, np.ones((step, step))) * mask).sum() / step**2)
    return np.mean(masses), np.mean([mask for _, _, mask in drawings])


def test_it_explains_what_predict_says(image_model, drawings, explanations):
    predictions = image_model.predict([picture for _, picture, _ in drawings])
    for prediction, explanation in zip(predictions, explanations, strict=True):
        assert explanation.prediction.classes == prediction.classes
        assert explanation.prediction.probabilities == pytest.approx(prediction.probabilities, abs=1e-4)
        assert explanation.prediction.p_unseen == pytest.approx(prediction.p_unseen, abs=1e-4)
        assert explanation.runner_up == prediction.classes[1]


def test_attention_lies_on_the_objects(drawings, explanations):
    assert explanations[0].heatmaps.kind == "attention"
    np.testing.assert_allclose(explanations[0].heatmaps.maps.sum(axis=(1, 2)), np.ones(8), atol=1e-5)
    mass, area = share_on_objects(explanations, drawings)
    assert mass > 2.5 * area


def test_a_method_without_attention_gets_saliency_on_the_objects(image_model, drawings):
    model = rebuilt(image_model, {"scorer": image_model.network.scorer.closed_form})
    explanations = [model.explain(picture) for _, picture, _ in drawings[:6]]
    assert {explanation.heatmaps.kind for explanation in explanations} == {"saliency"}
    mass, area = share_on_objects(explanations, drawings[:6])
    assert mass > 2.5 * area


def test_the_maps_are_those_of_the_network_that_scored_the_picture(image_model, drawings):
    network, encoder = image_model.network, image_model.network.encoder
    setnet = network.scorer.trained
    twin = SetNet(setnet.class_vectors.numpy(), setnet.feature_width, maps=2)
    encoder = replaced(encoder, branches={NOVEL_BRANCH: encoder.copy()})
    for threshold, maps in ((-1e3, 8), (1e3, 2)):
        detector = replaced(network.detector, threshold=threshold)
        model = rebuilt(
            image_model, {"encoder": encoder, "scorer": setnet, "novel_scorer": twin, "detector": detector}
        )
        assert len(model.explain(drawings[0][1]).heatmaps.maps) == maps


def test_a_maps_share_is_what_its_projector_adds_to_the_score():
    rng = np.random.default_rng(0)
    vectors, features = (
        rng.normal(size=(5, 4)).astype("float32"),
        rng.normal(size=(1, 9, 6)).astype("float32"),
    )
    setnet = SetNet(vectors, 6, maps=4, cosine=False, hub=0)
    kernel, added = rng.normal(size=(24, 4)).astype("float32"), []
    for kept in range(4):
        setnet.project.kernel.assign(kernel * (np.arange(24) // 6 == kept)[:, None])
        added.append(float(setnet(features)[0, 2]))
    assert min(added) < 0 < max(added)
    setnet.project.kernel.assign(kernel)
    helping = np.maximum(added, 0)
    np.testing.assert_allclose(
        attention(setnet, {"map": features[:1]}, vectors[2]).shares, helping / helping.sum(), atol=1e-5
    )


def test_the_named_attributes_are_those_that_differ(explanations):
    for explanation in explanations:
        winner, runner_up = TRUTH[explanation.winner], TRUTH[explanation.runner_up]
        differing = {
            (name, winner[name], runner_up[name]) for name in winner if winner[name] != runner_up[name]
        }
        assert {(r.attribute, r.winner, r.runner_up) for r in explanation.lead.attributes} == differing


def test_an_attribute_speaks_for_the_class_that_the_picture_agrees_with(image_model):
    """Of two rivals, one has the picture's colour and the other its texture."""
    shared = {"shape": "circle", "count": "one"}
    rivals = [
        {"class": "right colour", "colour": "red", "texture": "striped", **shared},
        {"class": "right texture", "colour": "cyan", "texture": "solid", **shared},
    ]

    model = image_model.add_classes(rivals)
    picture, _ = draw_shapes(colour="red", texture="solid", **shared, rng=np.random.default_rng(1))
    outputs = {name: values[0].numpy() for name, values in model.network(np.array(picture)[None]).items()}
    lead = divide_lead(model.network, model.classes, outputs, len(TRUTH), len(TRUTH) + 1)
    assert [(r.attribute, r.weight > 0) for r in lead.attributes] == [("colour", True), ("texture", False)]
    assert (lead.photos, lead.gate) == pytest.approx((0, 0), abs=1e-3)


def test_the_parts_add_up_to_the_log_odds(explanations):
    for explanation in explanations:
        first, second = explanation.prediction.probabilities[:2]
        assert sum(bar.weight for bar in explanation.lead.bars()) == pytest.approx(
            math.log(first / second), abs=0.02
        )


def test_many_attributes_share_a_bar():
    reasons = [Reason(f"a{weight}", "more", "less", weight) for weight in range(10, -5, -1)]
    bars = Lead(46.0, reasons, name=0.0, photos=0.0, gate=1.0).bars()
    assert [bar.weight for bar in bars] == [10, 9, 8, 7, 6, 5, -3, -4, 7, 1]
    assert (bars[0].label, bars[-2].label) == ("a10: more", "7 other attributes")


def test_an_embedding_is_one_unnamed_reason(image_model, drawings):
    model = rebuilt(image_model, columns=("",) * len(image_model.classes.columns), encoding={})
    (reason,) = model.explain(drawings[0][1]).lead.attributes
    assert (reason.attribute, reason.winner) == ("embedding", "")


def test_names_stay_text_in_the_figure(image_model, drawings, explanations, tmp_path):
    long_name = "Start_" + "very_" * 40 + "end"
    renamed = dict(
        zip(explanations[0].prediction.classes, (*AWKWARD_NAMES[:2], r"$\frac{$", long_name), strict=False)
    )
    model = rebuilt(image_model, names=tuple(renamed.get(name, name) for name in image_model.classes.names))
    figure = model.explain(drawings[0][1]).save(tmp_path / "figure.svg")
    texts = [element.text for element in ElementTree.parse(figure).iter("{http://www.w3.org/2000/svg}text")]
    assert {*AWKWARD_NAMES[:2], r"$\frac{$", "Why not $x_1$?"} <= set(texts)
    assert any(text.startswith("Start_") and text.endswith("_end") and len(text) < 60 for text in texts)


def test_heat_lands_where_the_map_says():
    heat = np.zeros((8, 8))
    heat[1, 6] = 1
    brightness = np.asarray(with_heat(PIL.Image.new("RGB", (160, 80)), heat)).sum(axis=2)
    row, column = np.unravel_index(brightness.argmax(), brightness.shape)
    assert (row // 10, column // 20) == (1, 6)


def test_photos_are_shown_upright_and_cropped_as_the_model_sees_them():
    sideways, exif = io.BytesIO(), PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (400, 200)).save(sideways, "JPEG", exif=exif)
    assert open_photo(sideways.getvalue(), 100).size == (50, 100)
    assert open_photo(sideways.getvalue(), 100, crop=0.875).size == (100, 100)


def test_the_command_writes_a_figure_and_json(image_model, drawings, explanations, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawings[0][1].save("photo.png")
    command = ["explain", str(image_model.folder), "photo.png"]
    data = json.loads(CliRunner().invoke(app, [*command, "--json", "--top", "1"]).stdout)
    assert (data["classes"], data["runner_up"]) == ([explanations[0].winner], explanations[0].runner_up)
    assert np.shape(data["maps"]["values"]) == (8, 8, 8)
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]

    assert explanations[0].lead.attributes[0].attribute in CliRunner().invoke(app, command).stdout
    with PIL.Image.open("photo-explained.png") as figure:
        assert figure.width > 1000


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.png"], "absent.png: No such file"),
        (["photo.png", "--out", "figure.txt"], "ends in .png"),
        (["photo.png", "--out", "./photo.png"], "would replace the image"),
    ],
)
def test_bad_arguments_are_refused_before_tensorflow(arguments, complaint, drawings, tmp_path):
    drawings[0][1].save(tmp_path / "photo.png")
    code = "import sys; sys.modules['tensorflow'] = None; import zslkeras.cli as c; c.main()"
    command = [sys.executable, "-c", code, "explain", "model", *arguments]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert finished.returncode == 2
    assert complaint in finished.stderr


def test_what_cannot_be_explained_is_refused(image_model, shapes_folder, quick_fit):
    with pytest.raises(InputError, match="one image"):
        image_model.explain(shapes_folder["images"])
    with pytest.raises(InputError, match="not an image"):
        image_model.explain(b"words")
    with pytest.raises(InputError, match="ready features"):
        quick_fit(generated_task(), method="prototypes", gate="none").explain(b"")

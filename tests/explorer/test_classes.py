"""What changes to the classes do to a model."""

import threading

import numpy as np
import pytest

import zslkeras
from tests.explorer.conftest import NEW, opened, settle
from zslkeras.explorer import classes
from zslkeras.explorer.explaining import explained
from zslkeras.explorer.pile import Photo
from zslkeras.explorer.server import serve
from zslkeras.training.adding import photo_features


def entries(bench, name, cells):
    return {"name": [name]} | bench.teacher.form.entries(cells)


def test_a_model_that_cannot_be_updated_keeps_the_scores_of_the_classes_that_stay(
    image_model, photo, tmp_path
):
    names = image_model.classes.names
    (gone, renamed), edited = np.flatnonzero(image_model.seen)[:2], image_model.seen.argmin()
    with opened(image_model.folder) as (_, bench):
        classes.remove(bench, str(gone))
        classes.keep(bench, {"name": ["kite"]}, str(renamed))
        classes.keep(bench, entries(bench, "lollipop", NEW), str(edited))
        saved = zslkeras.load(bench.save(str(tmp_path / "model")))

    def scores(model):
        features = photo_features(model.network, [photo])
        return dict(
            zip(model.classes.names, model.network.classify(features)["scores"][0].numpy(), strict=True)
        )

    expected = scores(image_model.add_classes([{"class": "lollipop", **NEW}]))
    expected["kite"] = expected.pop(names[renamed])
    del expected[names[gone]], expected[names[edited]]
    assert scores(saved) == pytest.approx(expected, abs=1e-5)


def test_an_update_takes_edited_rows_and_knows_the_photos_that_the_model_learnt(
    siglip, shapes_folder, photo, tmp_path
):
    settings = {"features.precision": "float32", "validation.folds": 1}
    model = zslkeras.fit(
        **shapes_folder,
        backbone=siglip,
        settings=settings,
        out=tmp_path / "model",
        export=False,
        verbose=False,
    )
    name = model.classes.names[first := int(model.seen.argmax())]
    with opened(model.folder, shapes_folder["images"] / name) as (_, bench):
        assert {bench.work.facts.labels[each.mark] for each in bench.answers.of.values()} == {str(first)}
        assert bench.news == 0
        classes.keep(bench, entries(bench, "kite", {"shape": "cross"}), str(first))
        classes.keep(
            bench,
            {"name": ["lollipop"], "like": ["Kite"]} | bench.teacher.form.entries({"count": "two"}),
            None,
        )
        bench.add_photo("gone.png", photo.read_bytes())
        bench.read_photos()
        *_, gone = settle(bench).photos.values()
        bench.label({gone.id: str(first)})
        gone.path.unlink()
        bench.update()
        table = settle(bench).model.classes
        assert bench.work.improvement.missing == 1
    rows = dict(zip(table.names, table.rows, strict=True))
    assert rows["kite"] == {"shape": "cross", "colour": "?", "texture": "?", "count": "?"}
    assert rows["lollipop"] == {"shape": "cross", "colour": "", "texture": "", "count": "two"}
    assert name not in rows and bench.model.seen[table.names.index("kite")]


def test_photos_can_be_checked_while_the_model_is_still_opening(image_model, photo, monkeypatch):
    image_model.prepare_if_quick(image_model.folder)
    reached, go_on = threading.Event(), threading.Event()

    def slowly(file):
        reached.set()
        go_on.wait(30)
        return image_model

    monkeypatch.setattr("zslkeras.explorer.workbench.open_model", slowly)
    with serve(image_model.folder, photo.parent, port=0) as (_, bench):
        assert reached.wait(30)
        ((key, answer),) = bench.answers.of.items()
        assert bench.work.facts.name_of(answer.classes[0]) == image_model.predict(photo)[0].classes[0]
        bench.label({key: "3"})
        go_on.set()
        assert settle(bench).work.facts.labels == {answer.mark: "3"}


@pytest.mark.pretrained
def test_a_class_is_described_in_words(shapes_folder, photo, tmp_path):
    names = sorted(folder.name for folder in shapes_folder["images"].iterdir())
    table = tmp_path / "words.csv"
    table.write_text("class,description\n" + "".join(f"{name},{name.replace('_', ' ')}\n" for name in names))
    settings = {"thaw.least_steps": 200, "thaw.epochs": 2}
    data = {**shapes_folder, "classes": table}
    model = zslkeras.fit(
        **data, backbone="tiny", gate="none", settings=settings, out=tmp_path / "model", export=False
    )
    with opened(model.folder) as (_, bench):
        draft = classes.draft(bench, entries(bench, "lollipop", {"description": "one striped red circle"}))
        assert explained(bench, Photo.of(photo, photo.parent), draft, False)["standing"][0] <= 5
    assert [reason.attribute for reason in model.explain(photo).lead.attributes] == ["description"]

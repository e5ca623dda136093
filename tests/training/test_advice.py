"""What a fit says of its own weak points, and what it does about them."""

from dataclasses import replace

import numpy as np

from tests.conftest import generated_task

CLOSED_FORM = {"method": "prototypes", "gate": "stacking", "settings": {"validation.folds": "auto"}}


def warning_on(model, words):
    (warning,) = [each for each in model.report["warnings"] if words in each]
    return warning


def test_a_shuffled_table_is_named_and_its_estimate_is_near_chance(quick_fit):
    task = generated_task(seen=12, unseen=8, noise=0.3)
    rows = np.random.default_rng(0).permutation(task.classes.vectors)
    model = quick_fit(replace(task, classes=replace(task.classes, vectors=rows)), **CLOSED_FORM)
    assert warning_on(model, "table seems to add nothing")
    # One of eight, where a fold's own three classes would give a third.
    low, high = model.report["validation"]["intervals"]["zsl"]
    assert low < 100 / 8 < high
    assert model.report["validation"]["zsl"] < 25
    assert model.report["chance"] == 5


def test_mislabelled_rows_are_named_with_the_class_that_they_resemble(quick_fit):
    task = generated_task(noise=0.3)
    labels = task.labels.copy()
    labels[[3, 45]] = 7, 9
    warning = warning_on(quick_fit(replace(task, labels=labels), **CLOSED_FORM), "wrong class")
    assert "row 4 ('class 0007', but like 'class 0000')" in warning
    assert "row 46 ('class 0009', but like 'class 0002')" in warning
    assert warning.count("but like") == 2


def test_a_seen_class_that_another_swallows_is_named(quick_fit):
    task = generated_task(noise=0.1)
    features = task.features.copy()
    # Each of its photos is unlike the others, and like another class's.
    features[task.labels == 15] = task.features[np.arange(20) % 15 * 20] + 0.01 * features[:20]
    model = quick_fit(replace(task, features=features), **CLOSED_FORM)
    assert "'class 0015' to" in warning_on(model, "lose most of their held-out photos")
    # A class that cannot be named anyway holds no unseen class back.
    assert not model.network.guard.markdowns.numpy().any()


def test_an_unseen_class_never_takes_the_photos_of_a_seen_one(quick_fit):
    task = generated_task(noise=0.3)
    twin = replace(task.classes, names=("twin",), vectors=1.001 * task.classes.vectors[:1])
    photos = task.features[task.test[task.labels[task.test] == 0]]

    def with_twin(cautious):
        options = CLOSED_FORM | {"settings": {"validation.cautious": cautious}, "unseen_share": 0.99}
        model = quick_fit(task, **options).add_classes(twin)
        return model, [p.classes[0] for p in model.predict_features(photos)].count("class 0000")

    (_, unguarded), (model, guarded) = with_twin(False), with_twin(True)
    assert unguarded == 0 and guarded >= 3
    assert "'twin' those of 'class 0000'" in warning_on(model, "held back")


def test_an_added_class_that_loses_its_own_photos_is_named(image_model, shapes_folder, tmp_path):
    seen = image_model.classes.names[image_model.seen.argmax()]
    (tmp_path / "new").symlink_to(shapes_folder["images"] / seen)
    row = {"class": "new", "shape": "circle", "colour": "", "texture": "", "count": ""}
    warning = warning_on(image_model.add_classes([row], images=tmp_path), "wins only")
    assert f"of its 12 photos; {seen!r} takes the most" in warning


def test_the_real_unseen_classes_lower_the_estimate_and_change_no_choice(quick_fit):
    task = generated_task(seen=8, unseen=40, noise=1.2)
    few, many = (quick_fit(task.with_classes(np.arange(count)), **CLOSED_FORM).report for count in (10, 48))
    assert many["validation"]["unseen"] < few["validation"]["unseen"] - 15
    assert many["chosen"] == few["chosen"]

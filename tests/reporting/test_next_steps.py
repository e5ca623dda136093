"""The report's opening sentence, and what it says to do."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from tests.conftest import generated_task
from tests.reporting.test_report import outcome_of, words
from zslkeras.data import ClassTable, Task, encode_rows
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.reporting.idle_columns import idle_columns
from zslkeras.reporting.next_steps import next_steps
from zslkeras.reporting.verdict import verdict

CLOSED_FORM = {"method": "prototypes", "gate": "stacking"}


def scored(answers, words=None):
    """Four classes with 20, 20, 2 and no training rows, and ten test rows each."""
    table = ClassTable(("ant", "bee", "cat", "dog"), np.eye(4, dtype="float32"), ("",) * 4, words=words)
    tested = np.repeat(np.arange(4), 10)
    labels = np.concatenate([np.repeat([0, 1, 2], [20, 20, 2]), tested])
    task = Task("", table, labels, np.arange(42), np.arange(42, 82))
    model = SimpleNamespace(classes=table, seen=task.seen, network=SimpleNamespace(detector=None))
    return model, task, outcome_of(tested, np.array(answers), task.seen), {"chance": 25.0}


ANSWERS = [0] * 6 + [1] * 4 + [1] * 7 + [0] * 3 + [2] * 10 + [3] * 5 + [0, 1, 2, 2, 2]


def test_the_verdict_sets_the_model_beside_names_and_chance():
    assert verdict(*scored(ANSWERS)) == (
        "Choosing among 4 classes, this model is right 70% of the time on 40 test photos, where guessing would get 25%."
    )
    model, *rest = scored(ANSWERS, words=np.stack([np.eye(4), np.zeros((4, 4))], axis=1))
    # By name, the ants and the bees are right, and all others are bees.
    model.features_of = lambda *_: FeatureRows.of({"aligned": np.eye(4)[[0] * 10 + [1] * 30]})
    assert verdict(model, *rest).endswith("where the class names alone get 50% and guessing 25%.")


def test_the_steps_name_the_weak_classes_and_the_pairs_that_swap():
    more, first, second = next_steps(*scored(ANSWERS))
    assert (more.kind, more.classes) == ("add_photos", ["dog", "ant", "bee"])
    assert "“dog” learnt from no photo, and is right on 5 of 10 test photos." in more.reason
    assert (first.title, second.classes) == ("Tell “ant” and “bee” apart", ("cat", "dog"))
    assert first.reason.startswith("7 of their 20 test photos")
    assert next_steps(*scored(np.repeat(np.arange(4), 10))) == []


def test_a_lone_and_sure_mistake_is_a_file_to_check():
    model, task, outcome, report = scored([*ANSWERS[:20], 3, *ANSWERS[21:]])
    assert [step.kind for step in next_steps(model, task, outcome, report)].count("check_files") == 0
    sure = replace(outcome, confidence=np.where(np.arange(40) < 30, 0.99, 0.5))
    (file,) = next_steps(model, task, sure, report)[-1].files
    assert (file.row, file.filed_as, file.looks_like) == (62, "cat", "dog")


def test_with_no_test_a_fit_still_finds_each_thing_to_do(quick_fit):
    task = generated_task(seen=24, noise=0.3)
    labels, features = task.labels.copy(), task.features.copy()
    labels[3] = 7
    features[task.labels == 11] = features[task.labels == 10][::-1] + 0.1
    vectors = np.column_stack([task.classes.vectors, np.random.default_rng(3).normal(size=28)])
    table = replace(task.classes, vectors=vectors.astype("float32"), columns=(*task.classes.columns, "price"))
    task = replace(task, classes=table, labels=labels, features=features)
    model = quick_fit(task, {"validation.folds": "auto"}, test=False, **CLOSED_FORM)
    steps = {step["kind"]: step for step in model.report["next_steps"]}
    assert steps["add_photos"]["classes"] == ["class 0024", "class 0025", "class 0026"]
    assert steps["tell_apart"]["classes"] == ["class 0010", "class 0011"]
    assert steps["drop_column"]["title"] == "Drop the column “price”"
    file = steps["check_files"]["files"][0]
    assert (file["name"], file["filed_as"], file["looks_like"]) == ("row 4", "class 0007", "class 0000")
    text = words(model.folder / "report.html")
    assert text.index(model.report["verdict"]) < text.index("Add photos of") < text.index("(H)")


def test_a_column_that_alone_tells_two_classes_apart_is_kept():
    rng = np.random.default_rng(0)
    size, shelf = np.arange(30.0), rng.choice(["top", "low"], 30)
    looks, seen = np.column_stack([size / 10, rng.normal(0, 0.1, (30, 20))]), np.ones(30, bool)

    def idle():
        rows = [{"class": f"c{i}", "size": size[i], "shelf": shelf[i]} for i in range(30)]
        return idle_columns(encode_rows(rows, None), seen, looks)

    shelf[:2] = "top", "low"
    assert idle() == ["shelf"]
    size[1] = size[0]
    assert idle() == []

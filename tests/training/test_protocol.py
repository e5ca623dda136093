from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zslkeras
from tests.conftest import generated_task
from zslkeras.config import methods
from zslkeras.config.backbones import find_backbone
from zslkeras.config.settings import ValidationSettings
from zslkeras.encoders.building import build_encoder
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.models import Prototypes
from zslkeras.support.errors import DivergedError, InputError
from zslkeras.training import finetuning
from zslkeras.training.fold_fit import FittedFold
from zslkeras.training.folds import Fold, TrainingSet, validation_folds


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(3, 40), st.integers(1, 8), st.sampled_from(["auto", 1, 3, 9]))
def test_folds_keep_held_out_classes_and_groups_out_of_training(seed, classes, most_rows, count):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), rng.integers(1, most_rows + 1, classes))
    groups = 100 * labels + rng.integers(4, size=len(labels))
    seen = np.arange(classes + 2) < classes
    data = TrainingSet(labels, groups, np.zeros((classes + 2, 1)), seen, np.zeros(0, int))
    for fold in validation_folds(data, ValidationSettings(folds=count), seed, "medium"):
        assert fold.unseen.any() and fold.seen.sum() >= 2
        np.testing.assert_array_equal(fold.seen ^ fold.unseen, seen)
        assert set(labels[fold.kept]) == set(np.flatnonzero(fold.seen))
        assert not set(groups[fold.kept]) & set(groups[fold.scored])
        assert sorted([*fold.kept, *fold.scored]) == list(range(len(labels)))


def test_a_method_of_your_own_sees_held_out_classes_as_its_unseen_ones(quick_fit):
    task, stages = generated_task(), []

    def fit(stage):
        stages.append(stage)
        model = Prototypes(stage.seen_vectors, stage.feature_width, **stage.settings.custom)
        model.adapt(stage.statistics)
        return model

    zslkeras.register_method("mine", fit)
    try:
        model = quick_fit(task, {"custom.kernel_width": 2.0}, method="mine", gate="stacking")
    finally:
        del methods.METHODS["mine"]
    validation, final = stages
    assert model.network.scorer.kernel_width == 2
    assert {*map(tuple, validation.seen_vectors), *map(tuple, validation.unseen_vectors)} == set(
        map(tuple, task.classes.vectors[:16])
    )
    np.testing.assert_array_equal(final.unseen_vectors, task.classes.vectors[16:])
    assert len(final.labels) == len(task.train)


def test_the_hard_gate_misses_the_share_of_seen_images_it_is_asked_to(quick_fit):
    report = quick_fit(generated_task(rows=400), {"id3m.fnr": 0.15}, method="prototypes", gate="hard").report
    assert report["detection"]["hard_gate_fnr"] == pytest.approx(0.15, abs=0.03)
    assert report["detection"]["id3m"]["auroc"] > 85


def test_with_no_gate_the_highest_score_wins(quick_fit):
    task = generated_task(noise=2)
    model = quick_fit(task, method="prototypes", gate="none")
    outputs = model.network(task.features)
    np.testing.assert_array_equal(
        np.argmax(outputs["probabilities"], axis=1), np.argmax(outputs["scores"], axis=1)
    )


@pytest.mark.parametrize("shots", [1, 2])
def test_few_shots(quick_fit, shots):
    report = quick_fit(generated_task(seen=30, noise=0.3), shots=shots).report
    assert report["dataset"]["training_images"] == 30 * shots
    assert report["test"]["h"] > 60
    assert any("fallback" in warning for warning in report["warnings"]) == (shots == 1)


def test_three_seen_classes_one_with_a_single_image_and_no_unseen_class(quick_fit):
    task = generated_task(seen=3, unseen=0)
    model = quick_fit(replace(task, train=task.train[14:]))
    assert model.report["test"]["seen"] > 60
    assert model.report["test"]["h"] is None
    assert all(np.isfinite(weight).all() for weight in model.network.get_weights())
    assert model.predict_features(task.features[0])[0].p_unseen == 0
    with pytest.raises(InputError, match="no unseen classes"):
        model.predict_features(task.features[0], only="unseen")


def test_a_run_that_ends_near_chance_says_so(quick_fit):
    task = generated_task(unseen=10)
    noise = replace(
        task, features=np.random.default_rng(0).normal(size=task.features.shape).astype("float32")
    )
    assert "near chance" in quick_fit(noise, method="prototypes", gate="stacking").report["warnings"][0]


def test_a_diverged_fit_saves_nothing(quick_fit, tmp_path):
    with pytest.raises(DivergedError, match="setnet diverged"):
        quick_fit(generated_task(), {"setnet.rate": 1e30})
    assert list(tmp_path.iterdir()) == []


def test_seeds_give_a_mean_and_a_deviation(quick_fit):
    task, options = generated_task(noise=1.5), {"method": "prototypes", "gate": "stacking"}
    seeds = quick_fit(task, seeds=2, **options).report["seeds"]
    first, second = (quick_fit(task, seed=seed, **options).report["test"]["h"] for seed in (0, 1))
    assert first != second
    assert seeds["mean"]["test"]["h"] == pytest.approx((first + second) / 2)
    assert seeds["deviation"]["test"]["h"] == pytest.approx(abs(first - second) / 2**0.5)


def test_the_paper_recipes_refit_keeps_held_out_images_from_its_fold_models_alone(
    shapes_folder, quick_fit, monkeypatch
):
    trained, train = [], finetuning.FineTuning._train

    def record(self, head, schedule, rate, name, *rest):
        trained.append((name, len(self.stage.seen_vectors), set(self.views[0].columns["input"][1])))
        return train(self, head, schedule, rate, name, *rest)

    monkeypatch.setattr(finetuning.FineTuning, "_train", record)
    brief = {
        f"{part}.{key}": value
        for part in ("thaw", "id3m")
        for key, value in (("epochs", 1), ("least_steps", 0))
    }
    model = quick_fit(
        None, {**brief, "id3m.folds": 2, "setnet.hidden": 8}, recipe="paper", backbone="tiny", **shapes_folder
    )

    assert [name for name, _, _ in trained] == ["setnet", "novel", "fold0", "fold1"] * 2
    assert [classes for _, classes, _ in trained] == [27] * 4 + [36] * 4
    shares = [len(rows) / (model.report["dataset"]["training_images"] * n / 36) for _, n, rows in trained]
    assert [share == 1 for share in shares] == [False] * 4 + [True, True, False, False]
    encoder = zslkeras.load(model.folder).network.encoder
    kernels = [each.blocks[0].get_weights()[0].tobytes() for each in (encoder, *encoder.branches.values())]
    assert len(set(kernels)) == 4
    assert (
        zslkeras.load(model.folder).evaluate(**shapes_folder, verbose=False)["test"] == model.report["test"]
    )


@pytest.mark.filterwarnings("error:Gradients do not exist")
@pytest.mark.parametrize(("kind", "thawed"), [("basic_block", 2), ("dinov2", 1)])
def test_fine_tuning_thaws_only_the_last_blocks(kind, thawed, shapes_folder, quick_fit, tmp_path):
    from tests.encoders.test_backbones import random_network

    random_network(kind).save_to_preset(tmp_path / "preset")
    options = {"backbone": str(tmp_path / "preset"), "gate": "stacking", **shapes_folder}
    brief = {"features.size": 28, "features.precision": "float32", "thaw.epochs": 1, "thaw.least_steps": 0}
    tuned = quick_fit(None, {**brief, "thaw.blocks": thawed}, finetune=True, **options).network.encoder
    frozen = build_encoder(find_backbone(options["backbone"]), size=28)
    pairs = zip(frozen.blocks, tuned.blocks, strict=True)
    moved = [not np.array_equal(a.get_weights()[0], b.get_weights()[0]) for a, b in pairs]
    assert moved == [False] * (len(moved) - thawed) + [True] * thawed
    assert tuned.depth == thawed


def test_classes_added_later_are_gated_as_if_they_had_been_there(quick_fit):
    task = generated_task(unseen=8, noise=1.5)
    whole, features = quick_fit(task, method="prototypes"), task.features[task.test]
    fewer = quick_fit(task.with_classes(np.arange(18)), method="prototypes")
    extended = fewer.add_classes(task.classes.take(np.arange(18, 24)))
    p_unseen = [[p.p_unseen for p in model.predict_features(features)] for model in (whole, extended)]
    assert p_unseen[1] == pytest.approx(p_unseen[0], abs=1e-4)
    assert extended.evaluate(task, verbose=False)["test"]["h"] == pytest.approx(whole.report["test"]["h"])


def test_no_validation_row_sets_the_hard_threshold_that_it_meets():
    # Scored rows 0 to 5 are the held-out ones, and each one's d is its number.
    rows, d = np.arange(6), np.arange(6.0)
    fold = Fold(np.ones(2, bool), np.zeros(2, bool), rows[:0], rows, rows)

    class Fitted(FittedFold):
        def at(self, fnr, among):
            return SimpleNamespace(observe=lambda batch: {"clearance": batch["d"] - d[among].max()})

    fitted = Fitted(fold, SimpleNamespace(reads=["d"]), FeatureRows.of({"d": d}), d)
    assert fitted.observe_scored(0.1)["clearance"].tolist() == [0 - 5, 1 - 4, 2 - 5, 3 - 4, 4 - 5, 5 - 4]

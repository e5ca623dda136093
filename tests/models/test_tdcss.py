import subprocess
import sys
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.conftest import generated_task
from zslkeras.config.precedence import resolve
from zslkeras.models import TDCSS
from zslkeras.models.optimizer import FusedAdamW
from zslkeras.models.statistics import ClassStatistics
from zslkeras.models.tdcss.losses import donsker_varadhan
from zslkeras.models.tdcss.networks import Critic
from zslkeras.models.tdcss.roles import draw_roles


def with_nuisance(task):
    """Add variation that has nothing to do with the class, as pose and background have not."""
    rng = np.random.default_rng(1)
    nuisance = rng.normal(size=(len(task.features), 8)) @ rng.normal(size=(8, 24))
    return replace(task, features=((task.features + nuisance) / 4).astype("float32"))


TASK = with_nuisance(generated_task(rows=40))
SEEN, UNSEEN = TASK.classes.vectors[:16], TASK.classes.vectors[16:]
ROWS = np.random.default_rng(0).permutation(TASK.train)
FEATURES, LABELS = TASK.features[ROWS], TASK.labels[ROWS]
BATCH = tf.constant(FEATURES[:24]), tf.constant(LABELS[:24])
SMALL = {"extractor_widths": (64,), "factor_widths": (16,), "independent_width": 8, "judge_hidden": (16,)}
PAPER_FORM = {
    "cosine": False,
    "own_adversary": False,
    "evenness": 0.0,
    "converter_gain": 3.0,
    "targets": 2,
    "converter_hidden": (8,),
}


def new_model(**arguments):
    keras.utils.set_random_seed(0)
    return TDCSS(SEEN, 24, **{"unseen_vectors": UNSEEN, **SMALL, **arguments})


def values_of(variables):
    return [variable.numpy() for variable in variables]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def trained():
    """Fitted as a user would: on a dataset, with no call of `compile`."""
    model = new_model(dropout=0.0)
    batches = tf.data.Dataset.from_tensor_slices((FEATURES, LABELS)).shuffle(500).batch(64)
    model.fit(batches.repeat(30), epochs=4, validation_data=BATCH, shuffle=False, verbose=0)
    return model


def test_each_update_moves_only_its_own_players_weights():
    moves = {
        ("encoder", 1): {"extractor", "correlated", "independent"},
        **{
            (name, 1): {name} for name in ("classifier", "reconstructor", "critic", "adversary", "identifier")
        },
        **{(name, 1): {name} for name in ("centre_converter", "edge_converter")},
        **{(name, 2): {name} for name in ("centre_converter", "classifier")},
    }
    model, parts = new_model(), set().union(*moves.values())
    model.compile(keras.optimizers.SGD(0.1))
    assert len({id(optimizer) for optimizer in model.optimizers}) == len(moves)
    for player, expected in moves.items():
        before = {part: getattr(model, part).get_weights()[0] for part in parts}
        with pytest.MonkeyPatch.context() as patch:
            for other in moves.keys() - {player}:
                patch.setattr(model.optimizer_of(*other), "apply", lambda *_: None)
            model.train_step(BATCH)
        assert {
            part for part in parts if (getattr(model, part).get_weights()[0] != before[part]).any()
        } == expected


@pytest.mark.parametrize(
    ("player", "falls", "rises"),
    [
        ("critic", None, "mutual_information"),
        ("identifier", "discriminate", None),
        ("adversary", "classify_independent", None),
        ("edge_converter", "edge_as_target", "edge_as_source"),
    ],
)
def test_adversaries_pull_their_own_way(player, falls, rises):
    model = new_model(dropout=0.0, unseen_vectors=None)
    model.compile(keras.optimizers.SGD(0.1))
    for optimizer in set(model.optimizers) - {model.optimizer_of(player)}:
        optimizer.apply = lambda *_: None
    before = model.loss_terms(*BATCH)
    for _ in range(3):
        model.train_step(BATCH)
    after = model.loss_terms(*BATCH)
    assert falls is None or after[falls] < before[falls]
    assert rises is None or after[rises] > before[rises]


def test_losses_match_their_formulas():
    model = new_model(**PAPER_FORM | {"targets": "all"})
    features, labels = FEATURES[:24], LABELS[:24]
    classes, targets, rows = unit(unit(SEEN) - unit(SEEN).mean(axis=0)), np.roll(labels, -1), np.arange(24)
    factors = values_of(model.factors(features).values())
    samples = values_of(model.pseudo_samples(features, SEEN[labels], SEEN[targets]).values())
    kernel, bias = model.classifier.get_weights()
    cor, ind, centre, edge = (
        log_softmax((h @ kernel + bias) @ classes.T, axis=1) for h in (*factors, *samples)
    )
    kernel, bias = model.reconstructor.get_weights()
    expected = {
        "classify": -cor[rows, labels].mean(),
        "classify_independent": -ind[rows, labels].mean(),
        "confuse": (np.exp(ind) * ind).sum(axis=1).mean(),
        "reconstruct": np.sum((np.hstack(factors) @ kernel + bias - features) ** 2) / np.sum(features**2),
        "centre_as_target": -centre[rows, targets].mean(),
        "transfer": -(softmax(classes[targets] @ classes.T / 0.1, axis=1) * centre).sum(axis=1).mean(),
        "edge_as_target": -edge[rows, targets].mean(),
        "edge_as_source": -edge[rows, labels].mean(),
    }
    terms = model.loss_terms(features, labels)
    assert {name: float(terms[name]) for name in expected} == pytest.approx(expected, rel=1e-4)


def test_gradient_sizes_are_the_lengths_of_plain_steps():
    model = new_model(dropout=0.0, disentangle=False, centre_samples=False, edge_weight=0.5)
    model.compile(keras.optimizers.SGD(1.0))
    sizes, before = model.gradient_sizes(*BATCH), values_of(model.variables_of("encoder"))
    model.edge_weight = 1.0
    doubled = model.gradient_sizes(*BATCH)["classifier/edge_as_source"]
    assert float(doubled) == pytest.approx(2 * float(sizes["classifier/edge_as_source"]))
    model.train_step(BATCH)
    moves = [
        np.ravel(new - old) for new, old in zip(values_of(model.variables_of("encoder")), before, strict=True)
    ]
    assert float(sizes["encoder/classify"]) == pytest.approx(np.linalg.norm(np.concatenate(moves)), rel=1e-3)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_encoder_gains_nothing_from_a_bound_below_zero(sign):
    model = new_model(dropout=0.0)
    # With small scores, turning the critic's sign turns the bound's.
    last = model.critic.judge.stack[-1].kernel
    last.assign(last * 1e-2)
    bound = float(model.loss_terms(*BATCH)["mutual_information"])
    last.assign(last * sign * np.sign(bound))
    assert (float(model.gradient_sizes(*BATCH)["encoder/dependence"]) > 0) == (sign > 0)


def test_the_bound_skips_masked_rows_and_survives_large_scores():
    joint, apart = (
        tf.constant([1002.0, 1004.0, -50.0]),
        tf.constant([1000.0, 1000 + np.log(3), 5000.0], "float32"),
    )
    bound = donsker_varadhan(joint, apart, tf.constant([True, True, False]))
    assert float(bound) == pytest.approx(3 - np.log(2), abs=1e-3)


@pytest.mark.parametrize("correlation", [0.0, 0.3, 0.45])
def test_mine_recovers_the_information_of_correlated_gaussians(correlation):
    """The critic reads directions alone, which in 12 dimensions hold nearly all of it."""
    keras.utils.set_random_seed(0)
    critic, optimizer = Critic(24, (128,)), FusedAdamW(keras.optimizers.schedules.CosineDecay(1e-2, 600))

    def bound(rows):
        first, noise = tf.unstack(tf.random.normal((2, rows, 12)))
        return critic(first, correlation * first + (1 - correlation**2) ** 0.5 * noise)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            loss = -bound(512)
        optimizer.apply(tape.gradient(loss, critic.trainable_variables), critic.trainable_variables)

    for _ in range(600):
        step()
    assert float(bound(50_000)) == pytest.approx(-6 * np.log(1 - correlation**2), rel=0.15, abs=0.03)


@pytest.mark.parametrize(("labels", "count", "expected"), [(LABELS[:24], 3, 3), ([0, 1, 1, 0], 5, 1)])
def test_targets_are_whole_classes_that_are_not_sources(labels, count, expected):
    labels, seeds, drawn = np.array(labels, "int32"), keras.random.SeedGenerator(0), set()
    for _ in range(40):
        is_source, is_target, targets = values_of(draw_roles(tf.constant(labels), count, seeds))
        chosen = set(labels[is_target])
        assert len(chosen) == expected
        assert (is_source == ~np.isin(labels, list(chosen))).all()
        assert set(targets[is_source]) <= chosen
        drawn |= chosen
    assert drawn == set(labels)


def test_a_probe_finds_the_class_in_the_correlated_factor_and_not_the_other(trained):
    held = TASK.test[TASK.labels[TASK.test] < 16]
    known, new = trained.factors(FEATURES), trained.factors(TASK.features[held])
    accuracy = {
        name: LinearDiscriminantAnalysis().fit(known[name], LABELS).score(new[name], TASK.labels[held])
        for name in known
    }
    assert accuracy["correlated"] > 0.9
    assert accuracy["independent"] < 0.45  # About 0.7 without the confusion loss.


def test_centre_samples_pass_for_their_unseen_target_more_often_than_edge_samples(trained):
    targets, vectors = 16 + np.arange(len(LABELS)) % 4, TASK.classes.vectors
    samples = trained.pseudo_samples(FEATURES, vectors[LABELS], vectors[targets])
    classes = trained.embed_classes(vectors).numpy()
    named = {
        name: (trained.classifier(rows).numpy() @ classes.T).argmax(axis=1) for name, rows in samples.items()
    }
    assert np.mean(named["centre"] == targets) > max(0.9, np.mean(named["edge"] == targets))


@pytest.mark.parametrize(
    ("off", "factors", "samples", "lost"),
    [
        ("disentangle", ["correlated"], ["centre", "edge"], "confuse"),
        ("centre_samples", ["correlated", "independent"], ["edge"], "unseen_transfer"),
        ("edge_samples", ["correlated", "independent"], ["centre"], "edge_as_source"),
    ],
)
def test_an_ablation_drops_its_networks_and_losses(off, factors, samples, lost, trained):
    model = new_model(**{off: False})
    model.compile()
    assert set(model.train_step(BATCH)) < {metric.name for metric in trained.metrics} - {lost}
    assert list(model.factors(FEATURES)) == factors
    assert list(model.pseudo_samples(FEATURES[:2], SEEN[:2], UNSEEN[:2])) == samples


def test_a_save_and_load_in_mid_training_keeps_every_optimizers_state(tmp_path):
    model = new_model(components=6, targets=2, dropout=0.0)
    model.adapt(ClassStatistics.gather([(FEATURES, LABELS)], 16))
    model.compile(FusedAdamW(keras.optimizers.schedules.CosineDecay(1e-2, 8)))
    for _ in range(2):
        model.train_step(BATCH)
    model.save(tmp_path / "half.keras")
    loaded = keras.saving.load_model(tmp_path / "half.keras")
    assert [int(optimizer.iterations) for optimizer in loaded.optimizers] == [2] * 10
    # Keras saves no random state.
    loaded.seeds.state.assign(model.seeds.state)
    for each in (model, loaded):
        each.train_step(BATCH)
    for ours, theirs in zip([model, *model.optimizers], [loaded, *loaded.optimizers], strict=True):
        for first, second in zip(ours.variables, theirs.variables, strict=True):
            if "total" not in first.path and "count" not in first.path:
                np.testing.assert_array_equal(first, second, first.path)


def test_every_player_follows_a_change_of_the_learning_rate():
    model = new_model(stage_two_rate=0.1)
    model.compile()
    model.optimizer.learning_rate = 0.5
    rates = sorted(keras.ops.convert_to_numpy(optimizer.learning_rate) for optimizer in model.optimizers)
    assert rates == pytest.approx([0.05] * 2 + [0.5] * 8)


def test_it_trains_under_xla():
    model = new_model(targets=2)
    model.compile(jit_compile=True)
    data = FEATURES[:64], LABELS[:64]
    history = model.fit(*data, batch_size=32, epochs=60, verbose=0)
    assert history.history["accuracy"][-1] > 0.8  # With dropout on; chance is 1 in 16.
    assert np.isfinite(np.concatenate(list(history.history.values()))).all()


def test_fused_adam_takes_the_steps_of_keras_adam():
    results = []
    for kind in (FusedAdamW, keras.optimizers.AdamW):
        weight, optimizer = keras.Variable(FEATURES[0]), kind(0.1, weight_decay=0.3)
        for gradient in FEATURES[1:6]:
            optimizer.apply([tf.constant(gradient)], [weight])
        results.append(weight.numpy())
    np.testing.assert_allclose(*results, rtol=1e-4)


def test_components_keep_the_class_cosines_and_span_the_discriminants():
    vectors = np.random.default_rng(0).normal(size=(20, 50))
    short, whole = (TDCSS(vectors[:16], 24, vectors[16:], components=count) for count in (32, 0))
    short.adapt(ClassStatistics.gather([(FEATURES, LABELS)], 16))
    ours, theirs = (model.embed_classes(vectors).numpy() for model in (short, whole))
    assert ours.shape == (20, 20)
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)
    reduced = short.discriminants(FEATURES).numpy()
    assert reduced.shape[1] == 15
    assert np.mean(reduced**2) == pytest.approx(1, abs=1e-3)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"`unseen_vectors` must be \[classes, 8\]"):
        new_model(unseen_vectors=UNSEEN[:, :5])
    with pytest.raises(ValueError, match="`targets` must be"):
        new_model(targets=0)


def test_the_paper_recipe_on_one_image_of_each_of_four_classes_and_no_unseen_class(quick_fit):
    """A validation fold then has two seen classes, and fewer rows than rounds."""
    task = generated_task(seen=4, unseen=0, noise=0.1)
    widths = {f"tdcss.{name}": (32,) for name in ("extractor_widths", "factor_widths")}
    widths |= {f"tdcss.{name}_hidden": () for name in ("classifier", "reconstructor", "converter")}
    settings = {**widths, "tdcss.epochs": 3, "tdcss.rate": 0.01, "tdcss.patience": 0}
    fitted = quick_fit(task, settings, method="tdcss", recipe="paper", shots=1)
    assert fitted.report["test"]["seen"] > 90


def test_the_paper_recipe_depends_on_the_dataset():
    chosen = (resolve({"dataset": name, "method": "tdcss", "recipe": "paper"})[1] for name in ("cub", "flo"))
    assert [(each.tdcss.targets, each.tdcss.batch_size) for each in chosen] == [(2, 64), (1, 32)]


TWO_DEVICES = """
import numpy as np
import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from zslkeras.models import TDCSS

vectors = np.random.default_rng(0).normal(size=(10, 8)).astype("float32")
labels = np.arange(65) % 8  # The last batch leaves the second device empty.
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = TDCSS(vectors[:8], 8, vectors[8:], targets=2)
    history = model.fit(vectors[labels], labels, batch_size=32, epochs=15, verbose=0).history
assert np.isfinite(list(history.values())).all(), history
assert (model(vectors[:8]).numpy().argmax(axis=1) == np.arange(8)).all()
for variable in model.trainable_variables:
    np.testing.assert_array_equal(*variable.value.values)
"""


def test_it_trains_on_two_devices():
    finished = subprocess.run([sys.executable, "-c", TWO_DEVICES], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-3000:]

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.kernel_ridge import KernelRidge

from zslkeras.config.backbones import BACKBONES
from zslkeras.encoders.building import build_encoder
from zslkeras.models import ID3M, ClassNormaliser, Prototypes, SetNet
from zslkeras.models.end_to_end import EndToEnd
from zslkeras.models.id3m import disagreement
from zslkeras.models.relevance import relevance
from zslkeras.models.setnet import diversity
from zslkeras.models.statistics import ClassStatistics

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(6, 5)).astype("float32")
LABELS = np.arange(96) % 6
MAPS = np.float32((VECTORS @ RNG.normal(size=(5, 8)))[LABELS, None] + RNG.normal(size=(96, 4, 8)))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_diversity_matches_cases_worked_by_hand():
    same, apart, partly = [[0.5, 0.5], [0.5, 0.5]], [[1, 0], [0, 1]], [[1, 0], [0.36, 0.64]]
    assert diversity(tf.constant([same, apart, partly])).numpy() == pytest.approx(
        [0, 2, 2 * (1 - 0.6)], abs=1e-5
    )
    assert diversity(tf.eye(4)[None]).numpy() == pytest.approx([4 * 3], abs=1e-4)


def test_the_paper_form_scores_the_mean_of_k_projections():
    model = SetNet(VECTORS, 8, maps=3, cosine=False, hub=0)
    (hidden, bias), (attend,) = model.squeeze.get_weights(), model.attend.get_weights()
    weights = np.exp(np.maximum(MAPS @ hidden + bias, 0) @ attend)
    attention = weights / weights.sum(axis=1, keepdims=True)
    projectors = model.project.get_weights()[0].reshape(3, 8, 5)
    projections = [(attention[..., k, None] * MAPS).mean(axis=1) @ projectors[k] for k in range(3)]
    assert model(MAPS).numpy() == pytest.approx(np.mean(projections, axis=0) @ unit(VECTORS).T, abs=1e-5)


def test_the_diversity_term_pulls_the_maps_apart():
    def spread(weight):
        keras.utils.set_random_seed(0)
        model = SetNet(VECTORS, 8, maps=3, diversity_weight=weight)
        model.fit(MAPS, LABELS, epochs=25, verbose=0)
        return diversity(model.attention(MAPS)).numpy().mean()

    assert spread(2.0) > 1.5 * spread(0.0)


def test_setnet_says_so_when_it_gets_no_map():
    with pytest.raises(ValueError, match="maps=0"):
        SetNet(VECTORS, 8)(MAPS[:, 0])


def test_disagreement_matches_a_case_worked_by_hand():
    assert disagreement(tf.constant([[0.9, -1.0, 0.7], [0.2, 0.2, 0.2]])).numpy() == pytest.approx(
        [1.8, 0], abs=1e-6
    )


def test_id3m_loss_matches_a_case_worked_by_hand():
    model = ID3M([0, 0, 1, 1], 3)
    # Fold model 0 gives classes 2 and 3 the odds 3:1; fold model 1 is even on classes 0 and 1.
    model.bias.assign([0, 0, np.log(3), 0, 0, 0, 0, 0])
    terms = model.loss_terms(tf.zeros((3, 3)), tf.constant([0, 2, 3]))
    assert float(terms["cross_entropy"]) == pytest.approx(
        ((-np.log(0.75) - np.log(0.25)) / 2 + np.log(2)) / 2
    )
    assert float(terms["divergence"]) == pytest.approx(
        (0.75 * np.log(1.5) + 0.25 * np.log(0.5) + 0) / 2, abs=1e-6
    )


def test_statistics_in_batches_equal_those_of_the_whole():
    vectors = MAPS[:, 0] + 30
    statistics = ClassStatistics.gather(((vectors[i : i + 40], LABELS[i : i + 40]) for i in (0, 40, 80)), 6)
    exact = unit(np.float64(vectors))
    means = np.array([exact[label == LABELS].mean(axis=0) for label in range(6)])
    assert statistics.means == pytest.approx(means, abs=1e-6)
    assert statistics.scatter == pytest.approx((exact - means[LABELS]).T @ (exact - means[LABELS]), abs=1e-6)


def test_prototypes_are_kernel_ridge_regression():
    model, new = Prototypes(VECTORS, 8), RNG.normal(size=(2, 5)).astype("float32")
    model.adapt(ClassStatistics.gather([(MAPS[:, 0], LABELS)], 6))
    # On unit vectors, exp((cosine - 1) / w) is the Gaussian kernel with gamma 1 / 2w.
    regression = KernelRidge(alpha=0.03, kernel="rbf", gamma=1 / 6)
    prepared, means = model.normaliser(VECTORS).numpy(), model.whitening.means.numpy()
    expected = unit(regression.fit(prepared, means).predict(model.normaliser(new).numpy()))
    assert model.embed_classes(new).numpy()[:, :-1] == pytest.approx(expected, abs=1e-4)
    without_first = unit(regression.fit(prepared[1:], means[1:]).predict(prepared[:1]))
    assert model.left_out.numpy()[:1] == pytest.approx(without_first, abs=1e-4)


def test_values_that_say_nothing_of_looks_are_weighed_down():
    rng = np.random.default_rng(0)
    vectors, labels = np.float32(rng.normal(size=(60, 12))), np.arange(600) % 60
    looks = vectors[:, :4] @ rng.normal(size=(4, 16))
    features = looks[labels] + 0.3 * rng.normal(size=(600, 16))
    seen, accuracy = labels < 40, {}
    for freedom in (0, 6):
        model = Prototypes(vectors[:40], 16, power=1.0)
        model.adapt(ClassStatistics.gather([(features[seen], labels[seen])], 40), freedom=freedom)
        accuracy[freedom] = np.mean(
            40 + np.argmax(model.score(features[~seen], vectors[40:]), 1) == labels[~seen]
        )
    gains = model.normaliser.gain.numpy()
    assert gains[:4].min() > 2 * gains[4:].max()
    assert accuracy[6] > accuracy[0] + 0.05


def test_a_power_below_one_lifts_faint_values_and_keeps_their_sign():
    compressed = ClassNormaliser(3, power=0.5)(np.array([[16.0, -4.0, 0.0]])).numpy()[0]
    assert compressed == pytest.approx(unit(np.array([4, -2, 0])), abs=0.01)


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize(
    "build", [lambda: SetNet(VECTORS, 8, maps=2), lambda: ID3M([0, 1, 2] * 2, 8)], ids=["setnet", "id3m"]
)
def test_heads_are_ordinary_keras_models(build, jit_compile, tmp_path):
    model, data = build(), tf.data.Dataset.from_tensor_slices((MAPS, LABELS)).batch(16)
    model.compile(jit_compile=jit_compile)
    history = model.fit(data, epochs=6, validation_data=data, shuffle=False, verbose=0).history
    assert history["val_loss"][-1] < 0.9 * history["val_loss"][0]

    model.save(tmp_path / "head.keras")
    loaded = keras.saving.load_model(tmp_path / "head.keras")
    np.testing.assert_array_equal(loaded(MAPS), model(MAPS))
    assert loaded.optimizer.iterations.numpy() == 36


@pytest.mark.parametrize("jit_compile", [False, True])
def test_end_to_end_moves_the_thawed_blocks_alone(jit_compile):
    encoder = build_encoder(BACKBONES["tiny"])
    inputs = encoder.run_until(3, RNG.integers(256, size=(12, 64, 64, 3))).numpy()
    before = [block.get_weights() for block in encoder.blocks]
    model = EndToEnd(encoder, SetNet(VECTORS, 64, maps=2), 3, (1, 1), mirror=False)
    model.compile(jit_compile=jit_compile)
    model.fit({"input": inputs}, LABELS[:12], verbose=0)
    moved = [
        not np.array_equal(old[0], block.get_weights()[0])
        for old, block in zip(before, encoder.blocks, strict=True)
    ]
    assert moved == [False, False, False, True]


def test_augmentation_at_full_size_gives_each_image_or_its_mirror():
    model = EndToEnd(build_encoder(BACKBONES["tiny"]), SetNet(VECTORS, 64), 0, (1, 1), mirror=True)
    pixels = RNG.integers(256, size=(16, 64, 64, 3)).astype("uint8")
    augmented = model.augment(pixels).numpy()
    plain, mirrored = (
        np.abs(augmented - form).max(axis=(1, 2, 3)) < 0.1 for form in (pixels, pixels[:, :, ::-1])
    )
    assert (plain ^ mirrored).all()
    assert plain.any() and mirrored.any()


def test_the_columns_that_explain_the_means_get_the_weight():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 6))
    means = vectors[:, :3] @ rng.normal(size=(3, 20))
    weights = relevance(vectors, means / np.linalg.norm(means, axis=1)[:, None], kernel_width=3, freedom=6)
    assert weights[:3].min() > 10 * weights[3:].max()

"""Each paper's recipe learns `shapes`, in a validation fold and with its networks made small."""

import numpy as np

from zslkeras.config.precedence import resolve
from zslkeras.data.loading import task_for
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import prepare_source
from zslkeras.training.folds import TrainingSet, renumbered
from zslkeras.training.protocol import Protocol
from zslkeras.training.trainer import Trainer


def validated(settings, **options):
    """The fitted fold, its figures, and the features and labels of its held-out seen images."""
    chosen = {"dataset": "shapes", "recipe": "paper", "shots": 20, **options}
    data, settings = resolve(chosen, {"features.size": 32, **settings})
    task = task_for(data, settings)
    protocol = Protocol(prepare_source(task, settings, Progress()), TrainingSet.of(task), settings, Trainer())
    (fitted,) = protocol.fit_validation_folds()
    held = fitted.fold.held
    labels = renumbered(protocol.data.labels[held], fitted.fold.seen)
    return fitted.network, protocol.choose([fitted]).validation, fitted.features.batch(held), labels


def test_both_setnets_and_each_fold_model_learn_shapes():
    brief = {"thaw.epochs": 8, "setnet.hidden": 32, "id3m.folds": 2, "id3m.epochs": 8}
    network, figures, held, labels = validated(brief)
    # Guessing gives 11% of the unseen classes, 4% of the seen ones, and 7% of a fold model's.
    assert figures["zsl"] > 25
    assert network.scorer.hub == 0  # Any hub correction would swamp scores of this size, in the curves too.
    for scorer, maps in ((network.scorer, held["map"]), (network.novel_scorer, held["novel_map"])):
        assert np.mean(scorer(maps).numpy().argmax(axis=1) == labels) > 0.3
    id3m = network.detector.id3m
    for fold, logs in enumerate(id3m.log_probabilities(held).numpy().transpose(1, 0, 2)):
        knows, top = np.take(id3m.class_folds, labels) != fold, np.exp(logs.max(axis=1))
        assert np.mean(logs.argmax(axis=1)[knows] == labels[knows]) > 0.4
        assert top[knows].mean() > 1.3 * top[~knows].mean()


def test_tdcss_learns_shapes_and_its_samples_pass_for_unseen_classes():
    layers = (
        "extractor_widths",
        "factor_widths",
        "classifier_hidden",
        "reconstructor_hidden",
        "converter_hidden",
    )
    brief = dict.fromkeys(layers, (96, 96)) | {"judge_hidden": (32,), "epochs": 15, "rate": 1e-3}
    settings = {f"tdcss.{key}": value for key, value in brief.items()}
    network, figures, held, labels = validated(settings, method="tdcss")
    assert figures["zsl"] > 35
    assert figures["h"] > 25
    model, unseen = network.scorer, network.scorer.unseen_vectors.numpy()
    targets = np.arange(len(labels)) % len(unseen)
    samples = model.pseudo_samples(held, model.class_vectors.numpy()[labels], unseen[targets])
    scores = model.classifier(samples["centre"]).numpy() @ model.embed_classes(unseen).numpy().T
    assert np.mean(scores.argmax(axis=1) == targets) > 0.45  # About 0.25 with no `converter_gain`.

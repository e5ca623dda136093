"""Fitting a model again, on what it remembers of its photos and on what is new."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.config.precedence import config_text
from zslkeras.config.settings import DataSource, Settings
from zslkeras.data import fingerprints
from zslkeras.data.images import check_images
from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.loading import own_rows, with_pile
from zslkeras.data.memory import Memory
from zslkeras.data.names import counted, some_of
from zslkeras.data.new_photos import joined_photos
from zslkeras.data.prompts import check_spoken
from zslkeras.data.revision import Revision
from zslkeras.data.sources.groups import find_ties
from zslkeras.data.sources.labelled import LabelledRows, class_indices
from zslkeras.data.sources.name_lists import listed_names
from zslkeras.data.task import GONE, Indices, Task
from zslkeras.encoders.encoder import ImageEncoder
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Outcome
from zslkeras.extraction.extract import task_features
from zslkeras.extraction.feature_rows import Batch, FeatureRows
from zslkeras.lifecycle.fitting import fit_once
from zslkeras.network import Outputs
from zslkeras.reporting.results import write_results
from zslkeras.serving.litert.converting import backbones_are_converted
from zslkeras.storage.manifest import Provenance
from zslkeras.storage.model_folder import claim, refuse_taken
from zslkeras.storage.summary import why_not_updatable
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress
from zslkeras.training.feature_source import source_through
from zslkeras.training.trainer import Trainer
from zslkeras.training.words import with_known_words

_FEW_PHOTOS = 48
"""Up to this many are read in float32, which is quicker than converting the backbone to int8 first."""


@dataclass(frozen=True, eq=False)
class _Photos:
    """The remembered photos and then the new ones, labelled as in the revised table."""

    memory: Memory
    old: Memory
    """The remembered ones as they were."""
    new: Task
    added: Indices
    """The rows of `new` that follow them."""


def update[Fitted: Classifier](
    model: Fitted,
    given: DataSource,
    remove: Sequence[str],
    rename: Mapping[str, str],
    out: Path | None,
    export: bool,
    progress: Progress,
) -> Fitted:
    started, made = time.monotonic(), model.provenance
    if reason := why_not_updatable(made, model.memory is not None):
        raise InputError(f"This model cannot be updated. {reason}")
    if out:
        refuse_taken(out)
    settings = Settings.model_validate(made.settings | {"shots": "all"})
    revision = Revision.of(model.classes, remove, rename, made.former_names)
    revision.admit(listed_names(given.names) if given.names is not None else [], anew=True)
    if given.classes is not None:
        revision.describe(given.classes)
    photos = _gathered(model, revision, given, settings.seed)
    changes = _changes(revision, photos, given.unlabelled is not None)
    task = with_pile(_task(model, revision, photos, progress), given, settings, photos.memory.look_list())
    if model.network.shift and task.unlabelled is None:
        changes.append(
            "What it learnt from unlabelled photos is dropped: give --unlabelled again to keep that."
        )
    for note in (*revision.notes, *task.notes, *changes):
        progress.note(note)

    config = config_text(None, settings)
    with claim(out, task.name, config + fingerprints.training_digest(task) + made.trained_on) as folder:
        new_features = _new_features(model, photos, progress)
        before = _answers_before(model, photos, new_features)
        if len(photos.old):
            task = replace(task, encoded=_joined_features(photos.old, new_features))
        source = source_through(model.network.encoder, made.prompts, task, settings, progress)
        trainer = Trainer(progress=progress, logs=folder.logs, checkpoints=folder.checkpoints)
        updated, outcome = fit_once(type(model), task, settings, trainer, True, source, photos.memory)

        past = {"history": (*made.history, " ".join(changes)), "former_names": revision.former}
        updated.provenance = updated.provenance.model_copy(update=past | _learnt(made, photos.memory, task))
        updated.report["update"] = {"changes": changes, **_compared(revision.new_indices[before], outcome)}
        (folder.staging / "config.toml").write_text(config, encoding="utf-8")
        write_results(folder, updated, task, outcome, export, progress, started)
    return updated


def _learnt(past: Provenance, photos: Memory, task: Task) -> dict[str, Any]:
    """The marks and looks of all that the model has learnt from. The task lacks the earlier photos."""
    learnt = photos.take(~photos.is_test)
    marks = fingerprints.pack([*fingerprints.unpack_marks(past.trained_on), *map(bytes, learnt.marks)])
    looks = [*fingerprints.unpack_looks(past.trained_on_looks), *filter(None, learnt.look_list())]
    marks, packed = fingerprints.with_images(marks, fingerprints.pack(looks), task.unlabelled or ())
    return {"trained_on": marks, "trained_on_looks": packed}


def _gathered(model: Classifier, revision: Revision, given: DataSource, seed: int) -> _Photos:
    assert model.memory is not None
    has_rows = given.images is not None or given.features is not None
    rows = (
        own_rows(given, revision.table_order or model.classes.names)
        if has_rows
        else LabelledRows("", "", [], images=[])
    )
    revision.notes += rows.notes
    written = revision.admit(rows.class_names)
    is_kept = np.array([name is not None for name in written], bool)
    labels = np.full(len(written), -1)
    labels[is_kept] = class_indices(
        [name for name in written if name], revision.names, rows.origin, "the model"
    )
    ties = find_ties(rows, labels + 1)
    if ties.in_two_classes.any():
        twice = some_of(map(rows.described, np.flatnonzero(ties.in_two_classes).tolist()))
        revision.notes.append(f"Left out, as copies filed under different classes: {twice}.")
    used = np.flatnonzero(ties.once_each(is_kept & ~ties.in_two_classes))
    test = used[:0] if rows.is_test is None else used[rows.is_test[used]]
    new = Task(
        "",
        model.classes,
        labels,
        np.setdiff1d(used, test),
        test,
        rows.images,
        rows.features,
        ties.groups,
        group_names=rows.groups,
        is_guess=rows.is_guess,
    )
    old = replace(model.memory, labels=revision.new_indices[model.memory.labels])
    old, learnt = old.take(old.labels >= 0), (model.provenance.trained_on, model.provenance.trained_on_looks)
    memory, added = joined_photos(old, Memory.of(new, used), rows.is_test is not None, learnt, seed)
    check_images(rows.images[row] for row in used[added] if rows.images)
    return _Photos(memory, old, new, used[added])


def _changes(revision: Revision, photos: _Photos, has_pile: bool) -> list[str]:
    """In sentences."""
    titles = {"added": "Added", "removed": "Removed", "renamed": "Renamed", "described": "Described anew"}
    changes = [
        f"{titles[kind]}: {some_of(names, 12)}." for kind, names in revision.changes().items() if names
    ]
    memory, count = photos.memory, len(photos.old)
    if corrected := int((memory.labels[:count] != photos.old.labels).sum()):
        changes.append(f"{counted(corrected, 'earlier photo')} moved to another class.")
    if released := int((photos.old.is_test & ~memory.is_test[:count]).sum()):
        changes.append(f"{counted(released, 'earlier test photo')} now learnt from.")
    if len(photos.added):
        classes, held = len(np.unique(memory.labels[count:])), int(memory.is_test[count:].sum())
        changes.append(
            f"{counted(len(photos.added), 'new photo')} of {counted(classes, 'class')}, {held:,} of them held out."
        )
    changes += ["Given unlabelled photos."] * has_pile
    if not changes:
        raise InputError(
            "There is nothing new for this model. Give --images, --classes, --names, --rename or --remove."
        )
    return changes


def _task(model: Classifier, revision: Revision, photos: _Photos, progress: Progress) -> Task:
    memory, prompts, fitted = photos.memory, model.provenance.prompts, model.provenance.report["dataset"]
    seen = np.bincount(memory.labels[~memory.is_test], minlength=len(revision.places)) > 0
    if len(seen) < 2 or not (prompts or seen.sum() >= FEWEST_SEEN_CLASSES):
        least = "2 classes" if prompts else f"photos of {FEWEST_SEEN_CLASSES} classes"
        raise InputError(f"This model needs {least} or more. Remove fewer.")
    table = revision.table(seen, model.seen, bool(prompts))
    if prompts:
        check_spoken(table, seen)
        table = with_known_words(table, model.classes, prompts, progress)
    images = [photos.new.images[row] if photos.new.images else GONE for row in photos.added]
    return Task(
        fitted["name"],
        table,
        memory.labels,
        np.flatnonzero(~memory.is_test),
        np.flatnonzero(memory.is_test),
        [*[GONE] * len(photos.old), *images],
        groups=memory.groups,
        semantics=fitted["semantics"],
        is_guess=memory.is_guess,
    )


def _new_features(model: Classifier, photos: _Photos, progress: Progress) -> FeatureRows | None:
    if not len(photos.added):
        return None
    encoder, precision = model.network.encoder, model.provenance.precision
    is_few = len(photos.old) and len(photos.added) <= _FEW_PHOTOS
    if is_few and isinstance(encoder, ImageEncoder) and not backbones_are_converted(encoder, precision):
        precision = "float32"
    return task_features(encoder, photos.new, photos.added, precision, progress)


def _joined_features(old: Memory, new: FeatureRows | None) -> dict[str, np.ndarray]:
    if new is None:
        return old.features
    batch = new.only(old.features).batch(slice(None))
    return {kind: np.concatenate([values, batch[kind]]) for kind, values in old.features.items()}


def _answers_before(model: Classifier, photos: _Photos, new: FeatureRows | None) -> np.ndarray:
    """The earlier model's class for each test row."""
    network, old = model.network, photos.old
    was_test, is_test = np.split(photos.memory.is_test, [len(old)])
    answers = (
        [_top_classes(FeatureRows.of(old.take(was_test).observed), network.decide)] if was_test.any() else []
    )
    if new is not None and is_test.any():
        answers.append(_top_classes(new.only(network.reads).take(np.flatnonzero(is_test)), network.classify))
    return np.concatenate([np.zeros(0, int), *answers])


def _top_classes(rows: FeatureRows, run: Callable[[Batch], Outputs]) -> np.ndarray:
    return rows.gathered(lambda batch: {"class": np.argmax(run(batch)["logits"], axis=1)})["class"]


def _compared(before: np.ndarray, outcome: Outcome | None) -> dict[str, Any]:
    if outcome is None:
        return {"test_photos": 0, "before": None, "after": None}
    labels = outcome.evidence.labels
    then, now = (
        float(metrics.per_class(labels, each == labels).mean()) for each in (before, outcome.predicted)
    )
    return {"test_photos": len(labels), "before": then, "after": now}

"""Where a fit's features come from: a frozen backbone, a backbone that trains, or a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import keras
import numpy as np

from zslkeras.config.backbones import READY_FEATURES, Backbone, find_backbone, find_backbones
from zslkeras.config.settings import Settings
from zslkeras.data.limits import FEWEST_SEEN_CLASSES
from zslkeras.data.task import ClassTable, Image, Task
from zslkeras.encoders.building import build_encoder
from zslkeras.encoders.encoder import PARTNER, Encoder, ImageEncoder, ReadyFeatures
from zslkeras.extraction.extract import WIDE_VIEW, extract, task_features
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.storage.manifest import Prompts
from zslkeras.support.errors import InputError
from zslkeras.support.layers import replaced
from zslkeras.support.progress import Progress
from zslkeras.training import partner_choice
from zslkeras.training.close_up_choice import takes_close_ups
from zslkeras.training.folds import renumbered
from zslkeras.training.words import Trust, prompts_for, with_words


@dataclass(frozen=True, eq=False)
class FeatureSource:
    encoder: Encoder
    rows: FeatureRows
    """For each training row: its features or, if the backbone trains, the "input" of block `start`."""
    start: int | None = None
    views: Sequence[FeatureRows] = ()
    """The forms of `rows` that a backbone is trained on."""
    classes: ClassTable | None = None
    """The task's table with its words, if the fit reads them."""
    prompts: Prompts | None = None
    trust: Trust | None = None


def encoder_for(task: Task, settings: Settings, progress: Progress) -> ImageEncoder:
    if settings.backbone == READY_FEATURES:
        raise InputError("--backbone xlsa17 names a benchmark's ready features, and this data has images.")
    keras.utils.set_random_seed(settings.seed)
    given = settings.features.model_dump(exclude={"precision", "close_up"})
    first, *partner = find_backbones(settings.backbone)
    encoder = build_encoder(
        first,
        progress=progress,
        thawed=settings.thaw.blocks if settings.finetune else 0,
        **{name: value for name, value in given.items() if value != "auto"},
    )
    if partner:
        return _with_partner(encoder, partner[0], progress)
    return replaced(encoder, close_up=takes_close_ups(encoder, task, settings, progress))


def _with_partner(encoder: ImageEncoder, backbone: Backbone, progress: Progress) -> ImageEncoder:
    """Only the partner's pooled vector is read, so it has the smallest map."""
    partner = build_encoder(backbone, size=encoder.size, grid=1, crop=encoder.crop, progress=progress)
    return replaced(encoder, branches={PARTNER: replaced(partner, interpolation=encoder.interpolation)})


def _better_pair(
    encoder: ImageEncoder, rows: FeatureRows, task: Task, trust: Trust, settings: Settings, progress: Progress
) -> ImageEncoder | None:
    """The encoder with its own partner weighed or, if that helps, with `fusion.partner` beside it.

    `rows` are its features of the training rows.
    """
    assert task.images is not None
    name, some = settings.fusion.partner, partner_choice.sample_rows(task.labels[task.train])
    sample = task.train[some]
    known = task.labels[sample], sample if task.groups is None else task.groups[sample]
    pair, both = encoder, rows.take(some)
    if not encoder.branches:
        alone = partner_choice.tidiness(both, *known)
        if alone >= partner_choice.ENOUGH and not trust.words_say_nothing:
            return None
        pair = _with_partner(encoder, find_backbone(name), progress)
        both = extract(pair, [task.images[row] for row in sample], settings.features.precision, progress)
        if trust.words_say_nothing:
            progress.note(f"The class names say little of the photos, so {name} joins in (fusion.partner).")
        elif partner_choice.tidiness(both, *known) >= alone + partner_choice.CLEAR_GAIN * (1 - alone):
            progress.note(f"{name} helps to tell these classes apart, so it joins in (fusion.partner).")
        else:
            return None
    weight = partner_choice.partner_weight(both, both.shape("aligned")[0], *known)
    partner = pair.branches[PARTNER]
    partner = replaced(partner, close_up=takes_close_ups(partner, task, settings, progress))
    return replaced(pair, branches={PARTNER: partner}, partner_weight=weight)


def prepare_source(
    task: Task, settings: Settings, progress: Progress, for_test: bool = False
) -> FeatureSource:
    """Put the training rows through whatever is frozen.

    `for_test` puts the test images in the cache too, so that an unreadable one is named before any training.
    """
    precision = settings.features.precision
    if task.features is not None:
        if settings.finetune:
            raise InputError("Fine-tuning needs images, and this data has only ready features.")
        lowest = min(
            task.features[rows].min() for rows in np.array_split(task.train, len(task.train) // 4096 + 1)
        )
        ready = ReadyFeatures(task.features.shape[1], root=bool(settings.features.root and lowest >= 0))
        return FeatureSource(ready, task_features(ready, task, task.train, precision, progress))
    # The text side comes first, and is gone before the image side takes its memory.
    prompts = prompts_for(settings) if settings.words is True else None
    classes = with_words(task.classes, prompts, progress) if prompts else None
    encoder = encoder_for(task, settings, progress)
    assert task.images is not None
    images = [task.images[row] for row in task.train]
    tested = [task.images[row] for row in task.test] if for_test else []
    start, thaw = None, settings.thaw
    if settings.finetune or settings.backbone == "tiny":
        start = 0 if thaw.blocks == "all" else max(len(encoder.blocks) - thaw.blocks, 0)
    rows = extract(encoder, images + tested, precision, progress, start).take(np.arange(len(images)))
    if start is None:
        source = FeatureSource(encoder, rows, classes=classes, prompts=prompts)
        return _with_trust(source, task, settings, progress, tested)

    if start == 0:
        views = [WIDE_VIEW if encoder.crop < 1 else 0]
    else:
        views = list(range(thaw.views)) if thaw.mirror else list(range(0, 2 * thaw.views, 2))
    forms = [extract(encoder, images, precision, progress, start, view) if view else rows for view in views]
    return FeatureSource(encoder, rows, start, forms)


def source_through(
    encoder: Encoder, prompts: Prompts | None, task: Task, settings: Settings, progress: Progress
) -> FeatureSource:
    """For a fitted model's encoder, and a task whose table has its words already."""
    rows = task_features(encoder, task, task.train, settings.features.precision, progress)
    source = FeatureSource(encoder, rows, classes=task.classes if prompts else None, prompts=prompts)
    return _with_trust(source, task, settings, progress, [])


def _with_trust(
    source: FeatureSource, task: Task, settings: Settings, progress: Progress, tested: list[Image]
) -> FeatureSource:
    """Measure what the words say, and add a second backbone if that helps and the photos are all there."""
    encoder, rows = source.encoder, source.rows
    if source.classes is None or task.seen.sum() < FEWEST_SEEN_CLASSES:
        return source
    assert isinstance(encoder, ImageEncoder) and task.images is not None
    seen = source.classes.take(np.flatnonzero(task.seen))
    trust = Trust.measured(seen, rows, renumbered(task.labels[task.train], task.seen))
    may_pair = (settings.fusion.partner or encoder.branches) and task.encoded is None
    if may_pair and (pair := _better_pair(encoder, rows, task, trust, settings, progress)):
        images = [task.images[row] for row in task.train]
        rows = extract(pair, images + tested, settings.features.precision, progress).take(
            np.arange(len(images))
        )
        return replace(source, encoder=pair, rows=rows, trust=trust)
    return replace(source, trust=trust)


def plain_features(task: Task, settings: Settings, progress: Progress) -> np.ndarray:
    """The pooled vector of each row in the split, less the square root, which a fit on them takes again."""
    encoder, rows = encoder_for(task, settings, progress), np.union1d(task.train, task.test)
    cached = task_features(encoder, task, rows, settings.features.precision, progress)
    pooled = cached.only(["pooled"]).batch(slice(None))["pooled"].astype("float32")
    return pooled**2 if encoder.readout.root and not encoder.branches else pooled

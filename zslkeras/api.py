"""What users call. Each function checks what it can before it loads TensorFlow, which takes seconds."""

# Or `help` and `inspect.signature` would fail on the names that only a type checker imports.
from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslkeras.config.backbones import READY_FEATURES
from zslkeras.config.precedence import changed, config_text, read_config, resolve
from zslkeras.config.settings import DataSource, Settings
from zslkeras.data import fingerprints
from zslkeras.data.limits import FEWEST_SEEN_CLASSES, MANY_CLASSES
from zslkeras.data.loading import kind_of, load_task, task_for, with_pile
from zslkeras.data.sources.feature_files import FEATURES_COMMAND, write_features
from zslkeras.data.task import Task
from zslkeras.data.writing import check_archive_path
from zslkeras.evaluation.report import with_seeds
from zslkeras.extraction.cluster import on_cluster
from zslkeras.opening import open_model
from zslkeras.storage.model_file import MODEL_FILE, ModelFile
from zslkeras.storage.model_folder import ModelFolder, claim, refuse_taken
from zslkeras.support.errors import DivergedError, InputError
from zslkeras.support.files import PathLike, written_whole
from zslkeras.support.progress import Progress, progress_for
from zslkeras.support.startup import load_tensorflow
from zslkeras.tuning.search_folder import SEARCHES, TrialResult, claim_search, winner_folder, write_trials
from zslkeras.tuning.space import search_space
from zslkeras.tuning.workers import is_worker

if TYPE_CHECKING:
    from zslkeras.evaluation.evidence import Outcome
    from zslkeras.model import Model

_CLOSED_FORM = {"method": "prototypes", "gate": "stacking"}


def fit(
    dataset: str | Task | None = None,
    *,
    images: Any = None,
    features: Any = None,
    labels: Any = None,
    classes: Any = None,
    names: PathLike | Sequence[str] | None = None,
    unlabelled: Any = None,
    unseen: PathLike | Sequence[str] | None = None,
    split: str | None = None,
    semantics: str | None = None,
    data_dir: PathLike | None = None,
    download: bool | None = None,
    about: str | None = None,
    words: bool | None = None,
    unseen_share: float | None = None,
    method: str | None = None,
    gate: str | None = None,
    backbone: str | None = None,
    finetune: bool | None = None,
    recipe: str | None = None,
    shots: int | None = None,
    seed: int | None = None,
    seeds: int = 1,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    export: bool = True,
    test: bool = True,
    cluster: str | None = None,
    verbose: bool | Progress = True,
) -> Model:
    """Train, score and save a zero-shot classifier. Arguments are named as the options of `zslkeras fit`.

    Args:
        dataset: a dataset's name, or a `zslkeras.data.Task` of your own.
        images, features, classes: paths, or data in memory: a data frame or a list of dicts for a table or a
            manifest; pictures or an array of vectors, with `labels`; or a `tf.data.Dataset` of (picture, label).
        unlabelled: a folder or pictures, like those that the model is to name.
        seeds: repeat the fit with this many seeds, and report the mean and deviation. The first is saved.
        settings: other settings by their dotted names, as in `{"setnet.maps": 4}`.
        out: the model folder; by default a new one under saved_models/.
        export: whether to write a SavedModel too, and convert the model for `predict` and `sort`.
        test: False leaves the test rows unread, for trying ideas.
        cluster: the address of a Dask scheduler, whose workers then run the backbone.
        verbose: whether to show progress on stderr.

    Returns:
        The classifier, with its `report` and its `folder`.
    """
    data = {"images": images, "features": features, "classes": classes, "unseen": unseen, "split": split}
    data |= {
        "semantics": semantics,
        "data_dir": data_dir,
        "names": names,
        "labels": labels,
        "unlabelled": unlabelled,
    }
    chosen: dict[str, Any] = {
        "method": method,
        "gate": gate,
        "backbone": backbone,
        "finetune": finetune,
        "recipe": recipe,
    }
    chosen |= {"about": about, "words": words, "unseen_share": unseen_share}
    options = {**data, **chosen, "download": download, "shots": shots, "seed": seed}
    resolved, progress = _resolved(dataset, options, settings, config), progress_for(verbose)
    with on_cluster(cluster, progress):
        return _fit(*resolved, seeds, out, export, test, progress)


def _resolved(
    dataset: str | Task | None,
    options: Mapping[str, Any],
    settings: Mapping[str, Any] | None,
    config: PathLike | None,
) -> tuple[DataSource | Task, Settings]:
    if isinstance(dataset, Task):
        source, resolved = resolve(options, settings, config, kind_of(dataset))
        return with_pile(dataset, source, resolved), resolved
    return resolve({**options, "dataset": dataset}, settings, config)


def _fit(
    data: DataSource | Task,
    settings: Settings,
    seeds: int,
    out: PathLike | None,
    export: bool,
    test: bool,
    progress: Progress,
) -> Model:
    started = time.monotonic()
    if seeds < 1:
        raise InputError(f"--seeds must be 1 or more. Received: {seeds}.")
    path = None if out is None else Path(out).expanduser()
    if path:
        refuse_taken(path)
    task = task_for(data, settings)
    for note in task.notes:
        progress.note(note)
    settings = _suited_to(task, settings, progress)
    config = config_text(data, settings)
    with claim(path, task.name, config + fingerprints.training_digest(task)) as folder:
        load_tensorflow()
        from zslkeras.reporting.results import write_results

        classifier, outcome = _fit_once(task, settings, folder, folder.logs, test, progress)
        reports = [classifier.report]
        for seed in range(settings.seed + 1, settings.seed + seeds):
            progress.note(f"Seed {seed}")
            again, logs = settings.model_copy(update={"seed": seed}), folder.logs / f"seed-{seed}"
            reports.append(_fit_once(task_for(data, again), again, folder, logs, test, progress)[0].report)
        classifier.report = with_seeds(reports)
        (folder.staging / "config.toml").write_text(config, encoding="utf-8")
        write_results(folder, classifier, task, outcome, export, progress, started)
    if export:
        classifier.prepare_if_quick(folder.path)
    return classifier


def _suited_to(task: Task, settings: Settings, progress: Progress) -> Settings:
    """Each gradient step costs in proportion to the classes, so on very many the defaults take none."""
    unasked = {name: value for name, value in _CLOSED_FORM.items() if name not in settings.model_fields_set}
    if task.seen.sum() <= MANY_CLASSES or settings.recipe != "fast" or not unasked:
        return settings
    options = " ".join(f"--{name} {value}" for name, value in unasked.items())
    progress.note(f"With over {MANY_CLASSES:,} seen classes, the default is {options}.")
    return changed(settings, unasked)


def _fit_once(
    task: Task, settings: Settings, folder: ModelFolder, logs: Path, test: bool, progress: Progress
) -> tuple[Model, Outcome | None]:
    from zslkeras.lifecycle.fitting import fit_once
    from zslkeras.model import Model
    from zslkeras.training.trainer import Trainer

    trainer = Trainer(progress=progress, logs=logs, checkpoints=folder.checkpoints / str(settings.seed))
    return fit_once(Model, task, settings, trainer, test)


def load(path: PathLike) -> Model:
    """Open a model folder, or a model.keras on its own. It needs no network and no cache."""
    return open_model(ModelFile.find(path))


def extract_features(
    dataset: str | None = None,
    *,
    out: str | Path,
    backbone: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    cluster: str | None = None,
    verbose: bool | Progress = True,
    **data: Any,
) -> Path:
    """Write each image's pooled features, label and split to an .npz file that `fit(features=...)` reads."""
    source, resolved = resolve(
        {**data, "dataset": dataset, "backbone": backbone, "seed": seed, "words": False}, settings
    )
    path = Path(out).expanduser()
    if path.suffix.lower() != ".npz":
        raise InputError(f"--out must name an .npz file. Received: {path}.")
    check_archive_path(path, FEATURES_COMMAND)
    if resolved.backbone == "tiny":
        raise InputError("`tiny` has no weights until a fit trains it. Name a pretrained --backbone.")
    task = load_task(
        source, seed=resolved.seed, ready_features=resolved.backbone == READY_FEATURES, words=True
    )
    progress = progress_for(verbose)
    for note in task.notes:
        progress.note(note)
    vectors = task.features
    if vectors is None:
        with on_cluster(cluster, progress):
            load_tensorflow()
            from zslkeras.training.feature_source import plain_features

            vectors = plain_features(task, resolved, progress)
    write_features(path, task, vectors)
    return path


@dataclass(frozen=True)
class SearchResult:
    folder: Path
    trials: list[TrialResult]
    """In the order tried. The first has the starting settings."""
    best: TrialResult | None = None
    classifier: Model | None = None
    """The winner, refitted. A worker of a distributed search has none."""


def tune(
    dataset: str | Task | None = None,
    *,
    max_trials: int = 30,
    space: Mapping[str, Any] | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    export: bool = True,
    test: bool = True,
    verbose: bool | Progress = True,
    **options: Any,
) -> SearchResult:
    """Search settings for the best validation H. Other arguments are those of `fit`; the same call resumes.

    Args:
        space: changes to the search space, as in a config file's [tune] table: `{"setnet.maps": [2, 4]}`.
    """
    if max_trials < 1:
        raise InputError(f"--max-trials must be 1 or more. Received: {max_trials}.")
    works_for_chief, progress = is_worker(), progress_for(verbose)
    data, base = _resolved(dataset, options, settings, config)
    task = task_for(data, base)
    if task.is_guess is not None:
        # Trials are ranked by their scores, which no guess may enter. The winner learns from guesses too.
        task = replace(task, train=task.train[~task.is_guess[task.train]])
    if task.seen.sum() < FEWEST_SEEN_CLASSES:
        raise InputError(f"A search needs photos of {FEWEST_SEEN_CLASSES} classes or more, to hold some out.")
    asked = {**(read_config(Path(config)).get("tune", {}) if config else {}), **(space or {})}
    searched = search_space(base, asked, has_map=task.features is None)
    folder = Path(out).expanduser() if out else SEARCHES / task.name
    claim_search(folder, task, base, searched)

    load_tensorflow()
    from zslkeras.tuning.search import run_search

    trials = run_search(task, base, searched, max_trials, folder, progress)
    if works_for_chief:
        return SearchResult(folder, [])
    write_trials(folder / "trials.csv", trials, searched)
    scores = {t.number: t.validation.get("h", t.validation["zsl"]) for t in trials if t.validation}
    if not scores:
        raise DivergedError("Every trial diverged. Lower the learning rates in the settings and in [tune].")
    best = next(trial for trial in trials if scores.get(trial.number) == max(scores.values()))
    winner = changed(base, best.settings)
    text = config_text(data, winner)
    with written_whole(folder / "config.toml") as partial:
        partial.write_text(text, encoding="utf-8")
    model = winner_folder(folder, text, test)
    if (model / MODEL_FILE).exists():
        return SearchResult(folder, trials, best, load(model))
    return SearchResult(folder, trials, best, _fit(data, winner, 1, model, export, test, progress))

"""`fit`: from options to a finished model folder."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslkeras.config.precedence import config_text, resolve
from zslkeras.config.settings import Settings
from zslkeras.data import DataSource, Task, fingerprints
from zslkeras.data.loading import task_for
from zslkeras.storage.model_folder import claim, refuse_taken
from zslkeras.support.errors import InputError
from zslkeras.support.progress import Progress, progress_for
from zslkeras.support.startup import load_tensorflow

if TYPE_CHECKING:
    from zslkeras.api.model import ZeroShotClassifier

PathLike = str | Path


def fit(
    dataset: str | Task | None = None,
    *,
    images: PathLike | None = None,
    features: PathLike | None = None,
    classes: PathLike | None = None,
    unseen: PathLike | Sequence[str] | None = None,
    split: str | None = None,
    semantics: str | None = None,
    data_dir: PathLike | None = None,
    download: bool | None = None,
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
    verbose: bool | Progress = True,
) -> ZeroShotClassifier:
    """Train, score and save a zero-shot classifier. Arguments are named as the options of `zslkeras fit`.

    Args:
        dataset: a dataset's name, or a `zslkeras.data.Task` of your own.
        seeds: repeat the fit with this many seeds, and report the mean and deviation. The first is saved.
        settings: other settings by their dotted names, as in `{"setnet.maps": 4}`.
        out: the model folder; by default a new one under saved_models/.
        export: whether to write a SavedModel too.
        test: False leaves the test rows unread, for trying ideas.
        verbose: whether to show progress on stderr.

    Returns:
        The classifier, with its `report` and its `folder`.
    """
    task = dataset if isinstance(dataset, Task) else None
    data: dict[str, Any] = {
        "dataset": None if task else dataset,
        "images": images,
        "features": features,
        "classes": classes,
    }
    data |= {
        "unseen": unseen,
        "split": split,
        "semantics": semantics,
        "data_dir": data_dir,
        "download": download,
    }
    chosen = {"method": method, "gate": gate, "backbone": backbone, "finetune": finetune, "recipe": recipe}
    source, resolved = resolve({**data, **chosen, "shots": shots, "seed": seed}, settings, config)
    return fit_resolved(
        task or source,
        resolved,
        seeds=seeds,
        out=out,
        export=export,
        test=test,
        progress=progress_for(verbose),
    )


def fit_resolved(
    data: DataSource | Task,
    settings: Settings,
    *,
    seeds: int = 1,
    out: PathLike | None = None,
    export: bool = True,
    test: bool = True,
    progress: Progress,
) -> ZeroShotClassifier:
    started = time.monotonic()
    if seeds < 1:
        raise InputError(f"--seeds must be 1 or more. Received: {seeds}.")
    path = None if out is None else Path(out).expanduser()
    if path:
        refuse_taken(path)
    task = task_for(data, settings)
    for note in task.notes:
        progress.note(note)
    config = config_text(data if isinstance(data, DataSource) else DataSource(), settings)
    with claim(path, task.name, config + fingerprints.training_digest(task)) as folder:
        load_tensorflow()
        from zslkeras.api.runs import finish_run, run_once

        first = run_once(task, settings, folder, test, progress)
        others = []
        for seed in range(settings.seed + 1, settings.seed + seeds):
            progress.note(f"Seed {seed}")
            again = settings.model_copy(update={"seed": seed})
            others.append(
                run_once(task_for(data, again), again, folder, test, progress, is_repeat=True).report
            )
        (folder.staging / "config.toml").write_text(config, encoding="utf-8")
        return finish_run(first, others, folder, export, progress, started)

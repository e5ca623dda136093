"""`tune`: search on validation classes, then refit the winner and score it once."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslkeras.api.fitting import fit_resolved
from zslkeras.api.loading import load
from zslkeras.config.precedence import changed, config_text, read_config, resolve
from zslkeras.config.settings import Settings
from zslkeras.data import DataSource, Task, fingerprints, write_csv
from zslkeras.data.loading import task_for
from zslkeras.storage.manifest import MODEL_FILE
from zslkeras.support.errors import DivergedError, InputError
from zslkeras.support.files import written_whole
from zslkeras.support.progress import Progress, progress_for
from zslkeras.support.startup import load_tensorflow
from zslkeras.tuning.space import Space, search_space

if TYPE_CHECKING:
    from zslkeras.api.model import ZeroShotClassifier
    from zslkeras.tuning.search import TrialResult

SEARCHES = Path("tuner_runs")


@dataclass(frozen=True)
class SearchResult:
    folder: Path
    trials: list[TrialResult]
    """In the order tried. The first has the starting settings."""
    best: TrialResult | None = None
    classifier: ZeroShotClassifier | None = None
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
    is_worker, progress = _is_worker(), progress_for(verbose)
    source, base = resolve(
        {**options, "dataset": None if isinstance(dataset, Task) else dataset}, settings, config
    )
    data = dataset if isinstance(dataset, Task) else source
    task = task_for(data, base)
    asked = {**(read_config(Path(config)).get("tune", {}) if config else {}), **(space or {})}
    searched = search_space(base, asked, has_map=task.features is None)
    folder = Path(out).expanduser() if out else SEARCHES / task.name
    _claim(folder, task, base, searched)

    load_tensorflow()
    from zslkeras.training.feature_source import prepare_source
    from zslkeras.training.folds import TrainingSet
    from zslkeras.training.protocol import Protocol
    from zslkeras.training.trainer import Trainer
    from zslkeras.tuning.search import Search

    protocol = Protocol(prepare_source(task, base, progress), TrainingSet.of(task), base, Trainer())
    trials = Search(protocol, searched, max_trials, folder, progress).run()
    if is_worker:
        return SearchResult(folder, [])
    _write_trials(folder / "trials.csv", trials, searched)
    scores = {t.number: t.validation.get("h", t.validation["zsl"]) for t in trials if t.validation}
    if not scores:
        raise DivergedError("Every trial diverged. Lower the learning rates in the settings and in [tune].")
    best = next(trial for trial in trials if scores.get(trial.number) == max(scores.values()))
    winner = changed(base, best.settings)
    text = config_text(source, winner)
    with written_whole(folder / "config.toml") as partial:
        partial.write_text(text, encoding="utf-8")
    return SearchResult(folder, trials, best, _refit(folder, data, winner, text, export, test, progress))


def _is_worker() -> bool:
    address = os.environ.get("KERASTUNER_ORACLE_IP")
    if address is None:
        return False
    if address not in ("127.0.0.1", "localhost", "[::1]"):
        raise InputError(
            f"KERASTUNER_ORACLE_IP is {address}. keras-tuner's port has no authentication, so use 127.0.0.1, "
            "and an SSH tunnel between machines."
        )
    for name in ("KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID"):
        if name not in os.environ:
            raise InputError(f"KERASTUNER_ORACLE_IP is set, so set {name} too.")
    return "chief" not in os.environ["KERASTUNER_TUNER_ID"]


def _claim(folder: Path, task: Task, settings: Settings, space: Space) -> None:
    """Start a search in `folder`, or check that the one there is this one."""
    this = {
        "data": fingerprints.training_digest(task),
        "settings": hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:16],
        "search space": space,
    }
    record = folder / "search.json"
    if record.exists():
        stored = json.loads(record.read_text(encoding="utf-8"))
        if differing := [name for name, value in this.items() if stored.get(name) != value]:
            raise InputError(
                f"{folder} holds a search with other {' and '.join(differing)}, so it cannot be resumed. "
                "Give --out another folder."
            )
    elif folder.is_file() or any((folder / name).exists() for name in ("config.toml", "trials.csv", "logs")):
        raise InputError(f"{folder} holds files that a search would replace. Give --out another folder.")
    else:
        with written_whole(record) as partial:
            partial.write_text(json.dumps(this, indent=1), encoding="utf-8")


def _write_trials(path: Path, trials: list[TrialResult], space: Space) -> None:
    figures = ("zsl", "unseen", "seen", "h")
    rows = (
        [
            t.number,
            *((t.validation or {}).get(name) for name in figures),
            t.seconds,
            *(t.settings[key] for key in space),
        ]
        for t in trials
    )
    write_csv(path, ["trial", *(f"validation_{name}" for name in figures), "seconds", *space], rows)


def _refit(
    folder: Path,
    data: DataSource | Task,
    settings: Settings,
    config: str,
    export: bool,
    test: bool,
    progress: Progress,
) -> ZeroShotClassifier:
    """Fit the winner, unless an earlier run of this search already has."""
    for number in count(1):
        out = folder / ("model" if number == 1 else f"model-{number}")
        if not (out / MODEL_FILE).exists():
            break
        if (out / "config.toml").read_text(encoding="utf-8") == config:
            earlier = load(out)
            if (
                not test
                or earlier.report["test"]["ece"] is not None
                or not earlier.report["dataset"]["test_images"]
            ):
                return earlier
    return fit_resolved(data, settings, out=out, export=export, test=test, progress=progress)

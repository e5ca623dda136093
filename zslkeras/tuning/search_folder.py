"""A search's folder: claiming it, its table of trials, and where its winner goes."""

import hashlib
import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from zslkeras.config.settings import Settings
from zslkeras.data import fingerprints
from zslkeras.data.task import Task
from zslkeras.data.writing import write_csv
from zslkeras.storage.model_file import MODEL_FILE
from zslkeras.support.errors import InputError
from zslkeras.support.files import written_whole
from zslkeras.tuning.space import Space

SEARCHES = Path("tuner_runs")


@dataclass(frozen=True)
class TrialResult:
    number: int
    settings: dict[str, Any]
    validation: dict[str, float] | None
    """None if the trial diverged."""
    seconds: float | None


def claim_search(folder: Path, task: Task, settings: Settings, space: Space) -> None:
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


def write_trials(path: Path, trials: list[TrialResult], space: Space) -> None:
    figures = ("zsl", "unseen", "seen", "h")
    rows = (
        [t.number, *map((t.validation or {}).get, figures), t.seconds, *map(t.settings.get, space)]
        for t in trials
    )
    write_csv(path, ["trial", *(f"validation_{name}" for name in figures), "seconds", *space], rows)


def winner_folder(folder: Path, config: str, test: bool) -> Path:
    """That in which an earlier run of this search fitted this `config`, or else a free one."""
    for number in count(1):
        out = folder / ("model" if number == 1 else f"model-{number}")
        if not (out / MODEL_FILE).exists():
            break
        if (out / "config.toml").read_text(encoding="utf-8") == config:
            report = json.loads((out / "report.json").read_text(encoding="utf-8"))
            if not test or report["test"]["ece"] is not None or not report["dataset"]["test_images"]:
                break
    return out

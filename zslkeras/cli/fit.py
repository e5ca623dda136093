"""The commands that read a dataset: fit, tune, evaluate and features."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, print_report, print_result, print_table, say

if TYPE_CHECKING:
    from zslkeras.tuning.search_folder import TrialResult


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from zslkeras.config.precedence import parse_assignments

    return parse_assignments(assignments or ())


@shared.with_options(shared.DATA, shared.TRAINING)
def fit(
    seeds: Annotated[
        int, Option(metavar="COUNT", min=1, help="Repeat with this many seeds; save the first.")
    ] = 1,
    config: shared.Config = None,
    assignments: shared.Assignments = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="[default: a new folder in saved_models/]")
    ] = None,
    no_export: shared.NoExport = False,
    no_test: shared.NoTest = False,
    cluster: shared.Cluster = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Train, score and save a model. If stopped, the same command resumes."""
    options |= {"settings": _settings(assignments), "export": not no_export, "test": not no_test}
    classifier = zslkeras.fit(**options, seeds=seeds, config=config, out=out, cluster=cluster)
    (print_json if json else print_report)(classifier.report)


@shared.with_options(shared.DATA, shared.TRAINING)
def tune(
    max_trials: Annotated[int, Option(metavar="N", min=1, help="How many sets of settings to try.")] = 30,
    config: shared.Config = None,
    assignments: shared.Assignments = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: tuner_runs/DATASET]")] = None,
    no_export: shared.NoExport = False,
    no_test: shared.NoTest = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Search settings on validation classes, then fit the winner. The same command resumes."""
    options |= {"settings": _settings(assignments), "export": not no_export, "test": not no_test}
    result = zslkeras.tune(**options, max_trials=max_trials, config=config, out=out)
    if result.best is None or result.classifier is None:
        say("This worker is done. The chief fits the winner.")
    elif json:
        search = {"folder": str(result.folder), "trials": [asdict(trial) for trial in result.trials]}
        print_json(search | {"best": result.best.number, "report": result.classifier.report})
    else:
        start = result.trials[0].settings
        ranked = sorted(result.trials, key=lambda trial: -(trial.validation or {}).get("h", -1))
        rows = (_row(trial, start) for trial in ranked)
        print_table(("Trial", "ZSL", "U", "S", "H", "Changed settings"), rows)
        print(
            f"\nTrial {result.best.number} won; its settings are in {result.folder / 'config.toml'}. The search "
            "chose it by these validation figures, so they flatter it: trust its test figures."
        )
        print_report(result.classifier.report)


def _row(trial: TrialResult, start: dict[str, Any]) -> list[str]:
    figures = trial.validation or {}
    changes = ", ".join(f"{key}={value}" for key, value in trial.settings.items() if value != start[key])
    cells = [f"{figures[name]:.1f}" if name in figures else "-" for name in ("zsl", "unseen", "seen", "h")]
    return [str(trial.number), *cells, (changes or "none") + ("" if figures else " (diverged)")]


@shared.with_options(shared.DATA)
def evaluate(
    model: shared.Model,
    scores: Annotated[Path | None, Option(metavar="FILE.npz", help="Write each test row's scores.")] = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Score a model on the test rows of some data."""
    from zslkeras.data.writing import check_archive_path
    from zslkeras.evaluation.unlearnt_rows import EVALUATE_COMMAND, evaluation_task
    from zslkeras.opening import open_model
    from zslkeras.storage.model_file import ModelFile
    from zslkeras.support.progress import ConsoleProgress

    if scores:
        check_archive_path(scores, EVALUATE_COMMAND)
    manifest = (file := ModelFile.find(model)).manifest
    provenance = manifest.provenance
    task = evaluation_task(
        options,
        manifest.classes.table(),
        provenance.report,
        provenance.trained_on,
        provenance.trained_on_looks,
    )
    report = open_model(file, with_memory=False).evaluate_task(task, scores, ConsoleProgress())
    (print_json if json else print_report)(report)


@shared.with_options(shared.DATA, shared.BACKBONE)
def features(
    out: Annotated[Path, Option(metavar="FILE.npz", help="The file to write.")],
    assignments: shared.Assignments = None,
    cluster: shared.Cluster = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Write each image's pooled features, label and split."""
    path = zslkeras.extract_features(**options, out=out, settings=_settings(assignments), cluster=cluster)
    print_result(json, {"features": str(path)}, f"Wrote {path}.")

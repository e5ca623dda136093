"""tune."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, print_report, print_table, say

if TYPE_CHECKING:
    from zslkeras.tuning.search_folder import TrialResult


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
    from zslkeras.config.precedence import parse_assignments

    options |= {
        "settings": parse_assignments(assignments or ()),
        "export": not no_export,
        "test": not no_test,
    }
    result = zslkeras.tune(**options, max_trials=max_trials, config=config, out=out)
    if result.best is None or result.classifier is None:
        say("This worker is done. The chief fits the winner.")
    elif json:
        trials = [asdict(trial) for trial in result.trials]
        print_json(
            {
                "folder": str(result.folder),
                "trials": trials,
                "best": result.best.number,
                "report": result.classifier.report,
            }
        )
    else:
        start = result.trials[0].settings
        ranked = sorted(result.trials, key=lambda trial: -(trial.validation or {}).get("h", -1))
        print_table(
            ("Trial", "ZSL", "U", "S", "H", "Changed settings"), (_row(trial, start) for trial in ranked)
        )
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

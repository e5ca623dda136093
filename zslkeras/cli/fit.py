"""fit, evaluate and features."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import zslkeras
from zslkeras.cli import options as shared
from zslkeras.cli.printing import print_json, print_report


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
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Train, score and save a model. If stopped, the same command resumes."""
    from zslkeras.config.precedence import parse_assignments

    settings = parse_assignments(assignments or ())
    classifier = zslkeras.fit(
        **options,
        seeds=seeds,
        config=config,
        settings=settings,
        out=out,
        export=not no_export,
        test=not no_test,
    )
    (print_json if json else print_report)(classifier.report)


@shared.with_options(shared.DATA)
def evaluate(
    model: shared.Model,
    scores: Annotated[Path | None, Option(metavar="FILE.npz", help="Write each test row's scores.")] = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Score a model on the test rows of some data."""
    from zslkeras.evaluation.unlearnt_rows import evaluation_task
    from zslkeras.storage.model_file import ModelFile
    from zslkeras.support.progress import ConsoleProgress

    manifest = ModelFile.find(model).manifest
    task = evaluation_task(
        options, manifest.classes.table(), manifest.provenance.report, manifest.provenance.trained_on
    )
    (print_json if json else print_report)(
        zslkeras.load(model).evaluate_task(task, scores, ConsoleProgress())
    )


@shared.with_options(shared.DATA, shared.BACKBONE)
def features(
    out: Annotated[Path, Option(metavar="FILE.npz", help="The file to write.")],
    assignments: shared.Assignments = None,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Write each image's pooled features, label and split."""
    from zslkeras.config.precedence import parse_assignments

    path = zslkeras.extract_features(**options, out=out, settings=parse_assignments(assignments or ()))
    if json:
        print_json({"features": str(path)})
    else:
        print(f"Wrote {path}.")

"""The files of a finished fit."""

import json
import time
from dataclasses import asdict

from zslkeras.classifier import Classifier
from zslkeras.data.task import Task
from zslkeras.evaluation.evidence import Outcome
from zslkeras.evaluation.report import Report
from zslkeras.reporting.html_report import write_report
from zslkeras.reporting.next_steps import next_steps
from zslkeras.reporting.tensorboard_summary import write_summary
from zslkeras.reporting.verdict import verdict
from zslkeras.storage.model_folder import ModelFolder
from zslkeras.support.progress import Progress


def write_results(
    folder: ModelFolder,
    classifier: Classifier,
    task: Task,
    outcome: Outcome | None,
    export: bool,
    progress: Progress,
    started: float,
) -> None:
    """Also gives `classifier` its folder and its final report. `started` is when the fit began."""
    report = with_guidance(classifier, task, outcome, classifier.report)
    with progress.steps("Saving", 3) as advance:
        classifier.save(folder.staging)
        advance(1)
        if export:
            classifier.export(folder.staging)
        advance(1)
        write_summary(folder.logs, classifier, task, outcome, report)
        write_report(folder.staging / "report.html", classifier, task, outcome, report)
    seconds = report["seconds"] | {"total": time.monotonic() - started}
    text = json.dumps(report | {"seconds": seconds, "folder": str(folder.path)}, indent=2, allow_nan=False)
    (folder.staging / "report.json").write_text(text + "\n", encoding="utf-8")
    classifier.report, classifier.folder = json.loads(text), folder.path


def with_guidance(classifier: Classifier, task: Task, outcome: Outcome | None, report: Report) -> Report:
    """The fit's "findings" give way to what they mean for the user."""
    known = classifier, task, outcome, report
    guidance = {"verdict": verdict(*known), "next_steps": [asdict(step) for step in next_steps(*known)]}
    return {key: value for key, value in report.items() if key != "findings"} | guidance

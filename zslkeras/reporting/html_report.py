"""report.html: one file, with no script and no need of a network."""

from pathlib import Path
from typing import Any

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.data.task import Task
from zslkeras.evaluation.evidence import Outcome
from zslkeras.reporting import charts
from zslkeras.reporting.mistakes import Mistakes, thumbnails
from zslkeras.reporting.similar_classes import TOO_ALIKE, closest_pairs
from zslkeras.reporting.tdcss_plots import factor_plots
from zslkeras.reporting.templating import templates
from zslkeras.training.advice import STRAYS

_CONFUSIONS, _PAIRS, _FEWEST_PAIRS = 6, 30, 6


def write_report(
    path: Path, classifier: Classifier, task: Task, outcome: Outcome | None, report: dict[str, Any]
) -> None:
    """With no `outcome`, no test row is read."""
    seen = classifier.seen
    mistakes = Mistakes(task, outcome) if outcome else None
    results = mistakes.by_class() if mistakes else []
    two_sided = outcome if outcome and outcome.evidence.two_sided else None
    # Photos tell seen classes apart; an unseen class has only its description.
    compared = np.flatnonzero(seen if seen.all() else ~seen)
    pairs, too_alike = closest_pairs(classifier.classes, compared, _PAIRS)
    suspects = [file["row"] for step in report["next_steps"] for file in step["files"]]
    page = templates(__package__).get_template("report.html")
    text = page.render(
        report=report,
        # The steps show those photos.
        warnings=[each for each in report["warnings"] if not (suspects and each.startswith(STRAYS))],
        suspects={row: next(thumbnails(task, [row]), None) for row in suspects},
        names=classifier.classes.names,
        seen=seen,
        trade_off=two_sided and charts.trade_off(two_sided),
        detection_curves=two_sided and charts.detection_curves(two_sided),
        results=results,
        profiles=charts.class_profiles(results, seen),
        mistakes=mistakes,
        confusions=mistakes.commonest(_CONFUSIONS) if mistakes else [],
        pairs=[pair for place, pair in enumerate(pairs) if pair.too_alike or place < _FEWEST_PAIRS],
        too_alike=too_alike,
        too_alike_below=TOO_ALIKE,
        factor_plots=factor_plots(classifier, task, with_test_rows=outcome is not None),
    )
    path.write_text(text, encoding="utf-8", errors="replace")

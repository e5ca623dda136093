"""Putting report.json together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zslkeras.config.settings import FALLBACK_UNSEEN_SHARE
from zslkeras.data import Task
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Outcome

Report = dict[str, Any]

# Of the way from guessing to perfection.
_NEAR_CHANCE = 0.1


def dataset_facts(task: Task, seen: np.ndarray) -> Report:
    test_classes = np.unique(task.labels[task.test])
    return {
        "name": task.name,
        "split": task.split,
        "semantics": task.semantics,
        "seen_classes": int(seen.sum()),
        "unseen_classes": int((~seen).sum()),
        "unseen_classes_tested": int((~seen[test_classes]).sum()),
        "training_images": len(task.train),
        "test_images": len(task.test),
    }


def summarise(outcome: Outcome | None) -> Report:
    """The "test" and "detection" parts of a report. With no outcome, every figure is None."""
    nothing = metrics.detection(np.zeros(0, bool), np.zeros(0))
    names = ("zsl", "unseen", "seen", "h", "ausuc", "ece", "p_unseen_ece", "unseen_flagged_unknown")
    test: Report = dict.fromkeys(names)
    detection: Report = {**nothing, "id3m": nothing, "max_softmax": nothing, "hard_gate_fnr": None}
    if outcome is None:
        return {"test": test, "detection": detection}

    evidence, margin, unseen = outcome.evidence, outcome.margin, ~outcome.evidence.from_seen
    test |= metrics.accuracies(evidence, margin)
    test["ausuc"] = metrics.ausuc(evidence, margin)
    hits = metrics.correct(evidence, margin)
    test["ece"] = metrics.calibration_error(outcome.confidence, hits, evidence.weights)
    if evidence.two_sided:
        test["p_unseen_ece"] = metrics.calibration_error(outcome.p_unseen, unseen, evidence.weights)
    if unseen.any():
        test["unseen_flagged_unknown"] = float(100 * outcome.unknown[unseen].mean())

    by_score = {name: metrics.detection(~unseen, score) for name, score in outcome.detection_scores.items()}
    detection |= by_score.pop("gate") | by_score
    if outcome.gate == "hard" and not unseen.all():
        detection["hard_gate_fnr"] = float(np.mean(evidence.clearance[~unseen] < 0))
    return {"test": test, "detection": detection}


def completed(report: Report, outcome: Outcome | None, seconds: dict[str, float]) -> Report:
    """`report`, as a fit knew it, with the test's figures and the warnings."""
    classes = report["dataset"]["seen_classes"] + report["dataset"]["unseen_classes"]
    report = report | {"chance": 100 / classes} | summarise(outcome)
    return report | {"warnings": _warnings(report) + report.get("warnings", []), "seconds": seconds}


def _warnings(report: Report) -> list[str]:
    validation, found = report["validation"], list[str]()
    if not validation["folds"]:
        return found
    zsl, classes = report["test"]["zsl"], report["dataset"]["unseen_classes"]
    if zsl is None or classes < 2:
        zsl, classes = validation["zsl"], max(validation["classes_held_out"], classes)
    chance = 100 / classes
    if classes > 1 and zsl < chance + _NEAR_CHANCE * (100 - chance):
        found.append(
            f"Accuracy on unseen classes is near chance ({zsl:.0f}%, where guessing gives {chance:.0f}%). Check "
            "that each name, and each row of the table, describes its own class in terms that show in the "
            "pictures. More seen classes help most."
        )
    if max(validation["classes_held_out"], report["dataset"]["unseen_classes"]) < 2:
        found.append("With 3 seen classes only one can be held out, so the validation ZSL says nothing.")
    if validation["seen"] is None and report["gate"] != "none" and not report.get("words"):
        found.append(
            "No seen image could be held out, so the bias is a fallback: it sends "
            f"{FALLBACK_UNSEEN_SHARE:.0%} of the held-out classes' images to unseen classes."
        )
    return found


def with_seeds(reports: Sequence[Report]) -> Report:
    """The first seed's report, with the figures and the seconds of all."""
    seconds = {key: sum(report["seconds"][key] for report in reports) for key in reports[0]["seconds"]}
    return reports[0] | ({"seeds": _over_seeds(reports), "seconds": seconds} if len(reports) > 1 else {})


def _over_seeds(reports: Sequence[Report]) -> Report:
    """The mean and the sample standard deviation of each headline figure, and the runs behind them."""
    runs = [
        {
            "seed": report["seed"],
            "validation": {name: report["validation"][name] for name in ("zsl", "unseen", "seen", "h")},
            "test": report["test"],
            "detection": {
                "auroc": report["detection"]["auroc"],
                "hard_gate_fnr": report["detection"]["hard_gate_fnr"],
                **{f"{name}_auroc": report["detection"][name]["auroc"] for name in ("id3m", "max_softmax")},
            },
        }
        for report in reports
    ]

    def statistic(function: Any) -> Report:
        def of(part: str, name: str) -> float | None:
            values = [run[part][name] for run in runs]
            return None if None in values else float(function(values))

        parts = ("validation", "test", "detection")
        return {part: {name: of(part, name) for name in runs[0][part]} for part in parts}

    deviation = statistic(lambda values: np.std(values, ddof=1))
    return {"count": len(runs), "mean": statistic(np.mean), "deviation": deviation, "runs": runs}

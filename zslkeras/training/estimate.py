"""What the final model will score on its real table, judging by the validation folds.

A fold has fewer classes than the table, which would flatter it, so the real unseen classes join in as rivals.
They have no photos here, and nothing is chosen by these figures.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.evaluation.intervals import intervals
from zslkeras.models.word_layers import mixed
from zslkeras.training.choosing import Choice
from zslkeras.training.folds import Fold

EVIDENCE = ("names", "table", "photos", "unlabelled")


def estimate(choice: Choice | None) -> dict[str, Any]:
    """The "validation" and "evidence" of a report. With no choice, no class was held out."""
    if choice and (is_guess := choice.trials.data.is_guess) is not None and is_guess.any():
        choice = _without(choice, is_guess)
    added: dict[str, float | None] = dict.fromkeys(EVIDENCE)
    if choice is None:
        figures = dict.fromkeys(("zsl", "unseen", "seen", "h"))
        return {
            "validation": {**figures, "intervals": figures, "folds": 0, "classes_held_out": 0},
            "evidence": added,
        }

    data, folds = choice.trials.data, choice.trials.folds
    has_words, held_out = data.classes.words is not None, int(folds[0].fold.unseen.sum())
    by_class = _class_accuracies(choice, every_rival=False)
    # Without words, unseen classes are mostly taken for each other, so it is their number that must match.
    if choice.words_speak:
        by_class = _class_accuracies(choice, every_rival=True) | {"zsl": by_class["zsl"]}
    figures = metrics.means_of(by_class)
    added["photos"] = figures["h"]
    if has_words:
        added["names"] = _h_by_words(choice, 0)
        if data.classes.vectors.size:
            added["table"] = _h_by_words(choice, choice.chosen["fusion.phrases"])
    ranges = intervals(by_class, int(data.seen.sum()), int((~data.seen).sum()) or held_out)
    validation = {**figures, "intervals": ranges, "folds": len(folds), "classes_held_out": held_out}
    return {"validation": validation, "evidence": added}


def _without(choice: Choice, is_guess: np.ndarray) -> Choice | None:
    """None if too few rows are left to tell anything."""
    is_scored = ~is_guess[np.concatenate([fitted.fold.scored for fitted in choice.trials.folds])]
    if not choice.trials.evidence(choice.chosen).take(is_scored).two_sided:
        return None
    return replace(choice, parts=[replace(part, rows=part.rows & is_scored) for part in choice.parts])


def _with_rivals(fold: Fold, every_rival: bool, seed: int) -> np.ndarray:
    """The fold's classes and the real unseen ones: all, or enough to make as many unseen as the table has."""
    rivals = np.random.default_rng(seed).permutation(np.flatnonzero(~fold.active))
    competing = fold.active
    competing[rivals[0 if every_rival else fold.unseen.sum() :]] = True
    return competing


def _class_accuracies(choice: Choice, every_rival: bool) -> dict[str, np.ndarray]:
    scored, margins = zip(*_verdicts(choice, every_rival), strict=True)
    return metrics.class_accuracies(Evidence.join(scored), np.concatenate(margins))


def _verdicts(choice: Choice, every_rival: bool) -> Iterator[tuple[Evidence, np.ndarray]]:
    """Each part's rows, labelled as in the whole table, and their margins."""
    trials, start = choice.trials, 0
    for index, fold in enumerate(fitted.fold for fitted in trials.folds):
        competing = _with_rivals(fold, every_rival, index)
        for part in choice.parts:
            if (rows := part.rows[start : start + len(fold.scored)]).any():
                evidence = trials.among(index, competing, trials.classes(index, part.chosen, competing))
                evidence = replace(evidence, labels=trials.data.labels[fold.scored]).take(rows)
                yield evidence, part.gate.suited_to(fold.seen[competing]).margin_of(evidence)
        start += len(fold.scored)


def _h_by_words(choice: Choice, phrases: float) -> float | None:
    """On the same rows, with no photo to learn from, and with this share for the rows in words."""
    trials, everything = choice.trials, np.ones(len(choice.trials.data.seen), bool)
    texts = mixed(trials.data.classes.words, phrases)

    def of_fold(index: int) -> Evidence:
        fitted = trials.folds[index]
        images = fitted.features.only(["aligned"]).take(fitted.fold.scored)
        return trials.scored(
            index, everything, lambda at: images.batch(at)["aligned"].astype("float32"), texts
        )

    evidence = Evidence.join(map(of_fold, range(len(trials.folds))))
    evidence = evidence.take(np.any([part.rows for part in choice.parts], axis=0))
    return metrics.accuracies(evidence, evidence.lead)["h"]

"""Choosing settings and the gate on fitted validation folds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from zslkeras.config.settings import Settings
from zslkeras.evaluation import metrics
from zslkeras.evaluation.evidence import Evidence
from zslkeras.gating import usual
from zslkeras.gating.calibration import calibrate, choose_gate, with_unknown
from zslkeras.gating.gate import Gate, crowding_of
from zslkeras.models.scorer import Chosen
from zslkeras.training.trials import Trials
from zslkeras.training.words import Trust

# A value displaces the default if it gains this many points, over the root of the number of held-out classes.
_CONVINCING_GAIN = 1.5
# Where a table has only seen classes, those that may be added later count for this much beside them.
_LATER_CLASSES = 0.25
# Over the root of the held-out seen images: about the luck of which few of them a value changes.
_CONVINCING_SEEN_GAIN = 25
# Without words the sides can be so hard to tell apart that the whole shift would leave unseen classes nothing.
_MOST_EVEN_STEP = 0.06


@dataclass(frozen=True, eq=False)
class Part:
    """Some validation rows, and what was chosen without them."""

    rows: np.ndarray
    """A mask over the rows of all folds."""
    chosen: Chosen
    gate: Gate


@dataclass(frozen=True, eq=False)
class Choice:
    chosen: Chosen
    """The values of the scorer's `choices`."""
    gate: Gate
    trials: Trials
    parts: list[Part]
    words_speak: bool

    @property
    def validation(self) -> metrics.Figures:
        """Among the folds' own classes, each part scored with what was chosen without it. Searches compare these."""
        scored = [self.trials.evidence(part.chosen).take(part.rows) for part in self.parts]
        margins = [part.gate.margin_of(own) for part, own in zip(self.parts, scored, strict=True)]
        return metrics.accuracies(Evidence.join(scored), np.concatenate(margins))

    def seen_answers(self) -> tuple[np.ndarray, np.ndarray]:
        """For each held-out row of a seen class: its class and the best seen one, in the whole table."""
        evidence, folds = self.trials.evidence(self.chosen), [fitted.fold for fitted in self.trials.folds]
        best = np.split(evidence.best[:, 0], np.cumsum([len(fold.scored) for fold in folds])[:-1])
        answers = np.concatenate([np.flatnonzero(f.active)[own] for f, own in zip(folds, best, strict=True)])
        scored = np.concatenate([fold.scored for fold in folds])
        rows, first = np.unique(scored[evidence.from_seen], return_index=True)
        return self.trials.data.labels[rows], answers[evidence.from_seen][first]


def choose(trials: Trials, settings: Settings, trust: Trust | None) -> Choice:
    """`trust` is that in the words, if the fit reads any."""
    first = trials.folds[0].network
    candidates = {
        key: values if (fixed := settings.value(key)) == "auto" else (fixed,)
        for key, values in first.scorer.choices().items()
    }
    by_default = trials.evidence({key: values[0] for key, values in candidates.items()})
    numbers, words_speak = _part_numbers(trials, by_default), bool(trust and not trust.words_say_nothing)
    prior = settings.unseen_share, math.inf if words_speak else _MOST_EVEN_STEP

    def usual_for(chosen: Chosen) -> usual.Usual | None:
        classes = int(trials.data.seen.sum())
        if trust:
            return usual.with_words(classes, chosen["fusion.names"], words_speak)
        is_known_kind = settings.method in ("prototypes", "ensemble") and first.scorer.cosine
        has_usual = settings.validation.cautious and is_known_kind and by_default.two_sided
        return usual.without_words(classes) if has_usual else None

    parts = []
    for rows in (numbers == number for number in np.unique(numbers)):
        chosen = _best(trials, candidates, ~rows)
        gate = choose_gate(trials.evidence(chosen).take(~rows), settings.gate, usual_for(chosen))
        parts.append(Part(rows, chosen, replace(gate, crowding=crowding_of(first.seen)).expecting(*prior)))

    chosen = _best(trials, candidates, numbers >= 0)
    evidence, near = trials.evidence(chosen), usual_for(chosen)
    gate = calibrate(evidence, settings.gate, first.seen, near).expecting(*prior)
    return Choice(chosen, with_unknown(gate, evidence, near), trials, parts, words_speak)


def _part_numbers(trials: Trials, evidence: Evidence) -> np.ndarray:
    """For each row, the part it is scored with: its fold or, if there is just one, its half of the classes."""
    folds = trials.folds
    if len(folds) > 1:
        return np.repeat(np.arange(len(folds)), [len(fitted.fold.scored) for fitted in folds])
    numbers = np.zeros(len(evidence), int)
    for side in (evidence.from_seen, ~evidence.from_seen):
        numbers[side] = np.unique(evidence.labels[side], return_inverse=True)[1] % 2
    return numbers


def _best(trials: Trials, candidates: dict[str, tuple[float, ...]], rows: np.ndarray) -> Chosen:
    """Vary each setting with the others at their defaults, and keep what does clearly better on `rows`."""
    defaults = {key: values[0] for key, values in candidates.items()}
    usually = trials.evidence(defaults).take(rows)
    handicap = _CONVINCING_GAIN / math.sqrt(usually.unseen_classes)
    if only_seen := trials.data.seen.all() and usually.two_sided:
        handicap = _LATER_CLASSES * handicap + _CONVINCING_SEEN_GAIN / math.sqrt(usually.from_seen.sum())

    def merit(key: str, value: float) -> float:
        evidence = trials.evidence({**defaults, key: value}).take(rows)
        area = metrics.ausuc(evidence, evidence.lead)
        figure = 100 * evidence.weights @ evidence.right if area is None else area
        if only_seen:
            figure = _LATER_CLASSES * figure + 100 * evidence.weights @ (evidence.right & evidence.from_seen)
        return figure - handicap * (value != defaults[key])

    return {
        key: values[np.argmax([merit(key, value) for value in values])] for key, values in candidates.items()
    }

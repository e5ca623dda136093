"""The few things that would help a model most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from zslkeras.classifier import Classifier
from zslkeras.data.names import counted
from zslkeras.data.task import GONE, Task
from zslkeras.evaluation.evidence import Outcome
from zslkeras.evaluation.report import Report
from zslkeras.reporting.idle_columns import idle_columns
from zslkeras.reporting.mistakes import Mistakes, row_name
from zslkeras.reporting.similar_classes import closest_pairs

_MOST_NAMED, _MOST_PAIRS, _MOST_FILES = 3, 2, 6
_GOOD_ACCURACY, _ENOUGH_PHOTOS = 90, 10
_FEWEST_SWAPPED, _LEAST_SWAPPED_SHARE = 2, 0.1


@dataclass(frozen=True)
class Suspect:
    row: int
    name: str
    path: str | None
    filed_as: str
    looks_like: str


@dataclass(frozen=True)
class Step:
    kind: str
    title: str
    reason: str
    classes: Sequence[str] = ()
    files: Sequence[Suspect] = ()


def next_steps(classifier: Classifier, task: Task, outcome: Outcome | None, report: Report) -> list[Step]:
    """With no `outcome`, no test row is read."""
    mistakes, findings = Mistakes(task, outcome) if outcome else None, report.get("findings", {})
    return [
        *_add_photos(task, mistakes),
        *_tell_apart(classifier, mistakes, findings.get("confused", [])),
        *_check_files(task, findings.get("strays", []), mistakes.strays() if mistakes else []),
        *_drop_columns(classifier),
    ]


def _quoted(names: Sequence[str]) -> str:
    texts = [f"“{name}”" for name in names[:_MOST_NAMED]]
    texts += [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    return " and ".join(filter(None, (", ".join(texts[:-1]), texts[-1])))


def _add_photos(task: Task, mistakes: Mistakes | None) -> Iterator[Step]:
    """For the classes that go wrong most for the few photos they have or, failing that, for those with fewest."""
    names, photos = task.classes.names, np.bincount(task.labels[task.train], minlength=len(task.classes))
    results = mistakes.by_class() if mistakes else []

    def had(label: int) -> str:
        return counted(int(photos[label]), "photo") if photos[label] else "no photo"

    if weak := [each for each in results if each.accuracy < _GOOD_ACCURACY]:
        # A class with one test photo may have lost it by luck.
        weak.sort(
            key=lambda r: (r.accuracy - 100) * r.images / (r.images + 2) / (_ENOUGH_PHOTOS + photos[r.label])
        )
        chosen = [names[each.label] for each in weak[:_MOST_NAMED]]
        reason = " ".join(
            f"“{names[each.label]}” learnt from {had(each.label)}, and is right on "
            f"{round(each.accuracy * each.images / 100):,} of {counted(each.images, 'test photo')}."
            for each in weak[:_MOST_NAMED]
        )
    else:
        untested = np.setdiff1d(np.flatnonzero(photos < _ENOUGH_PHOTOS), [each.label for each in results])
        if not len(untested):
            return
        chosen = [
            names[label] for label in untested[np.argsort(photos[untested], kind="stable")][:_MOST_NAMED]
        ]
        reason = (
            f"{counted(len(untested), 'class')} {'has' if len(untested) == 1 else 'have'} too few to be tested. "
            f"About {_ENOUGH_PHOTOS} photos of each teach the model much, and show how good it is."
        )
    yield Step("add_photos", f"Add photos of {_quoted(chosen)}", reason, chosen)


def _tell_apart(
    classifier: Classifier, mistakes: Mistakes | None, confused: Sequence[Report]
) -> Iterator[Step]:
    """By test photos or, with none, by those held out for validation. Then by descriptions that are too alike."""
    table, seen, reasons = classifier.classes, classifier.seen, dict[tuple[str, ...], str]()
    swaps: Counter[tuple[str, ...]] = Counter()
    sizes: dict[tuple[str, ...], int] = {}
    if mistakes:
        for first, second in mistakes.pairs():
            pair = tuple(sorted((table.names[first], table.names[second])))
            swaps[pair], sizes[pair] = mistakes.between(first, second)
    for each in () if mistakes else confused:
        swaps[pair := tuple(each["classes"])], sizes[pair] = each["swapped"], each["photos"]
    for pair, swapped in swaps.most_common():
        if swapped >= max(_FEWEST_SWAPPED, _LEAST_SWAPPED_SHARE * sizes[pair]):
            kind = "test" if mistakes else "held-out"
            reasons[pair] = f"{swapped:,} of their {sizes[pair]:,} {kind} photos were taken for the other."
    for alike in closest_pairs(table, np.flatnonzero(~seen), _MOST_PAIRS)[0] if not seen.all() else ():
        if alike.too_alike:
            pair = tuple(sorted((table.names[alike.first], table.names[alike.second])))
            reasons.setdefault(pair, "They are described almost alike.")
    words = (
        "add a column for a difference that shows" if table.vectors.size else "give them more telling names"
    )
    for pair, reason in list(reasons.items())[:_MOST_PAIRS]:
        remedy = f"Add photos of both, {words}, or make them one class."
        yield Step("tell_apart", f"Tell {_quoted(pair)} apart", f"{reason} {remedy}", pair)


def _check_files(task: Task, trained: Sequence[Report], tested: Sequence[Report]) -> Iterator[Step]:
    files = []
    for each in filter(None, chain.from_iterable(zip_longest(trained, tested))):
        if (image := task.images[each["row"]] if task.images else None) != GONE:
            path = str(image.absolute()) if isinstance(image, Path) else None
            files.append(Suspect(each["row"], row_name(task, each["row"]), path, each["class"], each["like"]))
    if files := files[:_MOST_FILES]:
        classes = list(dict.fromkeys(each.filed_as for each in files))
        reason = "It is" if len(files) == 1 else "Each is"
        reason += " more like another class than its own. If it is filed wrongly, move it."
        yield Step(
            "check_files",
            f"Check {counted(len(files), 'file')} in {_quoted(classes)}",
            reason,
            classes,
            files,
        )


def _drop_columns(classifier: Classifier) -> Iterator[Step]:
    if detector := classifier.network.detector:
        idle = idle_columns(classifier.classes, classifier.seen, detector.whitening.means.numpy())
        if idle := idle[:_MOST_NAMED]:
            reason = (
                "Classes that agree there look no more alike than any others, so it seems to teach nothing. "
                "Columns help when they describe what shows in a photo."
            )
            yield Step("drop_column", f"Drop the column{'s' * (len(idle) > 1)} {_quoted(idle)}", reason)

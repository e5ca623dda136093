"""What a model says of each photo of the pile, with those most worth a look first."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from zslkeras.data.fingerprints import MARK_BYTES
from zslkeras.data.images import content_digest
from zslkeras.evaluation.prediction import ranked
from zslkeras.explorer.pile import Photo, printable
from zslkeras.explorer.work import NONE, Facts, Record
from zslkeras.extraction.feature_rows import Batch
from zslkeras.lifecycle.review import most_telling
from zslkeras.predictor import Predictor
from zslkeras.support.errors import InputError
from zslkeras.support.sampling import evenly_spaced

_TOP = 3
_MOST_COMPARED, _MOST_ASKED = 1500, 120
_FIRST_RANKING, _PHOTOS_A_PASS = 32, 512


class Answer(NamedTuple):
    mark: str
    classes: tuple[str, ...]
    """Ids, the likeliest first."""
    probabilities: tuple[float, ...]
    unknown: bool

    def among(self, classes: Collection[str]) -> tuple[str, float | None]:
        """The likeliest class that has not been removed since, and its probability."""
        if not self.unknown:
            for label, probability in zip(self.classes, self.probabilities, strict=True):
                if label in classes:
                    return label, probability
        return NONE, None


class Answers(Record):
    updates: int = 0
    """Which model gave them."""
    of: dict[str, Answer] = {}
    """By the photo's id."""
    unreadable: dict[str, str] = {}


def read(predictor: Predictor, facts: Facts, photos: Sequence[Photo], known: Answers) -> Iterator[Answers]:
    """Yield `known` with ever more of the photos. `facts` are those that the model was made with."""
    id_of = {entry.name: key for key, entry in facts.classes.items()}
    labels, unreadable = [id_of[name] for name in predictor.names], dict[str, str]()
    sampled = {photos[index].id for index in evenly_spaced(np.arange(len(photos)), _MOST_COMPARED)}
    sample: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    answers, next_ranking = dict(known.of), max(2 * len(known.of), _FIRST_RANKING)
    for batch, outputs in outputs_for(predictor, photos, unreadable):
        predictions = ranked(outputs, labels, np.arange(len(labels)), _TOP)
        for row, ((key, mark), each) in enumerate(zip(batch, predictions, strict=True)):
            rounded = tuple(round(value, 4) for value in each.probabilities)
            answers[key] = Answer(mark, tuple(each.classes), rounded, bool(each.unknown))
            if key in sampled and not each.unknown and mark not in facts.labels:
                sample[key] = outputs["pooled"][row].copy(), outputs["probabilities"][row].copy()
        # A long read is ranked anew only now and then, so that photos do not move under the user's hand.
        if len(answers) >= next_ranking:
            answers, next_ranking = _by_worth(answers, {}), 2 * len(answers)
        yield known.but(of=dict(answers))
    present = {photo.id: answers[photo.id] for photo in photos if photo.id in answers}
    yield known.but(of=_by_worth(present, sample), unreadable=unreadable)


def outputs_for(
    predictor: Predictor, photos: Sequence[Photo], unreadable: dict[str, str]
) -> Iterator[tuple[list[tuple[str, str]], Batch]]:
    """Through the cache: the ids and marks of a few photos at a time, and the model's outputs for them."""
    for part in batched(photos, _PHOTOS_A_PASS, strict=False):
        found, digests, problems = [], [], dict[int, str]()
        for photo in part:
            try:
                digests.append(content_digest(photo.path))
                found.append(photo)
            except InputError as error:
                unreadable[photo.id] = _named(str(error), photo)
        for indices, features in predictor.features([photo.path for photo in found], digests, problems):
            yield [(found[i].id, digests[i][:MARK_BYTES].hex()) for i in indices], predictor.head(features)
        unreadable |= {found[index].id: _named(problem, found[index]) for index, problem in problems.items()}


def _named(problem: str, photo: Photo) -> str:
    return printable(problem.replace(str(photo.path), str(photo.path.relative_to(photo.root))))


def _by_worth(
    answers: Mapping[str, Answer], sample: Mapping[str, tuple[np.ndarray, np.ndarray]]
) -> dict[str, Answer]:
    """The most telling of the `sample`, then the closest calls."""

    def doubt(key: str) -> tuple[bool, float]:
        first, second, *_ = answers[key].probabilities
        return answers[key].unknown, first - second

    keys, picks = list(sample), []
    if len(sample) > 1:
        pooled, probabilities = map(np.array, zip(*sample.values(), strict=True))
        picks = most_telling(pooled, probabilities, min(_MOST_ASKED, len(sample) // 4))
    return {key: answers[key] for key in [*(keys[pick] for pick in picks), *sorted(answers, key=doubt)]}

"""The classes' words: putting them to the text side, and measuring how much they say."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from zslkeras.config.backbones import find_backbone, find_backbones
from zslkeras.config.settings import Settings
from zslkeras.data.prompts import spoken
from zslkeras.data.task import ClassTable
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.extraction.texts import text_vectors
from zslkeras.gating.usual import transfer_from
from zslkeras.models.word_layers import mixed
from zslkeras.storage.manifest import Prompts
from zslkeras.support.progress import Progress
from zslkeras.support.sampling import evenly_spaced

# These were chosen on validation classes of five subjects: see docs/words.md.
_NAME_WEIGHT, _MOST_NAME_WEIGHT = 18.0, 40.0
_PHRASE_WORTH, _NAME_BESIDE_ROW = 0.6, 0.5
_PHOTOS_FOR_HALF_TRUST = 1.5
_USUAL_ACCURACY, _ITS_WORTH_IN_PHOTOS = 0.7, 4
_SILENT_ODDS = 0.25
_SAMPLE_ROWS = 2000


def prompts_for(settings: Settings) -> Prompts:
    backbone, about = find_backbones(settings.backbone)[0], " ".join(settings.about.split()).rstrip(".")
    names = [
        ("", ""),
        ("a photo of a ", "."),
        *([("a photo of a ", f", a kind of {about}.")] if about else []),
    ]
    return Prompts(
        backbone=backbone.name,
        revision=backbone.revision,
        names=tuple(names),
        phrase=f"{about}: " if about else "",
    )


def with_words(table: ClassTable, prompts: Prompts, progress: Progress) -> ClassTable:
    """A class whose row has no words takes its name's vector for that too."""
    phrased = [index for index, phrase in enumerate(table.phrases) if phrase]
    texts = [before + spoken(name) + after for name in table.names for before, after in prompts.names]
    texts += [prompts.phrase + table.phrases[index] for index in phrased]
    backbone = replace(find_backbone(prompts.backbone), revision=prompts.revision)
    of_names, of_phrases = np.split(text_vectors(backbone, texts, progress), [len(texts) - len(phrased)])
    names = of_names.reshape(len(table), len(prompts.names), -1).sum(axis=1)
    words = np.stack([names / np.linalg.norm(names, axis=1, keepdims=True)] * 2, axis=1)
    words[phrased, 1] = of_phrases
    return replace(table, words=words)


def with_known_words(
    table: ClassTable, known: ClassTable, prompts: Prompts, progress: Progress
) -> ClassTable:
    """As `with_words`. The text side is needed only for the classes that read otherwise than in `known`."""

    def texts(classes: ClassTable) -> list[tuple[str, str]]:
        return list(zip(map(spoken, classes.names), classes.phrases or [""] * len(classes), strict=True))

    assert known.words is not None
    index_of = {text: index for index, text in enumerate(texts(known))}
    places = np.array([index_of.get(text, -1) for text in texts(table)])
    words = known.words[places]
    if len(new := np.flatnonzero(places < 0)):
        words[new] = with_words(table.take(new), prompts, progress).words
    return replace(table, words=words)


@dataclass(frozen=True)
class Trust:
    """Where a fusion's weights start. Validation classes may then move them."""

    names: float = 10.0
    phrases: float = 0.0
    transfer: float = 1.0
    name_odds: float = 1.0
    """That the name alone picks a photo's class, beyond chance."""
    odds: float = 1.0
    """The same for the name and the row in words together."""

    @property
    def words_say_nothing(self) -> bool:
        return self.odds < _SILENT_ODDS

    @property
    def names_say_nothing(self) -> bool:
        return self.name_odds < _SILENT_ODDS

    @property
    def name_in_class_vector(self) -> float:
        """Its weight beside the row's, in what a method learns from."""
        return 0.0 if self.names_say_nothing else _NAME_BESIDE_ROW * min(self.name_odds**0.5, 1.0)

    @classmethod
    def measured(cls, seen: ClassTable, features: FeatureRows, labels: np.ndarray) -> Self:
        """From how well words name the training photos. Nothing is fitted, so every seen class can tell."""
        assert seen.words is not None
        rows = evenly_spaced(np.arange(len(labels)), _SAMPLE_ROWS)
        images = features.only(["aligned"]).batch(rows)["aligned"].astype("float32")

        def odds(phrases: float) -> float:
            scores = images @ mixed(seen.words, phrases).T
            beyond_chance = (np.mean(scores.argmax(axis=1) == labels[rows]) * len(seen) - 1) / (len(seen) - 1)
            hits = max(beyond_chance, 0) * len(rows) + _USUAL_ACCURACY * _ITS_WORTH_IN_PHOTOS
            return float(hits / (len(rows) + _ITS_WORTH_IN_PHOTOS - hits))

        name_odds, phrase_odds = odds(0), _PHRASE_WORTH * odds(1) * any(seen.phrases)
        phrases = phrase_odds / (name_odds + phrase_odds)
        together = odds(phrases)
        # The more classes there are, the more the photos of the others teach.
        names = _NAME_WEIGHT * (together / len(seen)) ** 0.5
        names *= 1 + _PHOTOS_FOR_HALF_TRUST * len(seen) / len(labels)
        return cls(min(names, _MOST_NAME_WEIGHT), phrases, transfer_from(len(seen)), name_odds, together)

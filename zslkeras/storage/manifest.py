"""What a stored model says of itself. Reading this needs no TensorFlow."""

import json
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from zslkeras.data.task import ClassTable

FORMAT_VERSION = 2
REGISTERED_NAME = "zslkeras>ZeroShotNetwork"
"""Of the Keras object in the archive. It is the same in every format, so any release can tell a newer file."""
FOREIGN = "foreign"
"""The kind of a part that is not ours: a keras-hub backbone or a user's scorer. Keras stores those its own way."""


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Part(_Record):
    """A layer, as its kind and its constructor's arguments. `storage/parts.py` lists the kinds."""

    kind: str
    settings: dict[str, Any] = {}
    arrays: dict[str, list[int]] = {}
    """The shapes of the arguments whose values lie with the weights."""
    parts: dict[str, Part | list[Part] | dict[str, Part]] = {}


class Classes(_Record):
    """The class table. Its vectors and word vectors lie with the weights."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    encoding: dict[str, Any]
    phrases: tuple[str, ...] = ()
    rows: tuple[dict[str, str], ...] | None = None

    def table(self, vectors: np.ndarray | None = None, words: np.ndarray | None = None) -> ClassTable:
        vectors = np.zeros((len(self.names), 0), "float32") if vectors is None else vectors
        return ClassTable(self.names, vectors, self.columns, self.encoding, self.phrases, words, self.rows)


class Prompts(_Record):
    """How classes were put to a text side. A class that is added later is put in the same way."""

    backbone: str
    revision: str | None
    names: tuple[tuple[str, str], ...]
    """What goes before and after a name. The vectors of these are averaged."""
    phrase: str
    """What goes before a row in words."""


class Provenance(_Record):
    """How a model was made."""

    report: dict[str, Any]
    """All of report.json that was known before the test."""
    settings: dict[str, Any]
    precision: str
    """Of the features that it learnt from."""
    trained_from_block: int | None
    """The backbone's first trained block, if any was."""
    trained_on: str
    """The packed fingerprints of the images that it learnt from."""
    trained_on_looks: str = ""
    """Their packed looks, by which resized copies are known too. Format 1 has none."""
    prompts: Prompts | None = None
    """None if it reads no words."""
    photos: dict[str, tuple[int, int, int]] | None = None
    """For each class with any: its training photos, its test photos, and how many of those were named rightly."""
    history: tuple[str, ...] = ()
    """What each update changed."""
    former_names: dict[str, str | None] = {}
    """The class that each was renamed to, or None if it was removed."""


class Manifest(_Record):
    classes: Classes
    network: Part
    provenance: Provenance
    memory: tuple[str, ...] = ()
    """The names of the arrays of its `Memory`, which lie with the weights."""

    def to_config(self, foreign: list[dict[str, Any]]) -> dict[str, Any]:
        """The manifest goes as text, so that Keras never takes users' words for objects of its own."""
        return {"format_version": FORMAT_VERSION, "manifest": json.dumps(self.model_dump()), FOREIGN: foreign}

"""A converted model, and its place in the cache."""

import hashlib
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from zslkeras.data.framing import Framing
from zslkeras.extraction.cache import FeatureStore
from zslkeras.extraction.litert import Graph, litert_runtime, read_cached, write_cached
from zslkeras.extraction.streams import Reader, side_by_side
from zslkeras.predictor import Predictor
from zslkeras.storage.model_file import ModelFile


class Description(BaseModel):
    """What a program needs beside the graphs."""

    classes: tuple[str, ...]
    seen: tuple[bool, ...]
    precision: str
    inputs: dict[str, Framing]
    """Empty for a model of ready features."""


class CachedBackbone(BaseModel):
    conversion: str
    """The name of its graph."""
    recipe: dict[str, Any]
    """With `layout`, the store of its features."""
    layout: dict[str, tuple[tuple[int, ...], str]]


class Index(BaseModel):
    description: Description
    backbones: dict[str, CachedBackbone]


@dataclass(frozen=True, eq=False)
class Converted:
    index: Index
    backbones: dict[str, bytes]
    """By their prefixes."""
    head: bytes

    @classmethod
    def from_cache(cls, file: ModelFile, precision: str) -> Self | None:
        text, head = (read_cached(cache_name(file, precision, part)) for part in ("index", "head"))
        if not (text and head):
            return None
        index, backbones = Index.model_validate_json(text), {}
        for prefix, backbone in index.backbones.items():
            if (graph := read_cached(backbone.conversion)) is None:
                return None
            backbones[prefix] = graph
        return cls(index, backbones, head)

    def to_cache(self, file: ModelFile) -> None:
        """The backbones are there already, and shared with every model that has the same."""
        precision = self.index.description.precision
        write_cached(cache_name(file, precision, "head"), self.head)
        write_cached(cache_name(file, precision, "index"), self.index.model_dump_json().encode())

    def predictor(self) -> Predictor:
        described = self.index.description
        builds = {prefix: partial(litert_runtime, graph) for prefix, graph in self.backbones.items()}
        reader = Reader(described.inputs, partial(side_by_side, builds))
        stores = {
            prefix: FeatureStore(own.recipe, own.layout) for prefix, own in self.index.backbones.items()
        }
        return Predictor(described.classes, np.array(described.seen), reader, Graph(self.head), stores)


def cache_name(file: ModelFile, precision: str, part: str) -> str:
    releases = [version(package) for package in ("zslkeras", "ai-edge-litert", "tensorflow")]
    return f"{hashlib.sha256(repr([file.digest, precision, releases]).encode()).hexdigest()[:20]}.{part}"

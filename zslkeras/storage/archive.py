"""Writing and reading model.keras: a Keras archive whose config is a manifest."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from zslkeras.data.memory import Memory
from zslkeras.data.task import ClassTable
from zslkeras.network import Network
from zslkeras.storage import format_1, parts
from zslkeras.storage.manifest import FOREIGN, REGISTERED_NAME, Classes, Manifest, Provenance
from zslkeras.storage.model_file import ModelFile
from zslkeras.support.errors import InputError
from zslkeras.support.files import written_whole
from zslkeras.support.layers import to_config


@dataclass(eq=False)
class _Contents:
    """Keras does not look inside this, so it stores none of our layers under their attributes' names."""

    network: Network
    table: ClassTable
    memory: Memory | None = None


@keras.saving.register_keras_serializable(*REGISTERED_NAME.split(">"))
class _Archive(keras.Model):
    reads_memory = True

    def __init__(self, manifest: Manifest, contents: _Contents, foreign: Sequence[keras.Layer]) -> None:
        super().__init__(name="zslkeras")
        self.manifest = manifest
        self.contents = contents
        for index, layer in enumerate(foreign):
            setattr(self, f"{FOREIGN}_{index}", layer)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return self.manifest.to_config(to_config(self.layers))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        manifest = Manifest.model_validate(json.loads(config["manifest"]))
        foreign = keras.saving.deserialize_keras_object(config[FOREIGN])
        return cls(
            manifest, _Contents(parts.build(manifest.network, foreign), manifest.classes.table()), foreign
        )

    def save_own_variables(self, store: Any) -> None:
        store["class_vectors"] = np.asarray(self.contents.table.vectors, "float32")
        if self.contents.table.words is not None:
            store["class_words"] = self.contents.table.words
        if self.contents.memory is not None:
            for name, values in self.contents.memory.to_arrays().items():
                store[f"memory.{name}"] = values
        for name, weight in parts.named_weights(self.contents.network).items():
            store[name] = weight.numpy()

    def load_own_variables(self, store: Any) -> None:
        words = np.array(store["class_words"]) if self.manifest.provenance.prompts else None
        self.contents.table = self.manifest.classes.table(np.array(store["class_vectors"]), words)
        if self.reads_memory and (names := self.manifest.memory):
            self.contents.memory = Memory.from_arrays(
                {name: np.array(store[f"memory.{name}"]) for name in names}
            )
        for name, weight in parts.named_weights(self.contents.network).items():
            weight.assign(np.array(store[name]))


class _ArchiveWithoutMemory(_Archive):
    reads_memory = False


def write_model(
    path: Path, network: Network, table: ClassTable, provenance: Provenance, memory: Memory | None
) -> None:
    foreign: list[keras.Layer] = []
    classes = Classes(
        names=table.names,
        columns=table.columns,
        encoding=table.encoding,
        phrases=table.phrases,
        rows=table.rows,
    )
    manifest = Manifest(
        classes=classes,
        network=parts.describe(network, foreign),
        provenance=provenance,
        memory=() if memory is None else tuple(memory.to_arrays()),
    )
    with written_whole(path) as partial:
        _Archive(manifest, _Contents(network, table, memory), foreign).save(partial)


def read_model(
    file: ModelFile, with_memory: bool = True
) -> tuple[Network, ClassTable, Provenance, Memory | None]:
    classes = {REGISTERED_NAME: _Archive if with_memory else _ArchiveWithoutMemory}
    with (
        format_1.migrated(file.path)
        if file.format_version == 1
        else contextlib.nullcontext(file.path) as path
    ):
        try:
            contents = keras.saving.load_model(path, classes, compile=False).contents
        except TypeError as error:
            raise InputError(
                f"{file.path} uses a class that is not registered. Import the module that defines its method first."
            ) from error
        except ValueError as error:
            raise InputError(f"{file.path} has weights that do not fit its layers. Copy it again.") from error
    return contents.network, contents.table, file.manifest.provenance, contents.memory

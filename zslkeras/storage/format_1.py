"""The migration from format 1, which nothing else knows.

Format 1 was Keras's own account of that release's layers: classes by their registered names, and weights by
attribute and by number. This rewrites the data alone, so it does not depend on today's classes.
"""

import contextlib
import io
import json
import re
import string
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py

from zslkeras.storage.manifest import FOREIGN, Classes, Manifest, Part

# What files from before these arguments were added meant.
_ABSENT: dict[str, dict[str, Any]] = {
    "setnet": {"power": 1.0},
    "prototypes": {"power": 1.0},
    "image_encoder": {"close_up": False},
}
# A layer's own weights in their order, by its kind or its attribute. Any other has a kernel and a bias.
_WEIGHTS = {
    "patch_embedding": "positions",
    "token_readout": "scale offset",
    "norm": "gamma beta moving_mean moving_variance",
    "ensemble": "class_vectors",
    "setnet": "class_vectors usual_nearness centres gains",
    "prototypes": "class_vectors usual_nearness counts coefficients left_out",
    "tdcss": "class_vectors unseen_vectors class_basis class_embeddings",
    "tdcss, uncut": "class_vectors unseen_vectors class_embeddings",
    "normaliser": "centre gain",
    "discriminants": "centre matrix",
    "detector": "landmarks centre spread",
    "whitening": "centre matrix means",
    "id3m": "kernel bias centre gain",
}
# Keras filed a model's attributes that sort after "layers" under that name, by their classes.
_UNDER_LAYERS = {
    "class_normaliser": "normaliser",
    "whitening": "whitening",
    "dense": "squeeze",
    "dense_2": "project",
    "perceptron_4": "reconstructor",
}


class Migration:
    """From a format 1 config: the `manifest`, the configs of the `foreign` parts, and where the weights lie."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.foreign: list[dict[str, Any]] = []
        self._places: list[tuple[Part, str, str]] = []
        described, heads = json.loads(config["description"]), config["heads"]["config"]
        parts = {"encoder": self._part(config["encoder"], "encoder", "encoder")}
        for key in ("scorer", "novel_scorer", "detector"):
            if heads[key]:
                parts[key] = self._part(heads[key], f"heads/{key}", key)
        parts["detector"].settings["threshold"] = heads["threshold"]
        parts["detector"].arrays.update(centre=[2], spread=[2])
        gate = described["calibration"]
        parts["gate"] = Part(kind="gate", settings={"kind": gate.pop("gate"), **gate})
        network = Part(
            kind="network",
            settings={"scale": heads["scale"], "seen": described["seen"]},
            arrays={"class_embeddings": config["class_embeddings"]["weight_shape"]},
            parts=parts,
        )
        if not heads["novel_scorer"]:
            network.settings["novel_scorer"] = None
        classes = Classes(**{key: described[key] for key in ("names", "columns", "encoding")})
        self.manifest = Manifest(classes=classes, network=network, provenance=described["provenance"])

    def _part(self, stored: dict[str, Any], old: str, new: str) -> Part:
        """`old` is the group that holds its weights, and `new` their prefix in today's format."""
        package, _, name = (stored["registered_name"] or "").partition(">")
        if package != "zslkeras":
            part = Part(kind=FOREIGN, settings={"index": len(self.foreign)})
            self.foreign.append(stored)
        else:
            kind = _snake_case(name).replace("_net", "net")
            part = Part(kind=kind, settings=_ABSENT.get(kind, {}))
            for key, value in stored["config"].items():
                if key not in ("name", "trainable", "dtype"):
                    self._argument(part, key, value, old, new)
        self._places.append((part, old, new))
        return part

    def _argument(self, part: Part, key: str, value: Any, old: str, new: str) -> None:
        if key == "blocks":
            groups = _listed(block["class_name"] for block in value)
            part.parts[key] = [
                self._part(block, f"{old}/blocks/{group}", f"{new}.blocks.{i}")
                for i, (block, group) in enumerate(zip(value, groups, strict=True))
            ]
        elif key == "branches":
            groups, names = (
                _listed("ImageEncoder" for _ in value),
                [branch["config"]["name"] for branch in value],
            )
            part.parts[key] = {
                name: self._part(branch, f"{old}/branches/{group}", f"{new}.branches.{name}")
                for branch, group, name in zip(value, groups, names, strict=True)
            }
        elif key in ("readout", "trained"):
            part.parts[key] = inner = self._part(value, f"{old}/layers/*", f"{new}.{key}")
            if key == "readout":
                part.settings["depth"] = inner.settings.pop("depth", 0)
        elif not isinstance(value, dict):
            part.settings[key] = value
        elif "weight_shape" in value:
            part.arrays[key] = value["weight_shape"]
        else:
            part.parts[key] = self._part(value, f"{old}/{key}", f"{new}.{key}")

    def move_weights(self, source: h5py.File, target: h5py.File) -> None:
        """Empties `source`, the innermost parts first, so that what is left in a part's group is its own."""
        weights = target.create_group("vars")
        weights["class_vectors"], weights["class_embeddings"] = source["vars/0"][()], source["vars/1"][()]
        for part, old, new in self._places:
            if old.endswith("*") and old[:-1] in source:
                old = old[:-1] + next(iter(source[old[:-1]]))
            if old not in source:
                continue
            if part.kind == FOREIGN:
                source.copy(old, target, f"{FOREIGN}_{part.settings['index']}")
            else:
                paths: list[str] = []
                source[old].visit(paths.append)
                for path in paths:
                    if isinstance(values := source[old][path], h5py.Dataset):
                        weights[f"{new}.{_weight_name(part, path)}"] = values[()]
            del source[old]


def _snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _listed(classes: Iterable[str]) -> Iterator[str]:
    """The groups of a list's items: each one's class in snake case, numbered from its second use."""
    uses: Counter[str] = Counter()
    for name in classes:
        yield _snake_case(name) + (f"_{uses[name]}" if uses[name] else "")
        uses[name] += 1


def _weight_name(part: Part, path: str) -> str:
    """From a path in the part's group, such as "layers/dense_2/vars/0", to a name such as "project.kernel"."""
    *layers, _, number = path.split("/")
    if part.kind == "resnet_stem":
        layers = []
    elif layers[:1] == ["layers"]:
        is_only_dense = layers[1] == "dense" and not part.settings["maps"]
        layers = ["project" if is_only_dense else _UNDER_LAYERS[layers[1]], *layers[2:]]
    if layers[-2:-1] in (["chain"], ["stack"]):
        layers[-1] = layers[-1].strip(string.ascii_lowercase + "_") or "0"
    owner = layers[-1] if layers else "tdcss, uncut" if part.settings.get("components") == 0 else part.kind
    return ".".join([*layers, _WEIGHTS.get(owner, "kernel bias").split()[int(number)]])


@contextlib.contextmanager
def migrated(file: Path) -> Iterator[Path]:
    """Yield a temporary copy of `file` in today's format."""
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(file) as old:
        stored = json.loads(old.read("config.json"))
        migration, path = Migration(stored["config"]), Path(scratch, "model.keras")
        config = migration.manifest.to_config(migration.foreign)
        weights = io.BytesIO()
        with (
            h5py.File(io.BytesIO(old.read("model.weights.h5")), "r+") as source,
            h5py.File(weights, "w") as target,
        ):
            migration.move_weights(source, target)
        with zipfile.ZipFile(path, "w") as new:
            new.writestr("metadata.json", old.read("metadata.json"))
            new.writestr("config.json", json.dumps(stored | {"config": config}))
            new.writestr("model.weights.h5", weights.getbuffer())
        yield path

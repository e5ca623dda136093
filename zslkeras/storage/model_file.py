"""Finding a stored model and checking it, before TensorFlow is loaded."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from zslkeras.storage import format_1
from zslkeras.storage.manifest import FORMAT_VERSION, REGISTERED_NAME, Manifest
from zslkeras.support.errors import InputError

MODEL_FILE = "model.keras"


@dataclass(frozen=True)
class ModelFile:
    """A file that this release can open."""

    path: Path
    format_version: int
    manifest: Manifest

    @classmethod
    def find(cls, path: str | Path) -> Self:
        """`path` is a model folder, or the file itself."""
        path = Path(path).expanduser()
        file = path / MODEL_FILE if path.is_dir() else path
        if not file.is_file():
            raise InputError(f"There is no model at {file}. Give a folder that `zslkeras fit` has finished.")
        try:
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise zipfile.BadZipFile(f"bad checksum in {damaged}")
                stored = json.loads(archive.read("config.json"))
        except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
            raise InputError(f"{file} is damaged or not a model ({error}). Copy it again.") from error
        if stored.get("registered_name") != REGISTERED_NAME:
            raise InputError(f"{file} is a Keras model, but not one that `zslkeras fit` wrote.")
        config = stored["config"]
        if (version := config["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{file} is in format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade zslkeras."
            )
        if version == 1:
            return cls(file, version, format_1.Migration(config).manifest)
        return cls(file, version, Manifest.model_validate(json.loads(config["manifest"])))

"""Finding a stored model and checking it, before TensorFlow is loaded."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from zslkeras.storage import format_1
from zslkeras.storage.manifest import FORMAT_VERSION, REGISTERED_NAME, Manifest
from zslkeras.support.errors import InputError
from zslkeras.support.files import PathLike

MODEL_FILE = "model.keras"
LITERT_SUFFIX = ".tflite"


@dataclass(frozen=True)
class ModelFile:
    """A file that this release can open."""

    path: Path
    format_version: int
    manifest: Manifest
    digest: str
    """Of its description and its checksums."""
    folder: Path | None
    """The model folder, if that was what was given."""

    @classmethod
    def find(cls, path: PathLike, check: bool = True) -> Self:
        """`path` is a model folder, or the file itself. One that was just written needs no `check` for damage."""
        path = Path(path).expanduser()
        file = path / MODEL_FILE if path.is_dir() else path
        if not file.is_file():
            raise InputError(f"There is no model at {file}. Give a folder that `zslkeras fit` has finished.")
        if file.suffix == LITERT_SUFFIX:
            raise InputError(
                f"Only the commands `predict` and `sort` take an export like {file}. Give its model folder."
            )
        try:
            with zipfile.ZipFile(file) as archive:
                if check and (damaged := archive.testzip()):
                    raise zipfile.BadZipFile(f"bad checksum in {damaged}")
                stored = json.loads(text := archive.read("config.json"))
                checksums = [(member.CRC, member.file_size) for member in archive.infolist()]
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
            manifest = format_1.Migration(config).manifest
        else:
            manifest = Manifest.model_validate(json.loads(config["manifest"]))
        digest = hashlib.sha256(text + repr(checksums).encode()).hexdigest()
        return cls(file, version, manifest, digest, path if path.is_dir() else None)

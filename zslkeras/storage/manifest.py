"""Finding and checking a stored model, without TensorFlow."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

from zslkeras.support.errors import InputError

MODEL_FILE = "model.keras"
FORMAT_VERSION = 1


def find_model(path: str | Path) -> Path:
    """The model file that `path`, a model folder or the file itself, names."""
    path = Path(path).expanduser()
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"There is no model at {file}. Give a folder that `zslkeras fit` has finished.")
    return file


def read_description(file: Path) -> dict[str, Any]:
    """Check that `file` is a model that this release can open, and return what it says of itself."""
    try:
        with zipfile.ZipFile(file) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"bad checksum in {damaged}")
            stored = json.loads(archive.read("config.json"))
    except (OSError, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise InputError(f"{file} is damaged, cut short or not a model ({error}). Copy it again.") from error
    if stored.get("registered_name") != "zslkeras>ZeroShotNetwork":
        raise InputError(f"{file} is a Keras model, but not one that `zslkeras fit` wrote.")
    if (version := stored["config"]["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{file} is in format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade zslkeras."
        )
    return json.loads(stored["config"]["description"])

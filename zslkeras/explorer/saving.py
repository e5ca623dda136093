"""Saving the workbench's model where the user asks."""

import json
import os
import shutil
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from zslkeras.data.names import safe_folder_name
from zslkeras.explorer.form import FieldError
from zslkeras.storage.model_file import MODEL_FILE
from zslkeras.storage.model_folder import MODELS

if TYPE_CHECKING:
    from zslkeras.classifier import Classifier

_BESIDE = ("config.toml", "report.html", "report.json")


def free_folder(title: str, start: Path | None) -> Path:
    """Beside the `start` model's folder, if there is one."""
    folder = (start or MODELS / safe_folder_name(title)).resolve()
    numbered = (folder.with_name(f"{folder.name}-{number}") if number > 1 else folder for number in count(1))
    return next(path for path in numbered if not path.exists())


def checked_folder(typed: str) -> Path:
    if not typed.strip() or "\0" in typed:
        raise FieldError("folder", "Name a folder for the new model.")
    try:
        folder = Path(typed.strip()).expanduser().absolute()
    except RuntimeError as error:
        user = Path(typed.strip()).parts[0]
        raise FieldError(
            "folder", f"“{user}” is no one’s home folder. For yours, start with ~/ instead."
        ) from error
    if os.path.isfile(folder):  # noqa: PTH113 (never raises)
        raise FieldError("folder", f"{folder} is a file. Name a folder.")
    if any(os.path.lexists(folder / name) for name in (MODEL_FILE, *_BESIDE)):
        raise FieldError("folder", f"{folder} holds a model, which is never replaced. Choose another folder.")
    return folder


def save(model: Classifier, folder: Path) -> None:
    """With its report and settings, if it has them."""
    try:
        model.save(folder)
        if model.folder and folder.is_dir():
            for name in _BESIDE[:2]:
                if (model.folder / name).is_file():
                    shutil.copyfile(model.folder / name, folder / name)
            text = json.dumps(model.report | {"folder": str(folder)}, indent=2)
            (folder / "report.json").write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise FieldError(
            "folder", f"Cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from error

"""Where the workbench keeps its work between runs."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout
from pydantic import ValidationError

from zslkeras.data.images import is_hidden
from zslkeras.data.names import safe_folder_name
from zslkeras.data.writing import replacing
from zslkeras.explorer.answers import Answers
from zslkeras.explorer.work import Record, Work
from zslkeras.storage.model_file import ModelFile
from zslkeras.support.errors import InputError

_WORK, _ANSWERS, _PHOTOS, _MODELS, _LOCK = "work.json", "answers.json", "photos", "models", ".lock"
_OWNER = ".zslkeras-work"


@dataclass(frozen=True)
class WorkFolder:
    path: Path
    is_second: bool = False
    """Whether it stands in for the usual folder, which another workbench has open."""

    @property
    def photos(self) -> Path:
        return self.path / _PHOTOS

    def model(self, updates: int) -> Path:
        return self.path / _MODELS / str(updates)

    def read_work(self) -> Work:
        file = self.path / _WORK
        try:
            return Work.model_validate_json(file.read_bytes()) if file.exists() else Work()
        except ValidationError as error:
            raise InputError(f"{file} is damaged. Restore it, or give --work another folder.") from error

    def read_answers(self, updates: int) -> Answers:
        """They can be made again, so any that are damaged or another model's are passed over."""
        with contextlib.suppress(OSError, ValidationError):
            answers = Answers.model_validate_json((self.path / _ANSWERS).read_bytes())
            if answers.updates == updates:
                return answers
        return Answers(updates=updates)

    def write(self, record: Record) -> None:
        with replacing(self.path / (_WORK if isinstance(record, Work) else _ANSWERS)) as file:
            file.write(record.model_dump_json().encode())

    def drop_model(self, updates: int) -> None:
        shutil.rmtree(self.model(updates), ignore_errors=True)

    def clear(self) -> None:
        for name in (_WORK, _ANSWERS):
            (self.path / name).unlink(missing_ok=True)
        for name in (_PHOTOS, _MODELS):
            shutil.rmtree(self.path / name, ignore_errors=True)


@contextlib.contextmanager
def open_work_folder(
    given: Path | None, model: ModelFile | None, photos: Path | None
) -> Iterator[WorkFolder]:
    """With none `given`, the same model and photos lead to the same folder."""
    owner = _digest(model.manifest.model_dump_json(include={"classes", "provenance"}) if model else "")
    usual = given or _usual(owner, model, photos)
    for number in count(1):
        path = usual if number == 1 else usual.with_name(f"{usual.name}-{number}")
        try:
            _claim(path, owner)
            lock = FileLock(path / _LOCK, timeout=0).acquire()
        except Timeout:
            if given:
                raise InputError(f"Another workbench has {path} open. Use that one, or stop it.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {path}: {error.strerror}. Give --work another folder."
            ) from error
        else:
            with lock:
                yield WorkFolder(path.absolute(), is_second=number > 1)
            return


def _usual(owner: str, model: ModelFile | None, photos: Path | None) -> Path:
    name = (
        photos.name if photos else model.manifest.provenance.report["dataset"]["name"] if model else "names"
    )
    key = _digest(ascii([owner, str(photos)]))
    return platformdirs.user_data_path("zslkeras") / "workbench" / f"{safe_folder_name(name)}-{key}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _claim(path: Path, owner: str) -> None:
    path.mkdir(parents=True, exist_ok=True)
    if not (file := path / _OWNER).exists():
        if not all(is_hidden(each.name) for each in path.iterdir()):
            raise InputError(f"{path} holds other things. Give --work a new or empty folder.")
        file.write_text(owner)
    if file.read_text() != owner:
        raise InputError(f"The work in {path} started from another model. Give that, or another --work.")

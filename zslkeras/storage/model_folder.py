"""The model folder: claiming one, working in it, and finishing it so that half a model never looks whole."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from zslkeras.storage.model_file import MODEL_FILE
from zslkeras.support.errors import DivergedError, InputError, ZslError

MODELS = Path("saved_models")
_UNFINISHED = "unfinished"
_CLAIMED = "claimed-by-zslkeras"
_OUTPUTS = (MODEL_FILE, "config.toml", "report.json", "report.html", "logs", "1")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    checkpoints: Path

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def staging(self) -> Path:
        """Where results are written. They move into the folder together, model.keras last."""
        return self.path / _UNFINISHED / "results"


def refuse_taken(path: Path) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file. Give --out a folder.")
    if (path / MODEL_FILE).exists():
        raise InputError(f"{path} already holds a model, which is never replaced. Give --out another folder.")
    in_the_way = [name for name in _OUTPUTS if (path / name).exists()]
    in_the_way += [f"{_UNFINISHED}/{own.name}" for own in path.glob(f"{_UNFINISHED}/*") if own.name != "lock"]
    if in_the_way and not (path / _UNFINISHED / _CLAIMED).exists():
        raise InputError(
            f"{path} already has a {in_the_way[0]}, which would be lost. Give --out another folder."
        )


@contextlib.contextmanager
def claim(out: Path | None, name: str, run: str) -> Iterator[ModelFolder]:
    """Work in `out`, or in a free folder for the dataset `name`. The same `run` finds its checkpoints again."""
    key = hashlib.sha256(run.encode()).hexdigest()[:16]
    try:
        path, lock = _lock(out) if out else _lock_free_folder(name, key)
    except OSError as error:
        raise InputError(
            f"Cannot write to {out or MODELS}: {error.strerror}. Give --out another folder."
        ) from error
    folder = ModelFolder(path, path / _UNFINISHED / key)
    leftovers = [folder.staging, path / "1", *([] if folder.checkpoints.exists() else [folder.logs])]
    for leftover in leftovers:
        shutil.rmtree(leftover, ignore_errors=True)
    keep_work = True
    try:
        folder.checkpoints.mkdir(exist_ok=True)
        folder.staging.mkdir()
        yield folder
        for result in sorted(folder.staging.iterdir(), key=lambda result: result.name == MODEL_FILE):
            result.replace(path / result.name)
        keep_work = False
    except InputError, DivergedError:
        # The same command would fail in the same way, so unless a model is done there is nothing to resume.
        keep_work = any((path / _UNFINISHED).glob("*/*/final/*.npz"))
        if not keep_work:
            shutil.rmtree(folder.logs, ignore_errors=True)
        raise
    except OSError as error:
        raise ZslError(
            f"Cannot write to {error.filename or path}: {error.strerror or error}. "
            "Once that is put right, the same command resumes."
        ) from error
    finally:
        lock.release()
        if not keep_work:
            shutil.rmtree(path / _UNFINISHED, ignore_errors=True)
            with contextlib.suppress(OSError):
                path.rmdir()


def _lock(path: Path) -> tuple[Path, FileLock]:
    refuse_taken(path)
    (path / _UNFINISHED).mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _UNFINISHED / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another zslkeras is at work in {path}. Give --out another folder.") from None
    (path / _UNFINISHED / _CLAIMED).touch()
    return path, lock


def _lock_free_folder(name: str, key: str) -> tuple[Path, FileLock]:
    stopped = [checkpoints.parents[1] for checkpoints in sorted(MODELS.glob(f"*/{_UNFINISHED}/{key}"))]
    numbered = (MODELS / (name if number == 1 else f"{name}-{number}") for number in count(1))
    for path in chain(stopped, (path for path in numbered if not path.exists())):
        with contextlib.suppress(InputError):
            return _lock(path)
    raise AssertionError("The numbers never run out.")

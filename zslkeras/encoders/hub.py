"""A backbone's files: from its folder, from the hub's cache or, failing that, downloaded."""

import contextlib
import io
import os
from pathlib import Path
from typing import Any

from zslkeras.config.backbones import Backbone
from zslkeras.support.errors import InputError, ZslError
from zslkeras.support.progress import Advance, Progress

_MEGABYTE = 1_000_000


def folder_state(preset: str) -> list[tuple[str, int, int]]:
    """For cache keys: what changes when a preset in a folder does."""
    files = sorted(Path(preset).iterdir()) if Path(preset).is_dir() else []
    return [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def backbone_file(backbone: Backbone, name: str, progress: Progress) -> Path:
    assert backbone.preset is not None
    if not backbone.preset.startswith("hf://"):
        if not (path := Path(backbone.preset, name)).is_file():
            raise InputError(f"The backbone's folder {backbone.preset} has no {name}.")
        return path
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    repository, revision = backbone.preset.removeprefix("hf://"), backbone.revision
    with contextlib.suppress(OSError):
        return Path(hf_hub_download(repository, name, revision=revision, local_files_only=True))
    try:
        size = hf_hub_download(repository, name, revision=revision, dry_run=True).file_size or 0
        megabytes = size // _MEGABYTE
        shown = progress if megabytes else Progress()
        shown.note(f"Downloading {name} of {repository}, once: {megabytes:,} MB.")
        with shown.steps(f"Megabytes of {name}", megabytes) as advance:
            return Path(hf_hub_download(repository, name, revision=revision, tqdm_class=_bar(advance)))
    except Exception as error:  # The hub passes on the errors of whichever transport it uses.
        cause = error.__cause__ or error
        reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        raise ZslError(
            f"Cannot download {name} of the backbone {backbone.name} from {backbone.preset}: {reason}\n"
            "Its first use needs the network. Offline, copy config.json, model.safetensors and tokenizer.json "
            "into a folder and give that as --backbone."
        ) from error


def _bar(advance: Advance) -> Any:
    """A class of bar that draws nothing and passes whole megabytes on."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, initial: int = 0, **_: Any) -> None:
            super().__init__(file=io.StringIO(), disable=True)
            self.update(initial)

        def update(self, n: int = 1) -> None:
            advance((self.n + n) // _MEGABYTE - self.n // _MEGABYTE)
            self.n += n

        def update_transfer(self, *_: Any, **__: Any) -> None:
            """Without these two, a Xet download makes a second bar and so counts twice."""

        set_transfer_postfix_str = update_transfer

    return Bar

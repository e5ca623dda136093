"""A file from the Hugging Face hub: out of its cache or, failing that, downloaded."""

import contextlib
import io
import os
from pathlib import Path
from typing import Any

from zslkeras.support.errors import InputError
from zslkeras.support.progress import Advance, Progress

_MEGABYTE = 1_000_000
_SECONDS_A_DAY = 86_400


class NoSuchFileError(InputError):
    """The model is there, but lacks this file."""


def hub_file(repository: str, name: str, revision: str | None, progress: Progress, offline: str) -> Path:
    """`offline` says what to do where there is no network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download

    # People set this vast to mean "never", which overflows the wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _SECONDS_A_DAY)
    try:
        with contextlib.suppress(OSError):
            return Path(hf_hub_download(repository, name, revision=revision, local_files_only=True))
        size = hf_hub_download(repository, name, revision=revision, dry_run=True).file_size or 0
        megabytes = size // _MEGABYTE
        shown = progress if megabytes else Progress()
        shown.note(f"Downloading {name} of {repository}, once: {megabytes:,} MB.")
        with shown.steps(f"Megabytes of {name}", megabytes) as advance:
            return Path(hf_hub_download(repository, name, revision=revision, tqdm_class=_bar(advance)))
    except Exception as error:  # The hub passes on the errors of whichever transport it uses.
        raise _explained(error, repository, name, revision, offline) from error


def _explained(
    error: Exception, repository: str, name: str, revision: str | None, offline: str
) -> InputError:
    from huggingface_hub import errors

    start, log_in = f"Cannot download {name} of {repository}:", "log in with `hf auth login`"
    # The hub wraps most answers in one error that blames the connection.
    cause = (error.__cause__ or error) if isinstance(error, errors.LocalEntryNotFoundError) else error
    reason = str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__
    match cause:
        case errors.RemoteEntryNotFoundError():
            return NoSuchFileError(f"{start} the model has no such file. Choose one that has.")
        case errors.HFValidationError():
            problem = "that is not a model's name. Write hf://OWNER/MODEL or hf://OWNER/MODEL@REVISION."
        case errors.GatedRepoError():
            problem = f"the model is gated. Ask for access at huggingface.co/{repository}, and {log_in}."
        case errors.RepositoryNotFoundError():
            problem = f"the hub has no such model. Check the name or, if the model is private, {log_in}."
        case errors.RevisionNotFoundError():
            problem = f"the model has no revision {revision!r}. Give one of its branches, tags or commits."
        case errors.HfHubHTTPError() if cause.response.status_code in (401, 403):
            problem = f"access was refused ({cause.response.status_code}). Check any proxy, or {log_in}."
        case errors.HfHubHTTPError():
            problem = f"the hub answered {cause.response.status_code}. Try again later. {offline}"
        case OSError(errno=int()) if not isinstance(cause, ConnectionError | TimeoutError):
            problem = f"it cannot be stored ({reason}). Make room, or set HF_HOME to another folder."
        case _:
            problem = f"{reason}.\nIts first use needs the network. {offline}"
    return InputError(f"{start} {problem}")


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

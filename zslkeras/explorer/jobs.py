"""The one thread that runs the model, so that the page answers while it works."""

import contextlib
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from zslkeras.support.errors import ZslError
from zslkeras.support.progress import Advance, Progress

_LONGEST_SILENCE = 2
_NEEDS_DOWNLOAD = "This needs a download from huggingface.co, once: 1.5 GB for the usual model."


class _Stopped(BaseException):
    """It ends a long job when the workbench closes."""


@dataclass(frozen=True)
class Failure:
    message: str
    needs_download: bool
    again: Callable[[], None] | None


class Jobs(Progress):
    def __init__(self) -> None:
        self._thread, self._is_closing = ThreadPoolExecutor(1), False
        self.titles: list[str] = []
        """Of the jobs that are running or waiting."""
        self.step: tuple[str, int, int] | None = None
        """What the library says that it is doing, how much is done, and of how much."""
        self.failure: Failure | None = None
        self.announced, self._news = 0, threading.Condition()

    def start(self, title: str, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except Exception as error:  # The page is where the user is looking.
                self.failure = _failure(error, lambda: self.start(title, job))
            finally:
                self.titles.remove(title)
                self.announce()

        if not self._is_closing:
            self.titles.append(title)
            self._thread.submit(run)

    def prepare(self, job: Callable[[], None]) -> None:
        """Unannounced work that only saves time later."""
        self._thread.submit(job)

    def wait_for[Result](self, job: Callable[[], Result]) -> Result:
        try:
            return self._thread.submit(job).result()
        except ZslError as error:
            if (failure := _failure(error, None)).needs_download:
                self.failure = failure
                raise ZslError(
                    f"{failure.message} Allow it at the top of the page, and try again."
                ) from error
            raise

    def announce(self) -> None:
        """Have the page drawn again. Drawing it all the time would slow the jobs."""
        with self._news:
            self.announced += 1
            self._news.notify_all()

    def wait_for_news(self, announced: int) -> None:
        with self._news:
            self._news.wait_for(lambda: self.announced != announced, _LONGEST_SILENCE)

    def try_again(self) -> None:
        """This is the user's leave to go online, if that is what the job lacked."""
        from huggingface_hub import constants

        failure, self.failure = self.failure, None
        if failure and failure.needs_download:
            constants.HF_HUB_OFFLINE = False
        if failure and failure.again:
            failure.again()

    @contextlib.contextmanager
    def steps(self, job: str, total: int) -> Iterator[Advance]:
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            if self._is_closing:
                raise _Stopped
            self.step = job, (done := done + count), total

        try:
            advance(0)
            yield advance
        finally:
            self.step = None

    def close(self) -> None:
        self._is_closing = True
        self._thread.shutdown(cancel_futures=True)


def _failure(error: Exception, again: Callable[[], None] | None) -> Failure:
    from huggingface_hub.errors import OfflineModeIsEnabled

    cause: BaseException | None = error
    while cause and not isinstance(cause, OfflineModeIsEnabled):
        cause = cause.__cause__
    if cause:
        return Failure(_NEEDS_DOWNLOAD, True, again)
    if isinstance(error, ZslError):
        return Failure(str(error), False, again)
    traceback.print_exception(error)
    return Failure(
        f"Something went wrong: {error!r}. Your work is safe; the terminal has the details.", False, again
    )

"""How the library tells a waiting user what it is doing. Everything goes to stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

Advance = Callable[[int], None]

_LONG_SECONDS = 90
_SAMPLE_SECONDS = 5


class Progress:
    """Says nothing. Subclass it to show or record notes and the steps of each job."""

    def note(self, text: str) -> None:
        pass

    @contextmanager
    def steps(self, job: str, total: int) -> Iterator[Advance]:
        yield lambda count: None


class ConsoleProgress(Progress):
    """A bar for each job on a terminal, and a line for each job elsewhere."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def note(self, text: str) -> None:
        self.console.print(text)

    @contextmanager
    def steps(self, job: str, total: int) -> Iterator[Advance]:
        started = time.monotonic()
        label = bars.TextColumn("{task.description}", markup=False)
        columns = (label, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
        hidden = not self.console.is_terminal
        with bars.Progress(
            *columns, console=self.console, transient=True, disable=hidden, redirect_stdout=False
        ) as bar:
            task = bar.add_task(job, total=total)
            yield lambda count: bar.advance(task, count)
        self.console.print(f"{job}: {duration(time.monotonic() - started)}", style="dim")


class Forecast:
    """Times the first steps of a job and, if it will be long, says how long."""

    def __init__(self, progress: Progress, job: str, steps: float) -> None:
        self._progress, self._job, self._steps = progress, job, steps
        self._started: float | None = None
        self._done = 0
        self._decided = False

    def advance(self, count: int) -> None:
        if self._started is None:
            self._started = time.monotonic()  # The first step also traces the graph, so it is not timed.
            return
        self._done += count
        elapsed = time.monotonic() - self._started
        if elapsed > _SAMPLE_SECONDS and not self._decided:
            self._decided = True
            if (seconds := elapsed / self._done * self._steps) > _LONG_SECONDS:
                self._progress.note(
                    f"{self._job} will take about {duration(seconds)}. If stopped, the same command resumes."
                )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} hours"


def progress_for(verbose: bool | Progress) -> Progress:
    return verbose if isinstance(verbose, Progress) else ConsoleProgress() if verbose else Progress()

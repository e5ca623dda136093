"""A real Dask scheduler and workers, as child processes that listen on the loopback address alone."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster_in(folder: Path):
    """Yields its `address`, the `scheduler`'s process, and `add_worker`, which returns a worker's."""
    with ExitStack() as stack:

        def start(*arguments):
            log = stack.enter_context((folder / "dask.log").open("a"))
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=log, cwd=Path(__file__).parents[1])
            )
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None, (folder / "dask.log").read_text()
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]

        def add_worker():
            return start(
                "worker",
                address,
                "--nthreads",
                "1",
                "--no-nanny",
                "--memory-limit",
                "0",
                "--local-directory",
                folder,
            )

        yield SimpleNamespace(address=address, scheduler=scheduler, add_worker=add_worker)

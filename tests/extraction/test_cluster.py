"""Real workers, on the loopback address."""

import json
import socket
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from typer.testing import CliRunner

from tests.dask_cluster import cluster_in
from tests.extraction.test_cache import pooled, tiny
from zslkeras import InputError, ZslError
from zslkeras.cli import app
from zslkeras.data.images import find_images
from zslkeras.extraction import dask_workers
from zslkeras.extraction.cache import clear_cache
from zslkeras.extraction.cluster import on_cluster
from zslkeras.extraction.streams import Reader
from zslkeras.opening import open_predictor
from zslkeras.support.progress import Progress


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with cluster_in(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker()
        with Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(1, timeout=120)
            yield cluster


@pytest.fixture
def files(shapes_folder):
    return find_images([shapes_folder["images"]])


@pytest.fixture
def predictor(image_model):
    return open_predictor(image_model.folder, "auto", Progress())


def read_nothing_here(monkeypatch):
    """Only in this process: a worker imports the class for itself."""
    monkeypatch.setattr(Reader, "read", None)


def test_a_worker_that_is_killed_midway_costs_no_row(cluster, predictor, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("broken.png").write_bytes(files[0].read_bytes()[:90])
    files = [*files[:100], Path("broken.png"), Path(files[0].copy("relative.png").name), *files[100:]]
    expected, doomed, answers = list(predictor.predictions(files, 5, None)), cluster.add_worker(), []
    (survivor,) = cluster.client.nthreads()
    cluster.client.wait_for_workers(2, timeout=120)
    read_nothing_here(monkeypatch)

    def batches_of_the_doomed(dask_scheduler):
        others = (worker for address, worker in dask_scheduler.workers.items() if address != survivor)
        return sum(len(worker.processing) + len(worker.has_what) for worker in others)

    with on_cluster(cluster.address, Progress()):
        for answer in predictor.predictions(files, 5, None):
            answers.append(answer)
            if (
                len(answers) > 100
                and doomed.poll() is None
                and cluster.client.run_on_scheduler(batches_of_the_doomed)
            ):
                doomed.kill()
                doomed.wait()
    assert doomed.returncode == -9
    assert answers == expected
    assert list(cluster.client.nthreads()) == [survivor]


def test_the_commands_give_what_one_machine_gives(cluster, image_model, files, tmp_path, monkeypatch):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path / "cache"))
    model = image_model.export(tmp_path / "model.tflite", format="litert")

    def outputs(to, *options):
        lines = (
            ["predict", model, *files[::9], "--json"],
            ["sort", model, *files[::9], "--to", to, "--json"],
        )
        results = [
            CliRunner().invoke(app, [*map(str, line), *options], catch_exceptions=False) for line in lines
        ]
        assert json.loads(results[1].stdout)["copied"] == 64
        return results[0].stdout, (to / "answers.csv").read_bytes()

    expected = outputs(tmp_path / "here")
    read_nothing_here(monkeypatch)
    assert outputs(tmp_path / "there", "--cluster", cluster.address) == expected


@pytest.mark.parametrize(("precision", "tolerance"), [("int8", 0), ("float32", 2e-3)])
def test_extraction_fills_the_cache_alike(cluster, files, tmp_path, monkeypatch, precision, tolerance):
    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path))
    expected = pooled(encoder := tiny(), files[:20], precision)
    clear_cache()
    read_nothing_here(monkeypatch)
    with on_cluster(cluster.address, Progress()):
        np.testing.assert_allclose(pooled(encoder, files[:20], precision), expected, rtol=tolerance)


def test_a_file_that_only_the_worker_lacks_stops_the_run(cluster, predictor, files, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "absolute", lambda path: tmp_path / "not mounted" / path.name)
    with pytest.raises(ZslError, match="under the same paths"), on_cluster(cluster.address, Progress()):
        list(predictor.predictions(files[:2], 5, None))


def test_a_worker_of_another_release_is_refused(cluster, predictor, files, monkeypatch):
    monkeypatch.setattr(dask_workers, "version", lambda package: "99")
    with pytest.raises(InputError, match="zslkeras 99"), on_cluster(cluster.address, Progress()):
        list(predictor.predictions(files[:2], 5, None))


def test_workers_keep_no_model_of_a_run_that_ended_or_was_killed(cluster, predictor, files):
    def models(dask_worker):
        return [name for name in dask_worker.plugins if name.startswith("zslkeras")]

    killed = dask_workers.Cluster(cluster.address, Progress())
    list(killed.readings(files[:1], predictor.reader))
    killed._client.close()
    assert all(cluster.client.run(models).values())
    with on_cluster(cluster.address, Progress()):
        list(predictor.predictions(files[:1], 5, None))
    assert not any(cluster.client.run(models).values())


def test_a_cluster_with_no_workers_and_then_no_scheduler_is_given_up(predictor, files, tmp_path, monkeypatch):
    for name, seconds in (("_POLL_SECONDS", 0.25), ("_PATIENCE_SECONDS", 0.5), ("_CONNECT_SECONDS", 2)):
        monkeypatch.setattr(dask_workers, name, seconds)
    with cluster_in(tmp_path) as idle, on_cluster(idle.address, Progress()):
        with pytest.raises(ZslError, match="No worker came"):
            list(predictor.predictions(files[:1], 5, None))
        idle.scheduler.kill()
        with pytest.raises(ZslError, match="was lost"):
            list(predictor.predictions(files[:1], 5, None))


def test_an_address_with_no_scheduler_is_refused(image_model, files, monkeypatch):
    monkeypatch.setattr(dask_workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            image_model.predict(files[0], cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")

"""Serving the workbench to this machine alone."""

import contextlib
import socket
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zslkeras.config.backbones import find_backbones
from zslkeras.explorer.routes import routes
from zslkeras.explorer.work_folder import open_work_folder
from zslkeras.explorer.workbench import Workbench
from zslkeras.storage.model_file import ModelFile
from zslkeras.support.errors import InputError

_HOST, _USUAL_PORTS = "127.0.0.1", range(7860, 7960)
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


@contextlib.contextmanager
def serve(
    model: Path | None = None,
    photos: Path | None = None,
    work: Path | None = None,
    backbone: str | None = None,
    port: int | None = None,
) -> Iterator[tuple[str, Workbench]]:
    """Run the workbench in the background for the length of the block. Yields its address, and itself."""
    photos = photos and photos.expanduser().resolve()
    if photos and not photos.is_dir():
        raise InputError(f"--photos: {photos} is not a folder. Give one that holds photos, at any depth.")
    file = _checked_start(model, backbone)
    title = (
        file.manifest.provenance.report["dataset"]["name"] if file else photos.name if photos else "photos"
    )
    with (
        _listening(port) as listener,
        open_work_folder(work and work.expanduser().resolve(), file, photos) as folder,
        tempfile.TemporaryDirectory(prefix="zslkeras-") as scratch,
    ):
        bench = Workbench(folder, file, title, photos, backbone)
        # Another site could otherwise reach the page by pointing a name of its own at this machine.
        guards = [
            Middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"]),
            Middleware(_OwnPageOnly),
        ]
        app = Starlette(routes=routes(bench, Path(scratch).resolve()), middleware=guards)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            bench.open()
            yield f"http://{_HOST}:{listener.getsockname()[1]}", bench
        finally:
            server.should_exit = True
            bench.jobs.close()
            thread.join()


def _checked_start(model: Path | None, backbone: str | None) -> ModelFile | None:
    if backbone and (model or not find_backbones(backbone)[0].has_words):
        raise InputError("--backbone is for starting from names: give it no MODEL, and one that reads words.")
    file = ModelFile.find(model) if model else None
    if file and getattr(file.manifest.network.parts["encoder"], "kind", "") == "ready_features":
        raise InputError("This model was fitted on ready features, so it cannot read images.")
    return file


def _listening(port: int | None) -> socket.socket:
    for candidate in _USUAL_PORTS if port is None else [port]:
        with contextlib.suppress(OSError):
            listener = socket.create_server((_HOST, candidate))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"Port {port or _USUAL_PORTS[0]} is in use or not allowed. Choose another with --port.")


class _OwnPageOnly:
    """Another site may link to the page. It may not send it anything, show its photos, or frame it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                reply = MutableHeaders(scope=message)
                reply.append("Content-Security-Policy", _POLICY)
                reply.update(
                    {"Cross-Origin-Resource-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}
                )
                reply.setdefault("Cache-Control", "no-cache")
            await send(message)

        asked = Headers(scope=scope)
        own = f"http://{asked['host']}"
        is_foreign = asked.get("origin", own) != own or (
            asked.get("sec-fetch-site", "none") not in ("none", "same-origin") and scope["path"] != "/"
        )
        app = PlainTextResponse("Only the workbench's own page may ask.", 403) if is_foreign else self._app
        await app(scope, receive, send_guarded)

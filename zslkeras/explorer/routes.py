"""What the page may ask of the workbench."""

import inspect
import random
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from zslkeras.explorer import classes, pages, samples, saving
from zslkeras.explorer.explaining import explained
from zslkeras.explorer.form import typed_names
from zslkeras.explorer.pile import Photo, printable, store_photo
from zslkeras.explorer.work import Work
from zslkeras.explorer.workbench import Workbench
from zslkeras.support.errors import InputError, ZslError

type Reply = dict[str, Any]
type Entries = dict[str, list[str]]

_MOST_MEGABYTES = 200
_SIDES = {"small": 320, "large": 1100}
_SAMPLE_PILE = 48


class Actions:
    """Each public method is `POST /do/NAME`, with its arguments as JSON. What it `said` is shown to the user."""

    def __init__(self, bench: Workbench, scratch: Path) -> None:
        self._bench, self._scratch = bench, scratch
        self.tried: Photo | None = None

    def begin(self, names: str, about: str) -> None:
        self._bench.begin(typed_names(names), " ".join(about.split()))

    def begin_with_samples(self) -> None:
        self._bench.begin(list(samples.NAMES), samples.ABOUT)
        for name, contents in samples.drawings(_SAMPLE_PILE, seed=0):
            self._bench.add_photo(name, contents)
        self._bench.read_photos()

    def start_over(self) -> None:
        self.tried = None
        self._bench.start_over()

    def read_photos(self) -> None:
        self._bench.read_photos()

    def label(self, labels: dict[str, str]) -> Reply:
        return {"said": self._bench.label(labels), "can_undo": True}

    def undo(self) -> Reply:
        return {"said": f"Undone: {self._bench.change(Work.undone).redoable[-1].said}"}

    def redo(self) -> Reply:
        return {"said": self._bench.change(Work.redone).undoable[-1].said, "can_undo": True}

    def update(self) -> None:
        self._bench.update()

    def wait_for_news(self, announced: int) -> None:
        self._bench.jobs.wait_for_news(announced)

    def try_again(self) -> None:
        self._bench.jobs.try_again()
        self._bench.read_photos()

    def dismiss_failure(self) -> None:
        self._bench.jobs.failure = None

    def dismiss_improvement(self) -> None:
        self._bench.change(lambda work: work.but(improvement=None))

    def free_folder(self) -> Reply:
        start = self._bench.start
        folder = saving.free_folder(self._bench.title, start.folder if start else None)
        return {"folder": printable(str(folder))}

    def save(self, folder: str) -> Reply:
        return {"said": printable(f"Saved in {self._bench.save(folder)}"), "stays": True}

    def class_names(self) -> Reply:
        teacher, names = self._bench.teacher, self._bench.work.facts.classes
        listed = sorted(
            ([key, entry.name] for key, entry in names.items()), key=lambda pair: pair[1].casefold()
        )
        return {"classes": listed, "name_is_enough": bool(teacher and teacher.reads_names)}

    def class_form(self, key: str | None = None) -> Reply:
        return {"html": pages.class_form(self._bench, key)}

    def keep_class(self, entries: Entries, key: str | None = None) -> Reply:
        before = self._bench.work
        key, said = classes.keep(self._bench, entries, key)
        return {"key": key, "said": said, "can_undo": self._bench.work is not before}

    def remove_class(self, key: str) -> Reply:
        return {"said": classes.remove(self._bench, key), "can_undo": True}

    def try_sample(self) -> None:
        self.tried = store_photo(self._scratch, *next(samples.drawings(1)))

    def try_own(self) -> None:
        self.tried = random.choice([*self._bench.photos.values()] or [self.tried])

    def keep_tried(self) -> Reply:
        if not (photo := self.tried):
            raise InputError("Choose a photo first.")
        self._bench.add_photo(photo.name, photo.path.read_bytes())
        self._bench.read_photos()
        return {"said": f"Added {photo.name} to your photos"}

    def answer(self, photo: str, entries: Entries, with_reasons: bool) -> Reply:
        bench, found = self._bench, _find(self._bench, self.tried, photo)

        def shown(described: Entries) -> str:
            draft = classes.draft(bench, described)
            values = bench.jobs.wait_for(lambda: explained(bench, found, draft, with_reasons))
            return pages.render("answer.html", **values)

        try:
            return {"html": shown(entries)}
        except ZslError as error:
            # A half-written description should not take the photo's answer away.
            return {"html": shown({}), "advice": str(error)}


def _find(bench: Workbench, tried: Photo | None, key: str) -> Photo:
    photo = tried if tried and tried.id == key else bench.photos.get(key)
    if not (photo and photo.is_inside and photo.path.is_file()):
        raise InputError("That photo is no longer there.")
    return photo


def routes(bench: Workbench, scratch: Path) -> list[BaseRoute]:
    """`scratch` is a folder for what need not outlast the run."""
    actions = Actions(bench, scratch)
    methods = inspect.getmembers(actions, inspect.ismethod)
    by_name = {name: validate_call(method) for name, method in methods if not name.startswith("_")}

    def page(request: Request) -> Response:
        shown = pages.screen(bench, request.query_params, actions.tried)
        return HTMLResponse(pages.render("page.html", **shown, work_id=bench.folder.path.name))

    def screen(request: Request) -> Response:
        return JSONResponse(pages.screen(bench, request.query_params, actions.tried))

    async def act(request: Request) -> Response:
        if not (action := by_name.get(request.path_params["name"])):
            return Response(status_code=404)
        try:
            arguments = dict(await request.json())
        except ValueError, TypeError:
            return Response(status_code=400)
        return await _replying(lambda: action(**arguments))

    async def upload(request: Request) -> Response:
        name, contents = request.query_params.get("name", "photo"), bytearray()
        async for chunk in request.stream():
            contents += chunk
            if len(contents) > _MOST_MEGABYTES * 10**6:
                problem = f"“{name}” is over the limit of {_MOST_MEGABYTES} MB for a photo."
                return JSONResponse({"problem": problem})

        def store() -> None:
            if request.path_params["to"] == "pile":
                bench.add_photo(name, bytes(contents))
            else:
                actions.tried = store_photo(scratch, name, bytes(contents))

        return await _replying(store)

    def picture(request: Request) -> Response:
        try:
            jpeg = _find(bench, actions.tried, request.path_params["id"]).jpeg(
                _SIDES[request.path_params["size"]]
            )
        except InputError, KeyError:
            return Response(status_code=404)
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    def labels(request: Request) -> Response:
        bench.write_labels(file := scratch / "labels.csv")
        headers = {"Content-Disposition": 'attachment; filename="labels.csv"'}
        return Response(file.read_bytes(), media_type="text/csv", headers=headers)

    def report(request: Request) -> Response:
        file = bench.model.folder / "report.html" if bench.model and bench.model.folder else None
        if not file or file.is_symlink() or not file.is_file():
            return Response("This model has no report.", 404, media_type="text/plain")
        return HTMLResponse(file.read_bytes(), headers={"Content-Security-Policy": "sandbox"})

    def colours(request: Request) -> Response:
        return Response(
            (files("zslkeras.reporting") / "templates/colours.css").read_bytes(), media_type="text/css"
        )

    return [
        Route("/", page),
        Route("/screen", screen),
        Route("/do/{name}", act, methods=["POST"]),
        Route("/upload/{to}", upload, methods=["POST"]),
        Route("/photos/{size}/{id}", picture),
        Route("/labels.csv", labels),
        Route("/report.html", report),
        Route("/colours.css", colours),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]


async def _replying(action: Callable[[], Reply | None]) -> Response:
    try:
        return JSONResponse(await run_in_threadpool(action) or {})
    except ValidationError:
        return Response(status_code=400)
    except ZslError as error:
        return JSONResponse({"problem": printable(str(error)), "field": getattr(error, "field", None)})

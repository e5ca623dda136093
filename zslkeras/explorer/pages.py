"""The page's HTML. It is made of regions, which the browser swaps as they change."""

from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from zslkeras.data.limits import SURE
from zslkeras.data.names import match_name
from zslkeras.evaluation.prediction import percent
from zslkeras.explorer import classes, form, workbench
from zslkeras.explorer.board import board, paged
from zslkeras.explorer.pile import Photo, printable
from zslkeras.explorer.work import NONE
from zslkeras.explorer.workbench import Workbench
from zslkeras.reporting.templating import templates

_VIEWS = ("photos", "classes", "try")
_CLASSES_A_PAGE = 100


def _link(**query: object) -> str:
    return "/?" + urlencode({name: value for name, value in query.items() if value})


_TEMPLATES = templates(__package__)
_TEMPLATES.filters |= {"percent": percent, "choices": form.choices, "hint": form.hint}
_TEMPLATES.globals |= {"link": _link, "NONE": NONE, "SURE": SURE, "READING": workbench.READING}


def render(template: str, **values: Any) -> str:
    return printable(_TEMPLATES.get_template(template).render(values))


def screen(bench: Workbench, query: Mapping[str, str], tried: Photo | None) -> dict[str, Any]:
    """The view that `query` asks for, with the HTML of each region."""
    # These are read first, so that a job which ends meanwhile is asked about once more.
    announced, titles, work = bench.jobs.announced, list(bench.jobs.titles), bench.work
    usual = "try" if bench.start and not bench.photos else "photos"
    view = query["view"] if query.get("view") in _VIEWS else usual
    if not bench.start and not work.facts.classes and not titles:
        view = "start"
    page = int(query["page"][:9]) if query.get("page", "").isdecimal() else 1
    show, only = query.get("show", ""), query.get("class")
    values = {
        "bench": bench,
        "work": work,
        "view": view,
        "titles": titles,
        "is_updating": workbench.UPDATING in titles,
        "board": board(bench.photos, bench.answers, work.facts, show, only, page),
        "show": show,
        "only": only if only == NONE or only in work.facts.classes else None,
        "tried": tried,
        "checked": Counter(work.facts.labels.values()),
        "find": query.get("find", ""),
    }
    if view == "try":
        # The page asks for a new answer when this changes.
        values["state"] = f"{work.updates}/{hash(repr(work.facts.classes))}"
    if view == "classes" and bench.model:
        wanted = match_name(query.get("find", ""))
        rows = [row for row in classes.listing(bench) if wanted in match_name(row["name"])]
        values["listing"] = paged(rows, page, _CLASSES_A_PAGE)
    return {
        "view": view,
        "title": printable(bench.title),
        "is_busy": bool(titles),
        "announced": announced,
        "updates": work.updates,
        "regions": {
            name: render(f"{file}.html", **values) for name, file in (("head", "head"), ("main", view))
        },
    }


def class_form(bench: Workbench, key: str | None) -> str:
    """To edit the class with this id, or else to add one."""
    teacher, _ = bench.ready()
    entry = classes.entry_of(bench, key) if key else None
    return render(
        "class_form.html",
        teacher=teacher,
        entry=entry,
        entries=teacher.form.entries(teacher.cells(key, entry) if key and entry else {}),
        is_describable=not key or classes.is_describable(bench, key),
        names=sorted(each.name for each in bench.work.facts.classes.values()),
    )

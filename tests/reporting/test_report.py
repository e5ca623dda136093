import base64
import html
import io
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from sklearn.metrics import confusion_matrix

from tests.conftest import generated_task
from tests.reporting.browsing import AWKWARD_NAMES, assert_legible, watched_page
from tests.reporting.conftest import rebuilt, without_test_images
from zslkeras.data import ClassTable, Task
from zslkeras.evaluation.evidence import Evidence, Outcome
from zslkeras.evaluation.report import summarise
from zslkeras.gating.gate import Gate
from zslkeras.reporting import charts
from zslkeras.reporting.html_report import write_report
from zslkeras.reporting.mistakes import Mistakes
from zslkeras.reporting.results import with_guidance
from zslkeras.reporting.tdcss_plots import factor_plots
from zslkeras.support.layers import replaced


def words(path):
    markup = path.read_text(encoding="utf-8").split("</style>")[1].replace("<wbr>", "")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def sections(path):
    return re.findall(r'<section id="([\w-]+)"', path.read_text(encoding="utf-8"))


def outcome_of(labels, predicted, seen, confidence=None):
    zeros = np.zeros(len(labels))
    best = np.where(
        seen[predicted, None] == [True, False], predicted[:, None], [seen.argmax(), seen.argmin()]
    )
    evidence = Evidence(
        labels=labels,
        from_seen=seen[labels],
        best=best,
        right=labels == predicted,
        peaks=np.column_stack([np.where(seen[predicted], 1, -1) * np.linspace(0.1, 1, len(labels)), zeros]),
        gaps=np.zeros((len(labels), 2, 1)),
        true_gap=zeros,
        signals=np.zeros((len(labels), 2)),
        clearance=zeros,
        familiarity=zeros,
    )
    confidence = zeros + 0.5 if confidence is None else confidence
    return Outcome(
        evidence, "none", evidence.lead, confidence, zeros, zeros > 0, Gate().rival_detectors(evidence)
    )


def test_the_headline_is_the_reports(image_model):
    page, test = image_model.folder / "report.html", image_model.report["test"]
    assert sections(page) == ["next", "figures", "trade-off", "detection", "classes", "confusions", "alike"]
    for title, name in (("(H)", "h"), ("(U)", "unseen"), ("(S)", "seen"), ("(ZSL)", "zsl")):
        assert f"{title} {test[name]:.1f} %" in words(page)
    assert "Backbone tiny" in words(page)


def test_the_drawn_curves_enclose_the_reported_areas(image_model, image_outcome):
    def area(line):
        x, y = np.transpose(line)
        return np.trapezoid(y, x) / 100

    report = image_model.report
    assert area(charts.trade_off(image_outcome)) == pytest.approx(report["test"]["ausuc"], abs=0.3)
    expected = {"gate": report["detection"]["auroc"]}
    expected |= {name: report["detection"][name]["auroc"] for name in ("id3m", "max_softmax")}
    assert {
        name: area(line) for name, line in charts.detection_curves(image_outcome).items()
    } == pytest.approx(expected, abs=0.3)


def test_a_long_curve_is_thinned_and_keeps_its_corner():
    x = np.append(np.linspace(0, 80, 100_000), 80)
    points = charts.thinned(x, np.append(np.full(100_000, 90), 0))
    assert len(points) < 1000
    assert (points[0], *points[-2:]) == ([0, 90], [80, 90], [80, 0])


def test_accuracies_by_class_match_scikit_learn(image_task, image_outcome):
    matrix = confusion_matrix(image_task.labels[image_task.test], image_outcome.predicted)
    results = Mistakes(image_task, image_outcome).by_class()
    assert {r.label: r.accuracy for r in results} == pytest.approx(
        dict(enumerate(100 * matrix.diagonal() / matrix.sum(1)))
    )
    assert [r.accuracy for r in results] == sorted(r.accuracy for r in results)


def test_a_confusion_shows_its_own_photos():
    def grey(row):
        encoded = io.BytesIO()
        PIL.Image.new("L", (8, 8), 20 * row).save(encoded, "PNG")
        return encoded.getvalue()

    def row_of(photo):
        picture = PIL.Image.open(io.BytesIO(base64.b64decode(photo.address.split(",")[1])))
        return round(picture.getpixel((0, 0))[0] / 20)

    labels, table = np.array([0, 1, 2, 2, 2, 2, 0]), ClassTable(("a", "b", "c"), np.eye(3), ("",) * 3)
    task = Task("", table, labels, np.arange(2), np.arange(2, 7), images=[grey(row) for row in range(7)])
    outcome = outcome_of(labels[2:], np.array([1, 2, 1, 0, 0]), task.seen, np.array([0.5, 1, 0.9, 1, 1]))
    mistakes = Mistakes(task, outcome)
    first, second = mistakes.commonest(5)
    assert (first.label, first.taken_for, first.count, first.images, second.taken_for) == (2, 1, 2, 4, 0)
    assert ([row_of(photo) for photo in first.examples], row_of(first.reference)) == ([4, 2], 1)
    assert (mistakes.by_class()[0].taken_for, mistakes.between(0, 2)) == (1, (1, 5))


def test_without_an_outcome_it_gives_estimates_and_reads_no_test_row(image_model, image_task, tmp_path):
    page, report = tmp_path / "report.html", {**image_model.report, **summarise(None)}
    task = without_test_images(image_task)
    write_report(page, image_model, task, None, with_guidance(image_model, task, None, report))
    assert f"should score about {report['validation']['h']:.0f}%" in words(page)
    assert sections(page) == ["next", "figures", "alike"]
    assert f"(H) {report['validation']['h']:.1f} % estimated" in words(page)


def test_it_names_descriptions_that_are_too_alike(quick_fit):
    task = generated_task()
    task.classes.vectors[18] = task.classes.vectors[3] + 0.02
    model = quick_fit(task, method="prototypes", gate="stacking", seeds=2)
    text, seeds = words(model.folder / "report.html"), model.report["seeds"]
    assert "1 class has nearly the same description" in text
    assert "class 0018 unseen class 0003 seen too alike" in text
    assert f"(H) {seeds['mean']['test']['h']:.1f} % ± {seeds['deviation']['test']['h']:.1f}" in text


def test_a_table_with_no_unseen_class_has_a_report(quick_fit):
    page = quick_fit(generated_task(unseen=0), method="prototypes", gate="stacking").folder / "report.html"
    assert sections(page) == ["next", "figures", "classes", "confusions", "alike"]
    assert "No unseen class had test images" in words(page)


def test_twenty_thousand_classes_make_a_small_page(image_model, tmp_path):
    rng, labels = np.random.default_rng(0), np.tile(np.arange(20_000), 2)
    table = ClassTable(
        tuple(map(str, range(20_000))), rng.normal(size=(20_000, 16)).astype("float32"), ("",) * 16
    )
    task = Task("", table, labels, np.arange(18_000), np.arange(20_000, 40_000))
    outcome = outcome_of(labels[task.test], rng.integers(20_000, size=20_000), task.seen)
    model = SimpleNamespace(
        classes=table, seen=task.seen, network=replaced(image_model.network, detector=None)
    )
    report = with_guidance(model, task, outcome, {**image_model.report, **summarise(outcome)})
    write_report(tmp_path / "report.html", model, task, outcome, report)
    assert "The weakest 1,000 of 20,000 classes" in words(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 500_000


def test_tdcss_gets_its_factors_and_samples(quick_fit):
    task = generated_task(noise=0.2)
    model = quick_fit(task, {"tdcss.least_steps": 60, "tdcss.epochs": 2}, method="tdcss", gate="none")
    page = (model.folder / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'<figure id="(\w+)"', page) == ["correlated", "independent", "samples"]

    features = task.features.copy()
    features[task.test] = np.nan
    plots = factor_plots(model, replace(task, features=features), with_test_rows=False)
    assert {kind for _, kind in plots["samples"]} == {"real", "centre", "edge"}
    clouds = plots["correlated"].values()
    centres = np.array([np.mean(cloud, axis=0) for cloud in clouds])
    own = [np.linalg.norm(centres - p, axis=1).argmin() == i for i, c in enumerate(clouds) for p in c]
    assert np.mean(own) > 0.8


@pytest.mark.browser
def test_in_a_browser_names_stay_text_and_nothing_is_fetched(
    image_model, image_task, image_outcome, tmp_path
):
    names = tuple(f"{AWKWARD_NAMES[i % 3]} {i}" for i in range(len(image_model.classes)))
    report = {**image_model.report, "dataset": {**image_model.report["dataset"], "name": AWKWARD_NAMES[0]}}
    path = tmp_path / "report.html"
    model = rebuilt(image_model, names=names)
    task, row = replace(image_task, classes=model.classes), int(image_task.train[0])
    report["findings"] = {"strays": [{"row": row, "class": names[0], "like": names[1]}]}
    write_report(path, model, task, image_outcome, with_guidance(model, task, image_outcome, report))
    with watched_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.get_by_text("All 48 classes", exact=True).click()
        assert set(page.locator("details td:first-child .name").all_inner_texts()) == set(names)
        assert page.locator("h1").inner_text().startswith(AWKWARD_NAMES[0])
        assert page.locator("script").count() == 0
        widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
        assert widths and all(widths)
        assert all(line.bounding_box()["width"] > 100 for line in page.locator("polyline").all())
        assert requests == [path.as_uri()]
        captions = page.locator("img + figcaption").all_inner_texts()
        assert len(captions) == len(widths) and all(re.search(r"\d{3}\.png", each) for each in captions)
        assert image_task.images[row].name in page.locator(".check_files").inner_text()
        assert_legible(page)

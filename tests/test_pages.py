"""The pages in a real browser: on a screen, on a phone and on paper. They need Chromium."""

import random
import shutil

import pytest

import bertgp_jax
from tests.own import EXAMPLES, packing

pytestmark = pytest.mark.slow
BOOK = {"start": "2026-06-01 06:00", "priority": "1-highest", "due": "end-of-day"}
CUT_OFF = """() => [...document.querySelectorAll("td, code")].filter(
    (x) => x.checkVisibility() && x.getBoundingClientRect().right > innerWidth).length"""
IN_VIEW = """(selector) => [...document.querySelectorAll(selector)].filter((x) => {
    const box = x.getBoundingClientRect();
    return x.contains(document.elementFromPoint(box.left + 5, box.top + 5)); }).length"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens what `save` writes, and fails on a script's error or a request to the network."""
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: faults.append(request.url))

    def open_it(made, width=1100):
        made.save(tmp_path / "page.html")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_it
    assert not faults


@pytest.fixture(scope="module")
def plan():
    return bertgp_jax.schedule(EXAMPLES / "workshop/export.xlsx", "CT", "SPT", **BOOK)


def test_the_chart_stays_still_and_answers_the_pointer_the_keys_and_the_search(opened, plan):
    page, own = opened(plan, 400), (x for x in plan.operations if x.machine == "Lathe 1")
    first = min(own, key=lambda x: x.start)
    canvas, detail = page.locator("canvas"), page.locator("#gantt-detail")
    canvas.focus()
    before = canvas.bounding_box()
    page.keyboard.press("ArrowRight")
    assert detail.inner_text().startswith(f"Job {first.job} ") and canvas.bounding_box() == before
    page.keyboard.press("Enter")
    steps = [x for x in plan.operations if x.job == first.job]
    assert page.locator("#gantt-job tr").count() == 1 + len(steps)
    assert f"{steps[-1].end:%Y-%m-%d %H:%M}" in page.locator("#gantt-job").inner_text()
    page.mouse.click(before["x"] + 90, before["y"] + 24 + 22 * 6.5)
    assert ", on Weld 1: " in detail.inner_text() and canvas.bounding_box() == before
    page.fill("#gantt-find", first.job[-3:])
    assert detail.inner_text().startswith(f"Job {first.job} ")
    page.fill("#gantt-find", "GUARD")
    assert page.locator("#gantt-found button").count() == [x for x, _ in plan.shop.parts].count(
        "guard"
    )
    assert "Routed by CT and sequenced by SPT" in page.inner_text("body")
    assert "takes the shortest operation (SPT)" in page.inner_text("body")
    assert page.evaluate(CUT_OFF) == 0


def test_paper_holds_every_operation_by_name_and_no_buttons(opened):
    plan = bertgp_jax.schedule(EXAMPLES / "orders.csv", "CT", "EDD")
    (page := opened(plan, 700)).emulate_media(media="print")
    assert page.locator("button:visible, input:visible, canvas:visible").count() == 0
    texts = page.locator("#gantt-print text").all_text_contents()
    assert sorted(x for x in texts if x in plan.shop.job_names) == sorted(
        x.job for x in plan.operations
    )
    assert f"{plan.objectives['makespan']:g}" in texts and "time units" in texts
    paper = page.locator("#gantt-print").bounding_box()
    assert paper["x"] + paper["width"] <= 700 and page.pdf(format="A4").startswith(b"%PDF")


def test_a_plan_of_5000_operations_can_be_searched_and_printed(opened, tmp_path):
    rng, lines = random.Random(0), ["job,operation,machine,time,release,due"]
    for j in range(1000):
        lines += [
            f"J{j},{k},M{rng.randrange(30)},{rng.randint(5, 30)},{4 * j},{4 * j + 150}"
            for k in range(5)
        ]
    (tmp_path / "o.csv").write_text("\n".join(lines))
    page = opened(bertgp_jax.schedule(tmp_path / "o.csv", "CT", "EDD"))
    page.fill("#gantt-find", "j99")
    assert page.locator("#gantt-job tr").count() == 6 and "J99," in page.inner_text("#gantt-detail")
    page.click("#gantt-job a")  # to the list of its first machine, which has scrolled to it
    assert page.evaluate(IN_VIEW, ".found") > 0
    page.click("#machines >> text=M29")
    assert page.evaluate(IN_VIEW, "#machine-29 h2") == 1
    assert (
        len(
            {*page.locator("#gantt-print text").all_text_contents()}
            & {f"J{j}" for j in range(1000)}
        )
        == 1000
    )


def test_a_search_scrolls_the_chart_to_its_job_and_paper_tells_long_names_apart(opened, tmp_path):
    rows = (f"2026-{k}-Hydraulic-manifold,1,CNC machining centre {k},1" for k in range(10, 90))
    (tmp_path / "o.csv").write_text("\n".join(["job,operation,machine,time", *rows]))
    plan = bertgp_jax.schedule(tmp_path / "o.csv", "CT", "SPT")
    (page := opened(plan)).fill("#gantt-find", "2026-70")
    top, height = page.locator("#gantt-view").evaluate("(x) => [x.scrollTop, x.clientHeight]")
    assert top < 22 * 60 < top + height - 46
    assert {*plan.shop.machines} <= {*page.locator("#gantt-print text").all_text_contents()}


def test_an_explanation_offers_the_front_folds_its_depths_and_fits_a_phone(opened, tmp_path):
    config = packing(pareto__method="nsga2", population_size=30, elites=15, trial_instances=9)
    result = bertgp_jax.run(config, tmp_path / "run", progress=False)
    found = bertgp_jax.explain(config, *result.rules.values(), workdir=tmp_path / "run")
    page = opened(found, 400)
    assert "In the test the " in page.inner_text(".lead") and page.evaluate(CUT_OFF) == 0
    assert f"run#{len(result.front)}" in page.inner_text("main")
    assert "The map of the run" not in page.inner_text("main")
    page.click("details.part > summary")
    assert "The map of the run" in page.inner_text("main")

"""The report in Chromium: offline, on a laptop, on a phone and on paper."""

import pytest

pytestmark = pytest.mark.slow

STRAYS = """() => [...document.querySelectorAll("body *")]
    .filter(element => !element.closest(".scroll, nav, g") || element.matches(".scroll, nav"))
    .filter(element => {
        const box = element.getBoundingClientRect();
        return box.width && (box.left < -1 || box.right > innerWidth + 1);
    })
    .map(element => element.outerHTML.slice(0, 80))"""
OVERLAPS = """() => [...document.querySelectorAll(".plot > svg, .gauge")].flatMap(svg => {
    const texts = [...svg.querySelectorAll("text")]
        .map(one => [one.textContent, one.getBoundingClientRect()]);
    return texts.flatMap(([first, a], at) => texts.slice(at + 1)
        .filter(([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
        .map(([second]) => [first, second]));
})"""


@pytest.fixture
def reports(weeks, regression, awkward, ten_loans, card):
    """Comes before `page`, since Prefect cannot run while Playwright does."""
    return [record.artifacts["report"].as_uri() for record in (*weeks, regression, ten_loans, card, awkward)]


def test_every_report_opens_offline_and_fits_the_screen(reports, page):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    for report in reports:
        page.set_viewport_size({"width": 1280, "height": 720})
        page.goto(report)
        assert page.locator(".figure").bounding_box()["y"] < 600
        assert (
            page.locator("figure:is(.chart, .bars, .grid, .stack, .diagram):not(:has(figcaption))").count()
            == 0
        )
        for width in (1280, 800, 360):
            page.set_viewport_size({"width": width, "height": 720})
            assert page.evaluate(STRAYS) == []
            assert page.evaluate(OVERLAPS) == []
    assert requests == reports
    assert complaints == []


def test_users_text_stays_text_and_long_tables_unfold(awkward, page):
    page.goto(awkward.artifacts["report"].as_uri())
    assert page.locator("script, img").count() == 0
    assert page.inner_text("h1") == awkward.name
    assert awkward.resolved.target in page.inner_text("header .lead")
    assert page.locator("#test .chart .legend li").first.inner_text() in awkward.resolved.classes
    columns = page.locator("#data tbody tr:visible")
    assert columns.count() == 24
    page.click("#data summary")
    assert columns.count() == 80

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins.
    assert page.evaluate(STRAYS) == []
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth + 1)"
    )


def test_a_scorecards_points_are_on_a_phones_screen_and_every_table_fits_the_paper(card, page):
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(card.artifacts["report"].as_uri())
    boxes = [cell.bounding_box() for cell in page.locator(".grouped td:nth-child(2)").all()]
    assert len(boxes) > 5 and max(box["x"] + box["width"] for box in boxes) < 345
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth + 1)"
    )

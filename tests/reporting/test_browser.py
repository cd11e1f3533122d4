import shutil

import pytest

import offkilter as ok

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install Chromium to test the report's page")
sync_api = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens some HTML. The test fails if the page logs anything or asks for any other address."""
    path, complaints, requests = tmp_path / "report.html", [], []

    def visit(html, width=1100, **options):
        path.write_text(html, "utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert complaints == []
    assert set(requests) == {path.as_uri()}


@pytest.fixture(scope="module")
def report(model, today):
    return ok.report(model, today, title="</title><b>検査 & $1")


def names(page):
    return page.locator("th[scope=row]:visible").all_inner_texts()


def test_sorting(visit, report, model, today):
    page, worst = visit(report.html), model.findings(today).worst()
    assert names(page) == today["lot"].gather(worst[:15]).to_list()
    page.get_by_role("button", name="Row").click()
    assert names(page) == today["lot"].gather(sorted(worst)[:15]).to_list()
    page.get_by_role("button", name="Show all").click()
    page.get_by_role("button", name="Score").click()
    assert names(page) == today["lot"].gather(worst[::-1]).to_list()
    page.get_by_role("button", name="lot").dblclick()
    numbers = [int(name[2:]) for name in names(page) if name.startswith("L-")]
    assert numbers == sorted(set(worst) - {70}, reverse=True)


def test_searching(visit, report):
    page = visit(report.html)
    page.get_by_role("searchbox").fill("ｌ-12 압력")
    assert sorted(names(page)) == [f"L-{row}" for row in range(120, 130)]
    page.get_by_role("searchbox").fill("blame")
    assert page.get_by_role("status").inner_text() == "No listed row matches."


def test_a_row_opens_to_its_reasons_by_mouse_keyboard_or_chart(visit, report):
    page = visit(report.html)
    reasons = page.locator("#row-51 li")
    assert not reasons.first.is_visible()
    page.locator("#row-51 .why").click()
    assert reasons.first.inner_text().startswith("cost $a^$ <b> is 1400; expected")
    page.get_by_role("button", name="L-50").press("Enter")
    assert not reasons.first.is_visible()
    page.get_by_role("searchbox").fill("L-20")
    page.locator("circle[data-row='51']").click()
    assert reasons.first.is_visible()


def test_users_text_stays_text(visit, report):
    page = visit(report.html)
    assert page.locator("h1").inner_text() == "</title><b>検査 & $1"
    assert page.locator("#row-71 th[scope]").inner_text() == "</td><b>L&70"
    assert page.locator("#row-71 .why").inner_text() == "班次 '<i>new</i>' was never seen"


def test_a_phone_needs_no_sideways_scrolling(visit, report, comparison):
    for each in report, ok.report(comparison):
        page = visit(each.html, width=360)
        page.locator("th[scope=row]").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_shows_the_reasons_of_closed_rows(visit, model, today):
    table = today[:1].clone()
    table[0, "温度"], table[0, "cost $a^$ <b>"] = 1000.0, 1500.0
    page = visit(ok.report(model, table).html)
    assert not page.locator("#row-1 li").nth(1).is_visible()
    page.emulate_media(media="print")
    assert page.locator("#row-1 li").nth(1).is_visible()
    assert not page.get_by_role("searchbox").is_visible()


def test_without_scripts_every_row_is_listed(visit, report, model, today):
    page = visit(report.html, java_script_enabled=False)
    assert len(names(page)) == len(model.findings(today).reasons)


def test_it_works_in_a_notebook_frame(visit, report):
    frame = visit(f'<meta charset="utf-8">{report._repr_html_()}').frame_locator("iframe")
    frame.get_by_role("searchbox").fill("L-50")
    assert names(frame) == ["L-50"]


def test_a_comparison_sorts_by_any_measure(visit, comparison):
    page = visit(ok.report(comparison).html)
    page.get_by_role("button", name="ROC AUC").click()
    assert (
        names(page) == comparison.summary.sort("roc_auc", maintain_order=True)["method"].to_list()
    )

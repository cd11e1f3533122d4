import shutil

import numpy as np
import polars as pl
import pytest
from command_line import run_here
from made_logs import changed, plant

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
        if not browser.contexts:  # a test's later visits use the same tab, which is quicker
            page = browser.new_page(offline=True, **options)
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", lambda error: complaints.append(error))
            page.on("request", lambda request: requests.append(request.url))
        page = browser.contexts[0].pages[0]
        page.set_viewport_size({"width": width, "height": 800})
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


@pytest.fixture(scope="module")
def log_report(log_model, log):
    return ok.report(log_model, log)


@pytest.fixture(scope="module")
def ledger_report(ledger_model, ledger):
    return ok.report(ledger_model, ledger[0])


def is_green(page):
    colour = page.locator(".verdict").evaluate("e => getComputedStyle(e).borderTopColor")
    red, green, blue = map(int, colour[4:-1].split(","))
    return green > max(red, blue)


def test_the_first_screen_tells_each_episode_and_one_can_be_chosen(
    visit, log_report, log_model, log
):
    page, found = visit(log_report.html), log_model.episodes(log).filter("flagged")
    links = page.locator(".episodes a")
    assert (
        page.locator(".verdict h2").inner_text() == "Abnormal 3 episodes, the last still going on."
    )
    starts, ends = (found[name].dt.to_string("%F %R").to_list() for name in ("start", "end"))
    assert page.locator(".from").all_inner_texts() == starts
    assert page.locator(".to").all_inner_texts() == [*ends[:2], "still going on"]
    assert links.locator(".names :first-child").all_inner_texts() == ["flow", "load", "meter"]
    assert links.last.bounding_box()["y"] < 500

    shown = page.locator(".episode:visible figcaption b")
    assert shown.first.inner_text() == "meter"
    links.first.press("Enter")
    assert shown.all_inner_texts() == ["flow"] and page.locator("#episode-1 .band[d]").is_visible()
    page.locator("#episode-1 a").press("Enter")
    rows = [int(text) - 1 for text in page.locator(".rows th + td:visible").all_inner_texts()]
    assert len(rows) == 15 and all(100 <= row < 146 for row in rows)
    page.emulate_media(media="print")
    assert page.locator(".episode:visible").count() == 3


def test_records_are_grouped_and_their_suspect_cells_marked(visit, ledger_report, ledger):
    page, (table, heavy) = visit(ledger_report.html), ledger
    assert page.locator(".sheet tbody b").first.inner_text().startswith("weight: ")
    marked = page.locator(".sheet tbody").first.locator("mark").all_inner_texts()
    assert len(marked) == 3 and all(float(text) > 75 for text in marked)
    page.get_by_role("link", name="<i>east").press("Enter")
    assert set(table["order_id"].gather(heavy)) <= set(names(page))
    assert set(table.filter(pl.col("order_id").is_in(names(page)))["shop"]) == {"<i>east"}
    page.keyboard.press("Enter")
    page.get_by_role("link", name="new level").click()
    assert sorted(names(page)) == table.filter(item="sprocket")["order_id"].to_list()


def test_a_log_with_a_dead_sensor_is_not_green(visit):
    def dead(table):
        return changed(table, "flow", np.arange(len(table)) % 10 > 0, lambda x: x * np.nan)

    good, new = (
        plant(*each).select("time", "flow", heat=pl.col("flow").reverse())
        for each in [(600,), (200, 600, 1)]
    )
    model = ok.Hotelling(time="time", alpha=0.001)
    assert is_green(visit(ok.report(model.fit(good), new).html))
    for training in good, dead(good):
        page = visit(ok.report(model.fit(training), dead(new)).html)
        assert not is_green(page) and "flow is blank in" in page.locator(".verdict").inner_text()


def test_a_comparison_of_useless_methods_crowns_none(visit):
    rng = np.random.default_rng(0)
    table, labels = rng.normal(size=(400, 3)), np.arange(400) % 8 == 0
    page = visit(ok.report(ok.compare(table, labels, [ok.Hotelling(), ok.KNN()], n_draws=2)).html)
    assert page.locator(".verdict h2").inner_text() == "No method beats chance."
    assert "guessing gives 0.500" in page.locator(".meaning").inner_text()
    assert page.locator("tfoot").inner_text().split() == ["Guessing", "0.500", "0.222", "0.222"]


def test_a_click_in_a_dense_chart_opens_the_row_under_it(visit):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(3000, 2))
    table[1500:1540, 0], table[1500:1540, 1] = 5 + 0.02 * rng.permutation(40), 0
    model = ok.Hotelling(alpha=1e-5).fit(rng.normal(size=(2000, 2)))
    page = visit(ok.report(model, table, max_rows=30).html)
    chart = page.locator("#chart .chart > svg")
    centre = """mark => {
        mark.ownerSVGElement.scrollIntoView();
        const box = mark.getBoundingClientRect();
        return [mark.dataset.row, box.x + box.width / 2, box.y + box.height / 2];
    }"""
    for mark in chart.locator("circle").all()[::4]:
        row, *place = mark.evaluate(centre)
        page.mouse.click(*place)
        assert page.evaluate("document.activeElement.closest('.open').id") == f"row-{row}"
    _, x, y = chart.locator("circle").first.evaluate(centre)
    page.mouse.move(x, y + 10)
    assert "not among those listed" in page.locator(".readout").inner_text()


def test_a_search_finds_a_value_or_says_what_it_searched(visit, ledger_report, ledger):
    page, (table, heavy) = visit(ledger_report.html), ledger
    row, note = table.row(heavy[4], named=True), page.locator(".scope")
    assert not note.is_visible()
    for spelling in repr(row["weight"]), f"{row['price']:.5f} east {row['order_id']}":
        page.get_by_role("searchbox").fill(spelling)
        assert names(page) == [row["order_id"]]
    page.get_by_role("searchbox").fill(table["order_id"][int(heavy[4]) + 2])
    assert names(page) == [] and "listed rows are searched" in note.inner_text()


def test_nothing_scrolls_sideways_at_320_pixels(
    visit, report, comparison, log_report, ledger_report
):
    for each in report, ok.report(comparison), log_report, ledger_report:
        page = visit(each.html, width=320)
        page.evaluate(
            "document.querySelectorAll('.detail, .episode').forEach(e => e.hidden = false)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_the_command_takes_only_a_pages_name_and_tells_only_the_files(
    visit, good, today, tmp_path, monkeypatch, capfd
):
    def check(name):
        files = [tmp_path / "good.csv", tmp_path / "today.csv"]
        return run_here(
            capfd, monkeypatch, "check", *files, "-m", "pca", "--report", tmp_path / name
        )

    refused = check("page.pdf")  # before it looks for the inputs
    assert refused.code == 2 and "Name it page.html. For a PDF, print" in refused.err
    assert not (tmp_path / "page.pdf").exists()
    good.write_csv(tmp_path / "good.csv")
    today.write_csv(tmp_path / "today.csv")
    assert check("page.html").code == 0
    page = visit((tmp_path / "page.html").read_text("utf-8"))
    assert page.locator("h1").inner_text() == "today.csv" and tmp_path.name not in page.content()
    assert page.locator("#components figcaption b").all_inner_texts() == ["T²", "Q"]

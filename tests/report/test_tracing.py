"""Finding when it went wrong, and who said what; and reading that on a phone or on paper."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.report.streams import noisy, played
from tests.support.browser import PHONE, cells, legend, overflows, tab
from tests.support.programs import cli

SPIKE = 1_000  # the round at 2024-02-11 16:00


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    """The report's address, and the weights that made the prediction at the spike."""
    folder, lines = tmp_path_factory.mktemp("prices"), ["round,ann,bob,outcome"]
    for hour, (a, b) in enumerate(np.random.default_rng(0).normal(40, 3, (2_400, 2)).round(2).tolist()):
        said = "41.5,38.25,-130.5" if hour == SPIKE else f"{a},{b},{0.7 * a + 0.3 * b:.2f}"
        lines.append(f"{(datetime(2024, 1, 1) + timedelta(hours=hour)).isoformat()},{said}")
    table, report, weights = (folder / name for name in ("prices.csv", "out.html", "weights.csv"))
    table.write_text("\n".join(lines))
    cli("replay", table, "--block", 24, "--rule", "mlpol", "--report", report)
    cli("replay", table, "--block", 24, "--rule", "mlpol", "--weights", weights)
    used = weights.read_text().splitlines()[1 + SPIKE].split(",")[-2:]
    return report.as_uri(), [f"{float(weight):.1%}" for weight in used]


def ticks(page, chart):
    return page.locator(f"#{chart} text.across").all_text_contents()


def test_the_worst_round_is_listed_with_who_said_what(page, prices):
    address, (ann, bob) = prices
    page.goto(address)
    assert "24 rounds at a time" in page.text_content(".lead + .remark")
    assert {"Feb 2024", "Mar 2024"} <= set(ticks(page, "loss"))
    page.click("#worst button")
    assert page.text_content("#round h3") == "Round 2024-02-11 16:00"
    assert sorted(cells(page, "round")) == [["ann", "41.5", ann], ["bob", "38.25", bob]]
    assert legend(page, "weights") == {"ann": ann, "bob": bob}
    assert legend(page, "predictions")["outcome"] == "−130.5"
    assert page.locator(".cursor").count() == 5

    page.locator("#loss .plot").press("ArrowRight")
    assert page.text_content("#round h3") == "Round 2024-02-11 17:00"
    page.fill("#round input", "2024-01-02 03:00")
    page.press("#round input", "Enter")
    assert page.text_content("#round h3") == "Round 2024-01-02 03:00"


def test_a_drag_or_a_key_zooms_every_chart(page, prices):
    page.goto(prices[0])
    whole = ticks(page, "regret")
    page.locator("#predictions .plot").scroll_into_view_if_needed()
    plot = page.locator("#predictions .plot")
    plot.drag_to(plot, source_position={"x": 100, "y": 50}, target_position={"x": 200, "y": 50})
    assert all(re.fullmatch(r"\d+ Jan", tick) for tick in ticks(page, "regret") + ticks(page, "weights"))
    plot.press("Escape")
    assert ticks(page, "regret") == whole
    plot.press("+")
    assert ticks(page, "regret") != whole


def test_a_finger_zooms_and_chooses(browser, prices):
    with tab(browser, viewport=PHONE, has_touch=True) as page:
        page.goto(prices[0])
        page.tap("#predictions .plot")
        expect(page.locator("#round h3")).not_to_have_text("Round 2024-02-11 16:00")
        y, screen = (
            page.locator("#predictions .plot").bounding_box()["y"] + 130,
            page.context.new_cdp_session(page),
        )
        for type, places in (("Start", [100]), ("Move", [120]), ("Move", [150]), ("End", [])):
            points = [{"x": x, "y": y} for x in places]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{type}", "touchPoints": points})
        expect(page.get_by_label("Zoom out")).to_be_enabled()
        assert not overflows(page)


def test_the_list_sorts_filters_follows_and_prints(page, show):
    summary, trace = played(noisy(3, 30), rule="mlpol")
    losses = (summary.baseline_loss * (0.505 + i / 100) for i in range(53))
    show({f"s{i}": (replace(summary, loss=loss), trace) for i, loss in enumerate(losses)})
    names = page.locator("#streams a .name")
    page.goto(f"{page.url}#stream=s45")
    expect(page.locator("#streams .pager")).to_contain_text("41–53")
    assert page.title() == "s45 · test · streamlearn"
    page.click("#streams button:has-text('vs plain')")
    assert names.first.text_content() == "s52"
    page.click("#streams button:has-text('Worse')")
    assert names.all_text_contents() == ["s52", "s51", "s50"]
    page.click("#streams button:has-text('All')")

    page.evaluate("""addEventListener("beforeprint", () => window.printed = [
        document.querySelectorAll("#streams a").length,
        document.querySelector("#predictions svg").viewBox.baseVal.width])""")
    page.pdf()
    listed, width = page.evaluate("window.printed")
    assert listed == 53
    assert 600 < width < 700  # so the paper does not shrink its text

    page.set_viewport_size(PHONE)
    page.locator("#streams nav").evaluate("list => list.scrollTop = 500")
    page.click("#streams [aria-label='Next page']")
    assert page.locator("#streams nav").evaluate("list => list.scrollTop") == 0
    page.goto(page.url.replace("s45", "s99"))
    expect(page.locator("main")).to_contain_text("No such stream")


def test_close_figures_are_told_apart_beside_a_huge_one(page, show):
    advice = {"ann": 1.08341, "bob": 1.08344, "wild": 5000.5}
    show({"s": played([(advice, 1.08343 + 0.5)] * 2, rule="mean")})
    assert [row[1] for row in cells(page, "round")] == ["1.08341", "1.08344", "5,000.5"]
    assert [row[5] for row in cells(page, "experts")] == ["0.50002", "0.49999", "4,998.91657"]


def test_bands_and_their_coverage_are_drawn(page, show):
    advice = {"ann": {"0.1": 1.5, "0.5": 2.5, "0.9": 4.5}}
    show({"s": played([(advice, outcome) for outcome in (1.0, 2.0, 3.0, 5.0)], rule="mean")})
    assert legend(page, "predictions")["quantiles 0.1 to 0.9"] == "1.5 to 4.5"
    assert legend(page, "coverage") == {"at or below": "75.0%", "level": "90.0%"}
    assert "50.0% of outcomes fell between" in page.text_content("#coverage")

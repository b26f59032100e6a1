"""The live page, in Chromium, against a real daemon and broker."""

import asyncio
import json
import re
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from streamlearn.daemon.page_listing import Listing, Order
from streamlearn.daemon.recent_rejections import RecentRejections
from streamlearn.messages import Rejection
from tests.support.browser import MARKUP, PHONE, cells, chromium, legend, overflows, tab

ROUND = {"advice": {"ann": "up", "bob": "down", "cy": "down"}, "outcome": "up"}


@pytest.fixture
def page(need):
    with chromium(need("chromium")) as browser, tab(browser) as page:
        yield page


def test_the_page_follows_the_daemon_through_good_and_bad(page, broker, client, start_daemon):
    daemon = start_daemon(broker.url)
    page.set_viewport_size(PHONE)
    page.goto(daemon.url)
    expect(page.locator("#health")).to_have_text(f"Connected{broker.url}")
    expect(page.locator("main")).to_contain_text("No streams yet")

    client.ask("market", {"round": 1, **ROUND})
    expect(page.locator("h2")).to_contain_text("market")
    assert legend(page, "loss")["plain vote"] == "1"
    client.ask("market", [{"round": number, **ROUND} for number in (2, 3)])
    expect(page.locator("#loss .round")).to_have_text("Round 3")
    assert legend(page, "loss").items() >= {"plain vote": "3", "best expert: ann": "0"}.items()

    client.send("market", {"round": 3, "outcome": "down"})
    detail = client.wait("rejected/market")[0]["detail"]
    expect(page.locator("#rejections li")).to_contain_text(["conflict"])
    assert detail in page.text_content("#rejections li")

    for name in (*(f"site/{number}" for number in range(25)), MARKUP):
        client.send(name, {"round": 1, "advice": {MARKUP: "up"}, "outcome": "up"})
    expect(page.locator("#streams .pager")).to_contain_text("1–20 of 27")
    page.click("#streams [aria-label='Next page']")
    expect(page.locator("#streams a")).to_have_count(7)
    page.locator("#streams input").press_sequentially("SCRIPT")
    expect(page.locator("#streams a .name")).to_have_text([MARKUP])
    expect(page.locator("#streams input")).to_be_focused()
    page.click("#streams a")
    expect(page.locator("#experts .who")).to_have_text([MARKUP])
    assert page.evaluate("window.ran") is None
    assert not overflows(page)

    client.send(MARKUP, {"delete": True})
    expect(page.locator("main")).to_contain_text("No such stream")
    broker.stop()
    expect(page.locator(".pill")).to_have_text("Broker disconnected")
    daemon.kill()
    expect(page.get_by_role("alert")).to_contain_text("The daemon is not answering")
    daemon.start(ready=False)
    expect(page.locator(".pill")).to_have_text("Broker disconnected")
    broker.start()
    expect(page.locator(".loss")).to_contain_text("the broker had lost our session")
    expect(page.locator(".pill.warn")).to_be_visible()


def test_an_operator_traces_rounds_and_slips(page, broker, client, start_daemon):
    daemon = start_daemon(broker.url)
    crowd = {f"e{number}": "up" for number in range(600)}
    client.ask("first", {"round": 1, "advice": {**crowd, " Zoë": "down"}, "outcome": "up"})
    client.ask("market", [{"round": 1, **ROUND}, {"round": "next", "advice": ROUND["advice"]}])
    page.goto(daemon.url)
    page.fill("#experts input", "zoe")
    expect(page.locator("#experts .who")).to_have_text(["Zoë"])

    page.click("#streams a:has-text('market')")
    expect(page).to_have_title("market · live · streamlearn")
    expect(page.locator("#waiting td").first).to_have_text("next")
    expect(page.locator("#round")).to_contain_text("none yet")
    page.fill("#round input", "1")
    page.press("#round input", "Enter")
    expect(page.locator("#round h3")).to_have_text("Round 1")
    assert sorted(cells(page, "round")) == [[name, said, "33.3%"] for name, said in ROUND["advice"].items()]

    client.send("market", {"round": "nxt", "outcome": "up"})
    expect(page.locator("#rejections li")).to_contain_text([re.compile(r"\d:\d\d.*'up'.*market · round nxt")])
    page.go_back()
    expect(page.locator("h2")).to_contain_text("first")

    curve = {
        "round": "mon",
        "targets": ["2025-01-07T00:00Z", "2025-01-07T01:00Z"],
        "advice": {"ann": [1.5, 2.5]},
    }
    client.ask("load", curve)
    client.send("load", {"target": "2025-01-07T00:00Z", "outcome": 3.5})
    page.click("#streams a:has-text('load')")
    expect(page.locator("#curve")).to_contain_text("2 steps, 1 of them without an outcome yet")
    assert legend(page, "curve") == {"prediction": "2.5", "outcome": "–"}
    page.locator("#steps .plot").press("ArrowLeft")
    assert legend(page, "steps") == {"auto": "4", "plain mean": "4"}


def test_a_flood_of_rejections_hides_no_other():
    recent = RecentRejections()
    recent.add("s", Rejection("conflict", "the one that matters", 1), 0)
    for number in range(60):
        recent.add("s", Rejection("bad_json", f"at byte {number}", None), number)
    assert [(one.reason, one.count) for one in recent.latest_first()] == [("bad_json", 60), ("conflict", 1)]
    for number in range(60):
        recent.add(f"site/{number}", Rejection("late", "too late", 1), number)
    assert recent.latest_first()[-1].detail == "the one that matters"


def test_the_list_is_sorted_filtered_and_follows_a_stream():
    losses = {f"s{loss}": (1, loss, 25) for loss in range(50)}
    streams = {
        name: SimpleNamespace(core=SimpleNamespace(losses=lambda x=x: x)) for name, x in losses.items()
    }
    order = Order(sort="margin", descending=True, only="worse")
    listing = asyncio.run(Listing().page(streams, order, 0, 20, follow="s27"))
    assert [row.name for row in listing["rows"]] == ["s29", "s28", "s27", "s26"]


def test_it_is_read_only_and_shows_no_secret(broker, start_daemon):
    daemon = start_daemon(broker.url.replace("//", "//operator:hunter2@"))
    for path in ("/", "/live.json"):
        status, text = daemon.get(path)
        assert status == 200
        assert not re.search("hunter2|operator", text)
        with closing(HTTPConnection("127.0.0.1", daemon.port)) as connection:
            connection.request("POST", path)
            assert connection.getresponse().status == 405
    assert json.loads(text)["broker"] == broker.url
    assert daemon.get("/live.json?offset=-1")[0] == daemon.get("/live.json?count=many")[0] == 400


def test_a_search_of_100_000_streams_lets_other_work_run_and_streams_go():
    stream = SimpleNamespace(core=SimpleNamespace(losses=lambda: (0, 0, 0)))
    streams = {f"Site/{number}": stream for number in range(100_000)}

    async def search_while_deleting():
        search = asyncio.create_task(Listing().page(streams, Order("site/9999"), 0, 20))
        turns = 0
        while not search.done():
            await asyncio.sleep(0)
            streams.pop("Site/9999", None)
            turns += 1
        return search.result(), turns

    listing, turns = asyncio.run(search_while_deleting())
    assert [row.name for row in listing["rows"]] == [f"Site/9999{digit}" for digit in range(10)]
    assert turns >= 50

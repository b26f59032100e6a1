"""The report as a reader meets it: written to a file, and opened in Chromium."""

import re

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from streamlearn import Learner
from streamlearn.learner.history.history import History
from streamlearn.messages import Summary
from streamlearn.report import Ranked, Ranking, check_writable
from streamlearn.store import migration
from tests.report.streams import noisy, played
from tests.support.browser import MARKUP, PHONE, cells, legend, overflows
from tests.support.programs import cli

# Under square loss ann loses 1, 1, 0; bob 9, 9, 4; their mean 1, 4, 1.
BY_HAND = [({"ann": 1.5, "bob": 5.5}, 2.5), ({"ann": 2.5, "bob": 4.5}, 1.5), ({"ann": 0.5, "bob": 2.5}, 0.5)]


def colours_of(page, name):
    entries = page.locator(".legend li, .who").filter(has_text=name).locator(".swatch")
    return entries.evaluate_all("swatches => swatches.map((swatch) => swatch.style.color)")


def test_replay_writes_a_page_with_the_figures_worked_by_hand(page, tmp_path):
    table, report = tmp_path / "prices.csv", tmp_path / "out.html"
    table.write_text("ann,bob,outcome\n" + "".join(f"{a['ann']},{a['bob']},{y}\n" for a, y in BY_HAND))
    cli("replay", table, "--rule", "mean", "--report", report)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())

    assert page.title() == "prices.csv · streamlearn"
    assert page.text_content(".lead") == (
        "Over 3 rounds, mean had as much square loss as the plain mean, "
        "and 3.0 times as much as the best expert (ann)."
    )
    assert legend(page, "loss") == {"mean": "6", "plain mean": "6", "best expert: ann": "2"}
    assert legend(page, "difference") == {"mean": "0", "plain mean": "0", "best expert: ann": "−4"}
    assert legend(page, "regret") == {"regret": "4"}
    assert "no bound" in page.text_content("#regret")
    assert legend(page, "predictions") == {"prediction": "1.5", "outcome": "0.5"}
    assert cells(page, "experts") == [
        ["ann", "50.0%", "3", "0.6667", "0.8165", "0.6667", "4.000"],
        ["bob", "50.0%", "3", "7.3333", "2.7080", "2.6667", "−16.000"],
    ]
    page.hover("#loss .plot")  # its middle is the second round
    assert legend(page, "loss") == {"mean": "5", "plain mean": "5", "best expert: ann": "2"}
    assert requests == [report.as_uri()]


def test_a_path_that_cannot_be_written_fails_before_the_input_is_read(tmp_path):
    done = cli("replay", tmp_path / "absent.csv", "--report", tmp_path / "nowhere" / "out.html", status=1)
    assert "cannot write the report" in done.stderr


def test_checking_a_path_leaves_it_as_it_was(tmp_path):
    (tmp_path / "old.html").write_text("old")
    for name in ("old.html", "new.html"):
        check_writable(tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.html": "old"}


def test_labels_show_their_misses_and_the_bound(page, show):
    outcomes = ["up", "up", "down", "up", "sideways"]
    summary, trace = played([({"ann": "up"}, outcome) for outcome in outcomes], rule="rwm")
    show({"s": (summary, trace)})
    assert [page.locator(f"#predictions .{mark}").count() for mark in ("hit", "miss")] == [3, 2]
    assert page.locator("#predictions text.up").all_text_contents() == ["up", "(others)"]
    assert float(legend(page, "regret")["bound"]) == pytest.approx(summary.regret_bound, rel=1e-3)
    assert "outcome of 2 rounds" in page.text_content(".alert")


def test_a_negative_weight_is_drawn_below_zero(page, show):
    values = np.random.default_rng(1).normal(size=(300, 2)).tolist()
    show({"s": played([({"a": a, "b": b}, 2 * a - b) for a, b in values], rule="ridge")})
    weights = {name: float(text.replace("−", "-")) for name, text in legend(page, "weights").items()}
    assert weights == pytest.approx({"a": 2, "b": -1}, abs=0.05)
    assert "−1" in page.locator("#weights text.up").all_text_contents()


@pytest.mark.parametrize(("retired", "left"), [(["bob"], {"ann": "50.0%"}), (["ann", "bob"], {})])
def test_weights_are_still_shares_after_a_retirement(page, show, retired, left):
    show({"s": played(BY_HAND, retired, rule="mean")})
    assert legend(page, "weights") == left
    assert "coefficients" not in page.text_content("#weights .remark")


def test_an_expert_keeps_its_colour_across_charts_and_streams(page, show):
    with_newcomer = [({"abe": 9.5, **advice}, outcome) for advice, outcome in BY_HAND]
    show({"first": played(BY_HAND, rule="mean"), "second": played(with_newcomer, rule="mean")})
    ann = colours_of(page, "ann")
    assert ann == [ann[0]] * 5
    page.click("#streams a:has-text('second')")
    expect(page.locator("h2")).to_have_text("second")
    assert colours_of(page, "ann") == ann
    assert len({colours_of(page, name)[0] for name in ("abe", "ann", "bob")}) == 3


def test_markup_stays_text_and_nothing_else_may_run(page, show):
    stream = played([({MARKUP: MARKUP, "__proto__": "b"}, MARKUP)], rule="rwm")
    ranking = Ranking([Ranked(MARKUP, 1, "rule")], toml=MARKUP)
    show({MARKUP: stream, "other": stream}, title=MARKUP + "\udcff", notes=[MARKUP], ranking=ranking)
    for place in (
        "title",
        "h1",
        "h2",
        ".lead",
        "#ranking",
        "#streams",
        "#weights",
        "#experts",
        "#notes",
        "#round",
        "pre",
    ):
        assert MARKUP in page.text_content(place)
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 2]
    policy = page.get_attribute("meta[http-equiv]", "content")
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert not re.search("unsafe|connect-src", policy)


def test_a_ranking_leads_best_first(page, show):
    ranking = [
        Ranked("ridge", float("nan"), "rule"),
        Ranked("plain mean", 2.0, "baseline"),
        Ranked("mean", 2.0, "rule"),
        Ranked("boa", 1.5, "rule"),
        Ranked("best mix", 1.0, "hindsight"),
    ]
    show(
        {"s": played(BY_HAND, rule="mean")},
        ranking=Ranking(ranking, {"s": "bob"}, "--rule boa", "[defaults]"),
    )
    assert (
        page.text_content(".lead")
        == "boa is the best of 2 rules, with 25% lower square loss than the plain mean."
    )
    assert page.locator(".card").first.get_attribute("id") == "ranking"
    assert "best expert: bob" in legend(page, "loss")
    assert "pass --rule boa" in page.text_content("#ranking")
    assert "Bernstein" in page.text_content("#ranking .winner .remark")
    page.locator("#ranking td .remark").evaluate_all("remarks => remarks.forEach((one) => one.remove())")
    assert cells(page, "ranking") == [
        ["best mix in hindsight", "", "1.0000", "−50%"],
        ["boa best rule", "", "1.5000", "−25%"],
        ["plain mean baseline", "", "2.0000", ""],
        ["ridge ", "", "–", "–"],
    ]


@pytest.mark.parametrize(
    "rounds",
    [BY_HAND[:1], noisy(3, 40, 1e30), noisy(3, 40, 1e-30), [({"x" * 250: 0.5}, 0.5)] * 3],
    ids=["one round", "huge", "tiny", "no loss and a long name"],
)
def test_extremes_are_drawn_inside_their_plots_on_a_phone(page, show, rounds):
    page.set_viewport_size(PHONE)
    show({"s": played(rounds, rule="mlpol")})
    inside = """plots => plots.map((plot) => {
        const [marks, box] = [plot.querySelector(".marks").getBBox(), plot.viewBox.baseVal];
        return marks.width > 0 && marks.y >= 0 && marks.x + marks.width <= box.width
            && marks.y + marks.height <= box.height && plot.querySelectorAll("text.up").length > 1;
    })"""
    assert page.locator(".plot svg").evaluate_all(inside) == [True] * 5
    assert not re.search("NaN|Infinity|undefined|null", page.inner_html("#page"))
    assert not overflows(page)


def test_a_history_of_store_format_1_is_drawn(page, show):
    points = [np.array([n, n, n, 2 * n, 0, np.nan, 1.5, 2.5, 0.75, 0.25, 0, -n]).tobytes() for n in (1, 2)]
    old = msgspec.to_builtins({"capacity": 128, "stride": 1, "due": 3, "points": points})
    learner = Learner(rule="mean")
    for number, (advice, outcome) in enumerate(BY_HAND):
        learner.predict(number, advice)
        if number == 2:
            stored = msgspec.json.encode(migration._history(old))
            learner._core.model.keep_history(msgspec.json.decode(stored, type=History))
        learner.learn(number, outcome)
    show({"s": (learner.summary(), learner._core.trace(128))})
    page.hover("#loss .plot")
    assert page.text_content("#weights .round") == "Scored round 2"
    assert legend(page, "weights") == {"ann": "75.0%", "bob": "25.0%"}
    assert legend(page, "loss")["plain mean"] == "4"


def test_a_stream_with_nothing_scored_says_so(page, show):
    show({"empty": (Summary(), None), "waiting": played([({"ann": 1.5}, None)], rule="mean")})
    page.click("#streams a:has-text('waiting')")
    expect(page.locator("main")).to_contain_text("Waiting for the outcome of 1 round.")
    assert cells(page, "experts") == [["ann", "100.0%", "0", "–", "0.000"]]


def test_ten_thousand_experts_can_be_paged_and_searched(page, show):
    show({"s": played(noisy(10_000, 4), rule="mlpol")})
    assert len(legend(page, "weights")) == 10
    assert "The other 9,990 hold" in page.text_content("#weights")
    page.click("#experts th button:has-text('Expert')")
    page.click("#experts [aria-label='Next page']")
    assert page.locator("#experts .who").all_text_contents() == [f"expert {i}" for i in range(15, 30)]
    page.fill("#experts input", "T 9876")
    assert page.locator("#experts .who").all_text_contents() == ["expert 9876"]


def test_53_long_streams_of_427_experts_all_have_charts(page, show):
    summary, trace = played(noisy(427, 230), rule="mlpol")
    show({f"stream {i}": (summary, trace) for i in range(53)})
    page.fill("#streams input", "52")
    page.click("#streams a")
    expect(page.locator("h2")).to_have_text("stream 52")
    assert page.locator(".plot").count() == 5
    assert "of 427" in page.text_content("#experts .pager")


def test_of_ten_thousand_streams_all_are_listed_and_the_longest_charted(page, show):
    summary, trace = played(noisy(10, 250), rule="mlpol")
    streams = {f"stream {i}": (summary, trace) for i in range(9_999)}
    show({**streams, "longest": (replace(summary, rounds=10_000_000), trace)})
    assert page.text_content("h2") == "longest"
    assert "of 10,000" in page.text_content("#streams .pager")
    page.fill("#streams input", "9998")
    page.click("#streams a")
    expect(page.locator("main")).to_contain_text("did not fit in this file")

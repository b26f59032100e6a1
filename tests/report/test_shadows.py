"""Shadows on both pages, in Chromium."""

import json

from playwright.sync_api import expect

from tests.support.browser import MARKUP, chromium, tab
from tests.support.programs import cli


def test_both_pages_tell_a_better_shadow_from_the_experts(need, start_daemon, broker, client, tmp_path):
    daemon = start_daemon(broker.url, "--rule", "mean", "--shadow", MARKUP, "--shadow", "v3")
    advice = {"ann": 2.5, "bob": 4.5, MARKUP: 1.5, "v3": 9.5}
    client.ask("s", [{"round": n, "advice": advice, "outcome": 1.0, "meta": MARKUP} for n in range(100)])
    (export := tmp_path / "export.jsonl").write_text(cli("export", "--state-dir", daemon.state_dir).stdout)
    cli("replay", export, "--report", report := tmp_path / "report.html")
    with chromium(need("chromium")) as browser, tab(browser) as page:
        for address in (report.as_uri(), daemon.url):
            page.goto(address)
            expect(page.locator("#shadows td:first-child")).to_have_text([MARKUP, "v3"])
            expect(page.locator("#shadows td:last-child")).to_have_text(["better", "worse"])
            expect(page.locator("#experts tbody tr")).to_have_count(2)
            expect(page.locator(".verdict").first).to_contain_text("the best expert (ann)")
        expect(page.locator("#round dd").last).to_have_text(json.dumps(MARKUP, ensure_ascii=False))

"""Runs docs/guides/day-ahead.md."""

import json
from pathlib import Path

from tests.support.programs import cli, wait_until
from tests.test_guides import follow  # noqa: F401


def test_a_backtest_goes_live_and_a_price_is_corrected(follow, client):  # noqa: F811
    daemon, printed = follow("day-ahead.md")
    assert "known to rounds issued after its target time" in printed and "mean loss by step" in printed
    assert Path("backtest.csv").read_text().startswith("stream,round,step,target,prediction,q0.1,q0.9\n")
    answer = client.wait("predictions/price")[0]
    assert len(answer["prediction"]) == 24 and all(one["0.1"] < one["0.9"] for one in answer["quantiles"])
    night, noon = answer["prediction"][2] - 2, answer["prediction"][12] - 12
    assert night < 60 < noon  # ann, who says 58, leads by night, and bob, who says 62, by day
    wait_until(lambda: daemon.summaries()["price"]["rounds"] == 28 * 24 + 1)
    exported = map(json.loads, cli("export", "--state-dir", "daemon-state").stdout.splitlines())
    assert [line["outcome"] for line in exported if line.get("revise")] == [95.5]

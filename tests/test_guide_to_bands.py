"""Runs docs/guides/bands.md."""

from pathlib import Path

from tests.support.programs import wait_until
from tests.test_guides import follow  # noqa: F401


def test_a_table_of_quantiles_becomes_a_live_band(follow, client):  # noqa: F811
    daemon, printed = follow("bands.md")
    assert "2 rounds of quantiles" in printed and "coverage" in printed
    assert Path("band.csv").read_text().startswith("stream,round,prediction,q0.1,q0.5,q0.9\n")
    wait_until(lambda: daemon.metric("rounds_total", stream="sales") == 3)
    answer = client.wait("predictions/sales")[0]
    assert list(answer["quantiles"]) == ["0.1", "0.5", "0.9"]
    assert answer["prediction"] > (46 + 35) / 2  # ann has earned more weight

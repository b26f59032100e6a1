"""A challenger's whole life, with real programs."""

import json
import random
import signal

import pytest

from tests.support.programs import cli, summaries, wait_until

SETTINGS = '[streams.s]\nrule = "mlpol"\nwait_for = ["a", "b", "v2"]\nshadow = {}\n'


def messages(rounds, order=None):
    """Separate senders, in any order, with one that no setting names."""
    draw = random.Random(rounds.start)
    for round in rounds:
        truth, noise = draw.gauss(10, 3), {"a": 2, "b": 3, "v2": 0.5, "stranger": 4}
        for name in order or draw.sample(list(noise), 4):
            yield {
                "round": round,
                "advice": {name: draw.gauss(truth, noise[name])},
                "meta": {name: "<i>\x1b"},
            }
        yield {"round": round, "outcome": truth}


def write(path, lines):
    path.write_text("".join(json.dumps({"stream": "s", **line}) + "\n" for line in lines))
    return path


def test_it_is_scored_found_better_promoted_and_replayed(start_daemon, broker, client, tmp_path):
    (config := tmp_path / "settings.toml").write_text(SETTINGS.format('["v2"]'))
    daemon = start_daemon(broker.url, "--config", config)
    recording = write(tmp_path / "before.jsonl", messages(range(300)))
    cli("publish", recording, "--broker", broker.url, "--rate", 1000)
    daemon.kill()
    daemon.start()
    before = daemon.summaries()["s"]
    v2, labels = before["experts"]["v2"], {"stream": "s", "expert": "v2"}
    assert (v2["shadow"], v2["weight"], v2["rounds"]) == (True, 0, 300)
    assert daemon.metric("shadow_advantage_low", **labels) == v2["advantage"]["low"] > 0
    assert [one["meta"] for one in client.predictions("s")[:300]] == [{"a": "<i>\x1b", "b": "<i>\x1b"}] * 300
    assert summaries("replay", recording, "--config", config)["s"] == before
    assert "95% low" in cli("inspect", "--state-dir", daemon.state_dir).stdout
    told = cli("inspect", "--state-dir", daemon.state_dir, "--round", 7).stdout
    assert '"a": "<i>\\u001b"' in told

    config.write_text(SETTINGS.format("[]"))
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.metric("expert_weight", **labels) > 0.7)
    assert daemon.metric("expert_rounds_total", **labels) == 300
    assert daemon.metric("loss_total", stream="s") == before["loss"]
    client.ask("s", list(messages(range(300, 320))))
    daemon.kill()
    after = daemon.summaries()["s"]
    assert (after["experts"]["v2"]["rounds"], after["experts"]["stranger"]["shadow"]) == (320, True)

    (export := tmp_path / "export.jsonl").write_text(cli("export", "--state-dir", daemon.state_dir).stdout)
    assert summaries("replay", export)["s"] == after
    other = summaries("replay", export, "--rule", "mean")["s"]["experts"]
    assert (other["v2"]["weight"], other["v2"]["rounds"]) == (pytest.approx(1 / 3), 320)


def test_a_delayed_replay_is_the_same_with_a_shadow_and_never_scores_hindsight(tmp_path):
    lines, shadowed = [], []
    for round in range(30):
        advice, outcome = (
            {"round": round, "advice": {"a": round % 3 + 0.5, "b": 1.5}},
            {"round": round, "outcome": 2},
        )
        lines += [advice, outcome]
        shadowed += [
            {"round": round + 2, "advice": {"v2": 2}},
            advice,
            outcome,
            {"round": round, "advice": {"v3": 2}},
        ]
    flags = "--rule", "mlpol", "--delay", 3
    plain = summaries("replay", write(tmp_path / "plain.jsonl", lines), *flags)["s"]
    flags += "--shadow", "v2", "--shadow", "v3"
    found = summaries("replay", write(tmp_path / "shadowed.jsonl", shadowed), *flags)["s"]
    assert found["experts"].pop("v2")["rounds"] == 28
    assert found == plain

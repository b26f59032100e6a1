"""A recording that is played in bulk must give what the engine gives, line by line."""

import json
from datetime import datetime, timedelta
from random import Random

import numpy as np
import pytest

from streamlearn.backtest.files import replay
from streamlearn.backtest.files.chunks import play_chunks
from streamlearn.backtest.files.messages import play_messages
from streamlearn.backtest.files.run import Run
from streamlearn.errors import InputError
from streamlearn.learner.history.history import REPORT_POINTS
from streamlearn.recordings.chunk import Irregular
from streamlearn.recordings.recording import open_recording
from streamlearn.recordings.writers.predictions import PredictionWriter
from streamlearn.settings import Limits, Settings, parse
from streamlearn.store import export
from tests.support.made_up import SETTINGS, messages
from tests.support.rig import Rig


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("streamlearn.recordings.messages.regular_lines.PIECE_BYTES", 6_000)
    monkeypatch.setattr("streamlearn.recordings.formats.source._PIECE_FOR_EACH_STREAM", 0)


@pytest.fixture
def play(tmp_path):
    def play(how, lines, **settings):
        source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
        text = (
            lines if isinstance(lines, bytes) else "".join(json.dumps(one) + "\n" for one in lines).encode()
        )
        source.write_bytes(text)
        with open_recording(source) as recording, PredictionWriter(output) as writer:
            play.run = Run(recording, parse(settings, Settings), writer=writer, history_points=REPORT_POINTS)
            play.backtest = how(play.run)
        return play.backtest.summaries, list(map(json.loads, output.read_text().splitlines()))

    return play


def one_by_one(run):
    return play_messages(run, None)


def interleaved(*streams):
    lines = [
        (at / len(its), one | {"stream": f"s{s}"})
        for s, its in enumerate(streams)
        for at, one in enumerate(its)
    ]
    return [line for _, line in sorted(lines, key=lambda one: one[0])]


@pytest.mark.parametrize("latest", [0, 3, 150])
@pytest.mark.parametrize(("kind", "settings"), SETTINGS)
def test_outcomes_may_come_late_and_in_any_order(play, kind, settings, latest):
    lines = interleaved(messages(kind, 500, latest), messages(kind, 60, latest, seed=1))
    expected, charted = play(one_by_one, lines, defaults=settings), play.backtest.traces["s0"].moments
    assert play(play_chunks, lines, defaults=settings) == expected
    for name in ("ids", "losses", "weights"):
        np.testing.assert_array_equal(
            getattr(play.backtest.traces["s0"].moments, name), getattr(charted, name)
        )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("kind", "settings"), SETTINGS)
def test_odd_lines_change_nothing_either(play, kind, settings, seed):
    lines = messages(kind, 100, 9, odd=0.015, seed=seed)
    assert play(replay.replay_recording, lines, defaults=settings) == play(
        one_by_one, lines, defaults=settings
    )


@pytest.mark.parametrize(("kind", "settings"), SETTINGS)
def test_an_outcome_is_learnt_before_the_next_rounds_newcomer_joins(play, kind, settings):
    lines = []
    for whole in messages(kind, 80, 0):
        lines += [whole | {"outcome": None}, whole | {"advice": None}]
    assert play(play_chunks, lines, defaults=settings) == play(one_by_one, lines, defaults=settings)


def test_streams_of_numbers_and_of_labels_share_a_file(play):
    lines = interleaved(*(messages(kind, 300, 5) for kind in ("number", "label", "sign")))
    assert play(play_chunks, lines) == play(one_by_one, lines)


def test_a_class_id_is_no_quantity_for_standing_beside_another_streams_decimals(play):
    ids = [{"round": f"r{t}", "advice": {"a": t % 3, "b": 1}, "outcome": t % 3} for t in range(9)]
    assert play(play_chunks, interleaved(ids, messages("number", 9, 0)))[0]["s0"].kind == "label"


def test_a_recording_may_start_midway_and_an_outcome_may_come_first(play):
    lines = messages("number", 300, 30)[100:]
    lines.insert(
        5, lines.pop(next(at for at, one in enumerate(lines) if one["round"] == "r250" and "outcome" in one))
    )
    expected = play(one_by_one, lines)
    assert play(play_chunks, lines) == expected
    assert "no round has this id" in play.run.notices[0]


@pytest.mark.parametrize("where", [1, 400])
@pytest.mark.parametrize("whole", [False, True])
def test_a_second_outcome_is_left_to_the_engine(play, where, whole):
    lines = messages("number", 300, 0 if whole else 5)
    first = next(at for at, one in enumerate(lines) if "outcome" in one and ("advice" in one) == whole)
    lines.insert(first + where, {"round": lines[first]["round"], "outcome": 99.5})
    with pytest.raises(Irregular):
        play(play_chunks, lines)


def test_rounds_that_a_daemon_would_have_dropped_are_dropped(play):
    lines, limits = messages("number", 300, 100), {"open_rounds": 20}
    found = play(replay.replay_recording, lines, limits=limits)
    assert found == play(one_by_one, lines, limits=limits) and found[0]["default"].unscored > 100


@pytest.mark.parametrize(("kind", "settings"), SETTINGS)
def test_an_export_is_played_in_bulk_unless_other_predictions_were_published(
    play, monkeypatch, kind, settings
):
    rig = Rig(defaults=settings)
    rig.send(messages(kind, 200, 9))
    exported = b"".join(export.recording(rig.store, {"s": rig.engine.streams["s"].core.learning()}, Limits()))
    with monkeypatch.context() as patch:
        patch.setattr("streamlearn.backtest.files.messages.play_messages", None)
        assert play(replay.replay_recording, exported)[0] == {"s": rig.summary()}
    header, _, rest = exported.partition(b"\n")
    trimmed = header + b"\n" + rest[rest.index(b'{"round":"r100","advice"') :]
    published = [json.loads(line).get("prediction") for line in trimmed.splitlines()]
    found = play(replay.replay_recording, trimmed)[1]
    assert [one["prediction"] for one in found] == [one["prediction"] for one in published if one]


def test_meta_is_written_as_meta(play):
    lines = [{"round": 1, "advice": {"a": 1.5}, "meta": {"id": 7}}]
    assert play(replay.replay_recording, lines)[1] == [
        {"stream": "default", "round": 1, "prediction": 1.5, "meta": {"id": 7}}
    ]


def table_of_curves(every, intervals):
    """Curves of 3 to 6 hours, in two streams. Some advice and some outcomes are missing."""
    random, start = Random(0), datetime(2025, 1, 1)
    outcomes = [random.choice(["", *[round(random.gauss(5, 2), 2)] * 9]) for _ in range(500)]
    experts = [f"{name}{end}" for name in "abc" for end in (["-lo-80", "", "-hi-80"] if intervals else [""])]
    rows = [["unique_id", "cutoff", "ds", "y", *experts]]
    for curve in range(60):
        issued, steps = curve * every, random.randint(3, 4 + 2 * (curve > 20))
        for stream, hour in ((stream, issued + 1 + step) for stream in "xy" for step in range(steps)):
            awake = {"a": True, "b": random.random() < 0.8, "c": curve > 30}
            advice = [round(random.gauss(5, 2), 2) if awake[name[0]] else "" for name in experts]
            rows.append(
                [
                    stream,
                    start + timedelta(hours=issued),
                    start + timedelta(hours=hour),
                    outcomes[hour],
                    *advice,
                ]
            )
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("every", [1, 6])
@pytest.mark.parametrize(("intervals", "settings"), [(False, {}), (False, SETTINGS[1][1]), (True, {})])
def test_a_table_of_curves_is_played_as_its_messages_are(tmp_path, monkeypatch, every, intervals, settings):
    monkeypatch.setattr("streamlearn.recordings.tables.curve_chunks.BATCH_CELLS", 500)
    (source := tmp_path / "curves.csv").write_text(table_of_curves(every, intervals))
    found, output = [], tmp_path / "out.jsonl"
    for how in (play_chunks, one_by_one):
        with open_recording(source) as recording, PredictionWriter(output) as writer:
            summaries = how(Run(recording, parse({"defaults": settings}, Settings), writer=writer)).summaries
        found.append((summaries, output.read_text()))
    assert found[0] == found[1]


@pytest.mark.parametrize("settings", [{}, {"loss": "percentage", "rule": "mlpol"}])
def test_shadows_are_scored_to_the_same_bits(play, settings):
    lines, chosen = messages("number", 300, 0), settings | {"shadow": ["a", "e"]}
    assert play(play_chunks, lines, defaults=chosen) == play(one_by_one, lines, defaults=chosen)


@pytest.mark.parametrize("alone", [range(200), range(100, 300)], ids=["first", "last"])
def test_a_shadow_may_be_alone_for_long(play, alone):
    said = [{"v2": 1.5} if t in alone else {"a": 2.5, "b": 3.5, "v2": 1.5} for t in range(300)]
    lines = [{"round": t, "advice": advice, "outcome": 2.0} for t, advice in enumerate(said)]
    summaries, _ = found = play(replay.replay_recording, lines, defaults={"shadow": ["v2"]})
    assert found == play(one_by_one, lines, defaults={"shadow": ["v2"]})
    assert summaries["default"].experts["v2"].rounds == 100
    with pytest.raises(InputError, match="shadows have no vote"):
        play(replay.replay_recording, lines, defaults={"shadow": ["a", "b", "v2"]})


@pytest.mark.parametrize("field", ["round", "stream"])
@pytest.mark.parametrize("name", ["x" * 300, "\uffffx"], ids=["long", "reserved"])
def test_a_name_that_a_daemon_would_have_refused_is_refused(play, field, name):
    lines = messages("number", 20, 0)
    lines[7][field] = name

    def attempt(how):
        try:
            return play(how, lines)
        except InputError as error:
            return str(error)

    assert attempt(replay.replay_recording) == attempt(one_by_one)


def test_a_rounding_error_is_not_the_label_0(play):
    lines, chosen = messages("sign", 60, 0), {"rule": "wm"}
    lines[50]["outcome"] = 0.1 + 0.2 - 0.3
    assert play(play_chunks, lines, defaults=chosen) == play(one_by_one, lines, defaults=chosen)


def test_meta_is_passed_over_where_nothing_echoes_it(tmp_path, play):
    lines = [one | {"meta": {"sender": 7}} for one in messages("number", 100, 5)]
    expected = play(one_by_one, lines)[0]
    with open_recording(tmp_path / "in.jsonl") as recording:
        assert play_chunks(Run(recording)).summaries == expected

import json
import math
import random

import pytest

from streamlearn.errors import InputError
from streamlearn.messages import Recorded
from streamlearn.recordings.chunk import Irregular
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import open_recording

NOW = 1_750_000_000.0


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def messages_of(path, **options):
    with open_recording(path, ReadOptions(**options)) as recording:
        return list(recording.messages())


@pytest.mark.parametrize("values", [[1.5, 2, None], ["up", "down", None], [1, True, "1", 1.5]])
def test_whole_rounds_are_read_as_columns_while_experts_come_and_go(save, read, small_batches, values):
    chance = random.Random(1)
    rounds = []
    for number in range(200):
        names = ["ann", 'b"ob' if number > 150 else "bob", f"guest {number // 40}"]
        advice = {name: chance.choice(values) for name in chance.sample(names, 2)}
        rounds.append({"round": number, "advice": advice, "outcome": chance.choice(values)})
        if number % 50 == 49:
            rounds[-1]["stream"] = "other"
    assert read(save(lines(*rounds[:90]) + "\n" + lines(*rounds[90:]), "rounds.jsonl")) == [
        (
            each.get("stream", "default"),
            each["round"],
            {k: v for k, v in each["advice"].items() if v is not None},
            each["outcome"],
        )
        for each in rounds
    ]


@pytest.mark.parametrize(
    "last",
    [
        {"round": 100, "outcome": 1},
        {"round": 0, "advice": {"ann": 1}},
        {"round": "0", "advice": {"ann": 1}},
        {"round": 2**70, "advice": {"ann": 1}},
        {"round": 100, "advice": [1]},
        {"round": 100, "advice": {"ann": {"H": 1}}},
        {"round": 100, "advice": {"ann": 1}, "kind": "number"},
        {"round": 100, "advice": {"ann": 1}, "retire": ["ann"]},
        [{"round": 100, "advice": {"ann": 1}}],
    ],
)
def test_anything_but_a_new_whole_round_is_left_to_the_messages(save, small_batches, last):
    path = save(lines(*({"round": n, "advice": {"ann": 1}} for n in range(100)), last), "rounds.jsonl")
    with open_recording(path) as recording:
        with pytest.raises(Irregular):
            list(recording.chunks())
        assert len(list(recording.messages())) == 101


def test_settings_come_first_and_a_batch_is_taken_apart(save):
    path = save(
        lines({"settings": {"seed": 3}}, [{"round": 1, "advice": [2]}, {"round": 1, "outcome": 2}]), "export"
    )
    with open_recording(path, ReadOptions(stream="s")) as recording:
        assert recording.settings == {"seed": 3}
        assert list(recording.messages()) == [
            (2, Recorded(round=1, advice=[2], stream="s")),
            (2, Recorded(round=1, outcome=2, stream="s")),
        ]


def test_the_nan_that_python_writes_is_accepted(save):
    path = save(lines({"round": 1, "advice": {"a": math.nan, "b": math.inf, "c": 1}, "outcome": math.nan}))
    with open_recording(path) as recording:
        ((_, message),), (chunk,) = recording.messages(), recording.chunks()
    assert (message.advice["b"], message.outcome) == (math.inf, None)
    assert [chunk.columns.value(cell) for cell in chunk.columns.advice[0, 1:]] == [math.inf, 1]


def test_experts_are_chosen_by_glob(save, read):
    path = save(lines({"round": 1, "advice": {"DNN 1": 1, "LEAR": 2}}))
    assert read(path, experts=("DNN*",)) == [("default", 1, {"DNN 1": 1}, None)]
    with pytest.raises(InputError, match="matches no expert"):
        messages_of(path, experts=("GAM*",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"round": 2, "adv', "truncated"), ('{"round": 2.5}', r"\$\.round"), ('{"time": "noon"}', "'noon'")],
)
def test_a_bad_line_is_named(save, text, cause):
    with pytest.raises(InputError, match=f"rounds.jsonl, line 3: .*{cause}"):
        messages_of(save(f'{{"round": 1, "advice": [1]}}\n\n{text}', "rounds.jsonl"))


@pytest.mark.parametrize("stray", ["2099-01-01T00:00:00Z", 0])
@pytest.mark.parametrize(("position", "neighbour"), [(0, 1), (2, 1), (4, 3)])
def test_a_stray_time_takes_its_neighbours(save, stray, position, neighbour):
    times = [NOW + 60 * n for n in range(5)]
    written = [stray if n == position else time for n, time in enumerate(times)]
    times[position] = times[neighbour]
    path = save(lines(*({"round": n, "advice": [1], "time": time} for n, time in enumerate(written))))
    assert [message.time for _, message in messages_of(path)] == times


def test_a_long_pause_is_not_stray(save):
    times = [NOW, NOW + 1, None, NOW + 9e6, NOW + 9e6 + 1, NOW + 2e7]
    path = save(lines(*({"round": n, "advice": [1], "time": time} for n, time in enumerate(times))))
    assert [message.time for _, message in messages_of(path)] == times


def test_verbose_mosquitto_sub_output(save):
    text = (
        "sl/status/daemon online\n"
        'sl/rounds/north/wind farm {"round": 1, "advice": {"ann": 2}}\n'
        'sl/predictions/north/wind farm {"round": 1, "prediction": 2}\n'
        "home/temperature 21.5 C\n"
    )
    assert messages_of(save(text, "bus.log"), prefix="sl") == [
        (2, Recorded(round=1, advice={"ann": 2}, stream="north/wind farm")),
        (4, Recorded(topic="home/temperature", payload="21.5 C", stream="default")),
    ]


def test_json_mosquitto_sub_output(save):
    delivery = {"tst": "1970-01-02T01:00:00.000000Z+0100", "topic": "streamlearn/rounds/s", "retain": 0}
    text = lines(
        {**delivery, "retain": 1, "payload": '{"round": 0, "advice": [1]}'},
        {**delivery, "payload": '{"round": 1, "advice": [1]}'},
        {**delivery, "payload": {"round": 1, "outcome": 2}},
    )
    assert messages_of(save(text, "bus.log")) == [
        (2, Recorded(round=1, advice=[1], stream="s", time=86400.0)),
        (3, Recorded(round=1, outcome=2, stream="s", time=86400.0)),
    ]


ROUNDS = [
    {"round": day, "stream": "north", "time": day * 86400.0, "advice": {"a": day + 0.5}, "outcome": 2.5}
    for day in range(1, 5)
]
AS_SAVED = {
    "a pretty array": json.dumps(ROUNDS, indent=2),
    "pretty objects": "\n".join(json.dumps(one, indent=2) for one in ROUNDS),
    "an array with a message a line": "[" + ",\n".join(map(json.dumps, ROUNDS)) + "]",
    "newest first": lines(*reversed(ROUNDS)),
    "ids as floats": lines(*({**one, "round": float(one["round"])} for one in ROUNDS)),
    "a space after the stream": lines(*ROUNDS[:2], *({**one, "stream": "north "} for one in ROUNDS[2:])),
    "units": lines(*({**one, "outcome": "2.5 °C"} for one in ROUNDS)),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_rounds_as_they_were_really_saved_read_like_the_clean_ones(save, form):
    with open_recording(save(AS_SAVED[form], "rounds.json")) as recording:
        assert repr([message for _, message in recording.messages()]) == repr(
            [Recorded(**one) for one in ROUNDS]
        )


def test_a_fault_in_pretty_json_is_placed_at_its_message(save):
    text = json.dumps([ROUNDS[0], {**ROUNDS[1], "time": "noon"}], indent=2)
    with pytest.raises(InputError, match="line 11: the time 'noon'"), open_recording(save(text)) as recording:
        list(recording.messages())


def test_an_outcome_that_is_unavailable_leaves_the_advice(save):
    with open_recording(save(lines({**ROUNDS[0], "outcome": "unavailable"}))) as recording:
        assert [(one.advice, one.outcome) for _, one in recording.messages()] == [({"a": 1.5}, None)]
        with pytest.raises(Irregular):
            list(recording.chunks())


def test_a_value_in_a_message_may_be_declared_missing(save):
    path = save(lines({"round": 1, "advice": {"a": -999.0, "b": 1}, "outcome": -999}))
    with open_recording(path, ReadOptions(missing=("-999",))) as recording:
        assert [(one.advice, one.outcome) for _, one in recording.messages()] == [({"a": None, "b": 1}, None)]

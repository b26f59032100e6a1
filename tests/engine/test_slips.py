"""Typing slips earn a remark; a sender's habits do not."""

import pytest

from streamlearn.engine.slips import meant_field
from tests.support.rig import Rig

VOTE = {"ann": "up", "bob": "down"}


@pytest.fixture
def slipping():
    rig = Rig()
    rig.send({"round": 1, "advice": VOTE})
    yield rig
    rig.close()


@pytest.mark.parametrize(
    ("message", "reason", "value"),
    [
        ({"round": 1, "outcome": "upp"}, "unknown_outcome", "upp"),
        ({"round": 2, "advice": VOTE, "outcome": "upp"}, "unknown_outcome", "upp"),
        ({"round": 2, "advice": VOTE, "outcom": "up"}, "unknown_field", "outcom"),
        ({"round": 1, "advise": VOTE, "outcome": "up"}, "unknown_field", "advise"),
        ({"round": 11, "outcome": "up"}, "unknown_round", "up"),
    ],
)
def test_a_slip_is_accepted_with_a_remark(slipping, message, reason, value):
    [remark] = [answer for answer in slipping.send(message) if "reason" in answer]
    assert (remark["reason"], remark["round"], remark["accepted"]) == (reason, message["round"], True)
    assert repr(value) in remark["detail"]


def test_only_near_misses_are_slips():
    typed = ("Outcome", "outcomes", "otucome", "advise", "rund", "device", "income", "")
    assert list(map(meant_field, typed)) == ["outcome"] * 3 + ["advice", "round", None, None, None]


def test_a_senders_own_fields_pass_in_silence_and_hide_no_slip(slipping):
    extras = {"device": {"id": 7}, "sound": 1, 'odd"name': 2}
    for round in (2, 3):
        assert slipping.reasons({"round": round, "advice": VOTE, "outcome": "up", **extras}) == []
    assert slipping.reasons({"round": 4, "advice": VOTE, "outcom": "up", "device": 7}) == ["unknown_field"]
    for round in range(5, 90):
        assert slipping.reasons({"round": round, "advice": VOTE, "outcome": "up", f"field {round}": 0}) == []
    assert slipping.summary().rounds == 87


def test_outcomes_that_always_come_first_earn_one_remark(slipping):
    reasons = []
    for round in range(2, 50):
        reasons += slipping.reasons({"round": round, "outcome": "up"})
        reasons += slipping.reasons({"round": round, "advice": VOTE})
    assert reasons == ["unknown_round"]

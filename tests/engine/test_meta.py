import pytest

from streamlearn.store.export import explain_round
from tests.support.rig import Rig

MEAN = {"rule": "mean"}


@pytest.mark.parametrize("meta", [{"model": "<b>é</b>\n", "n": [1, None]}, "text", 0, False, 10**30, []])
@pytest.mark.parametrize("advice", [1.5, [1.5, 2.5]])
def test_it_is_echoed_and_a_resend_gets_the_first(tmp_path, meta, advice):
    rig = Rig(tmp_path, defaults=MEAN)
    due = [{"round": 1, "prediction": advice, "meta": meta}]
    assert rig.send({"round": 1, "advice": {"a": advice}, "meta": meta}) == due
    rig.send({"round": 1, "outcome": advice, "meta": "label"})
    rig.crash()
    assert rig.send({"round": 1, "advice": {"a": advice}, "meta": "again"}) == due
    told = explain_round(rig.engine.streams["s"].archive, "1")
    assert (told["meta"], told["outcome_meta"]) == (meta, "label")


def test_one_past_the_limit_is_left_out_and_the_round_goes_on():
    rig = Rig(defaults=MEAN)
    remark, prediction = rig.send({"round": 1, "advice": {"a": 1.5}, "meta": "x" * 4096})
    assert (remark["reason"], remark["accepted"]) == ("too_large", True)
    assert "limits.meta = 4KB" in remark["detail"]
    assert prediction == {"round": 1, "prediction": 1.5}


def test_what_only_python_writes_is_storable(tmp_path):
    rig = Rig(tmp_path, defaults=MEAN)
    rig.send(b'{"round": 1, "advice": {"a": 1.5}, "meta": [NaN, 1e999]}')
    assert rig.reasons(b'{"round": 2, "advice": {"a": 1.5}, "meta": "\\ud800"}') == ["bad_message"]
    rig.crash()
    assert rig.send({"round": 1, "advice": {"a": 1.5}})[0]["meta"] == [None, None]


def test_separate_senders_objects_are_merged_and_a_shadows_is_not(tmp_path):
    rig = Rig(tmp_path, defaults={"wait_for": ["a", "b", "c"], "deadline": "1s", **MEAN})
    for name in ("v2", "a", "b"):
        rig.send({"round": 1, "advice": {name: 1.5}, "meta": {name: 1, "by": name}})
    rig.crash()
    assert rig.advance(2)[0]["meta"] == {"a": 1, "b": 1, "by": "a"}
    assert explain_round(rig.engine.streams["s"].archive, "1")["shadow_meta"] == {"v2": 1, "by": "v2"}

import json
import subprocess
import sys

import pytest

from streamlearn.errors import SettingsError
from streamlearn.pac import DecisionList, Threshold, load_model

VERSION_1 = {
    "model": "decision-list",
    "version": 1,
    "columns": ["known", "size", "folder"],
    "rules": [
        {"feature": "known", "holds": True, "answer": "Ham"},
        {"feature": "folder", "equals": "Inbox", "holds": False, "answer": "Spam"},
    ],
    "default": "Ham",
    "may_be_unknown": ["folder"],
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(VERSION_1))
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("features", "answer"),
    [
        *(({"known": yes, "folder": "junk"}, "Ham") for yes in ("Y", "yes ", "TRUE", True, 1, 1.0, "1.0")),
        *(({"known": no, "folder": "junk"}, "Spam") for no in ("n", "False", False, 0, "0")),
        ({"known": "N", "folder": " INBOX"}, "Ham"),
        ({"known": "N", "folder": None}, "Ham"),
        ({"known": "Y"}, None),
        *(({"known": unusable, "folder": "junk"}, None) for unusable in (None, "", "maybe", [1], 10**400)),
    ],
)
def test_a_list_answers_raw_cells_or_sleeps(path, features, answer):
    assert load_model(path).answer(features) == answer


def test_a_model_names_the_columns_it_reads(path):
    assert load_model(path).features == ("known", "folder")
    assert load_model(path).columns == ("known", "size", "folder")


def test_a_threshold_answers_numbers_or_sleeps():
    model = Threshold().fit([1, 5], [False, True]).model_
    cells = [5, "4.9", None, "warm", float("nan")]
    assert [model.answer({"x0": cell}) for cell in cells] == [True, False, None, None, None]


@pytest.mark.parametrize("learner", [DecisionList(), Threshold()])
def test_a_saved_model_is_loaded_unchanged(learner, path):
    learner.fit([0, 1] * 50, [3, 4] * 50).save(path)
    assert load_model(path) == learner.model_


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"version": 2, "model": "forest"}', "format version 2"),
        (b'{"version": 1, "model": "threshold"}', "damaged"),
        (b'{"version": 1, "mod', "damaged"),
        (b"\xff\xfe", "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        load_model(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SettingsError, match=r"absent\.json: No such file"):
        load_model(tmp_path / "absent.json")


def test_reading_models_imports_nothing_heavy():
    code = "import sys, streamlearn.pac.models; sys.exit(bool({'numba', 'polars'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)

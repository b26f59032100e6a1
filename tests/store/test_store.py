import hashlib
import random
import sqlite3

import pytest

from streamlearn import SettingsError
from streamlearn.engine.engine import Engine
from streamlearn.errors import StoreError
from streamlearn.store import database
from streamlearn.store.database import FILE, CannotWrite
from streamlearn.store.store import Store
from tests.support.programs import wait_until
from tests.support.rig import Rig


def rounds(count, first=0, seed=0):
    rng = random.Random(seed)
    return [
        {"round": t, "advice": {name: rng.choice("ud") for name in "abc"}, "outcome": rng.choice("ud")}
        for t in range(first, first + count)
    ]


def feed(rig, messages, stream="s"):
    return [
        p
        for start in range(0, len(messages), 500)
        for p in rig.send(messages[start : start + 500], stream)[-1]
    ]


def test_a_crash_loses_only_what_was_not_committed(tmp_path):
    rig, steady, messages = Rig(tmp_path), Rig(), rounds(13_000)
    expected = feed(steady, messages)
    assert feed(rig, messages[:12_300]) == expected[:12_300]
    rig.send(b"junk")
    rig.engine.receive("s", b'{"round": 12300, "advice": {"never": "seen"}}', 0.0)
    rig.crash()
    assert feed(rig, messages) == expected
    assert rig.summary() == steady.summary()
    assert (rig.engine.counters.duplicates, rig.engine.counters.rejected) == (12_300, {"bad_json": 1})


def test_ids_in_no_order_are_remembered_too(tmp_path):
    rig, messages = Rig(tmp_path), rounds(2_700)
    for message, odd in zip(messages, ["a\0b", "a\0c", "a\1b", "", '"\\', "é😀", "1e3", "007"], strict=False):
        message["round"] = odd
    random.Random(1).shuffle(messages)
    first = feed(rig, messages)
    rig.crash()
    assert feed(rig, messages) == first
    assert rig.summary().rounds == 2_700


def test_recovery_replays_only_the_entries_since_the_snapshot(tmp_path):
    rig = Rig(tmp_path)
    feed(rig, rounds(12_000))
    rig.store.db.execute("UPDATE journal SET crc = 0 WHERE seq < 6000")
    rig.crash()
    assert rig.summary().rounds == 12_000


def test_a_new_rule_is_a_backtest_and_published_predictions_stand(tmp_path):
    rig, backtest, messages = Rig(tmp_path), Rig(defaults={"rule": "wm"}), rounds(1_500)
    published, totals = feed(rig, messages), rig.engine.streams["s"].core.standing().totals
    rig.configure(defaults={"rule": "wm"})
    rig.crash()
    assert feed(backtest, messages) != published
    assert rig.summary() == backtest.summary()
    assert feed(rig, messages) == published
    assert rig.engine.streams["s"].core.standing().totals == totals
    feed(rig, rounds(10, first=1_500))
    assert rig.engine.streams["s"].core.standing().totals.rounds == 1_510


def test_a_kind_given_later_learns_the_rounds_that_were_held(tmp_path):
    rig = Rig(tmp_path)
    assert rig.reasons({"round": 1, "advice": [3, 7], "outcome": 3}) == ["ambiguous_kind"]
    rig.crash()
    rig.configure(defaults={"kind": "number"})
    rig.crash()
    assert (rig.summary().rounds, rig.summary().loss) == (1, 4)
    assert rig.send({"round": 1, "advice": [3, 7]}) == [{"round": 1, "prediction": 5}]


def test_settings_that_fit_none_of_a_streams_rounds_change_no_stream():
    rig = Rig()
    rig.send({"round": 1, "advice": [1.5, 2.5], "outcome": 5}, "numbers")
    feed(rig, rounds(5))
    before = rig.summary("numbers"), rig.summary()
    with pytest.raises(SettingsError, match="stream 's'"):
        rig.configure(defaults={"loss": "absolute"})
    assert (rig.summary("numbers"), rig.summary()) == before


def test_the_journal_keeps_to_its_cap_and_learnt_state_stays(tmp_path):
    rig, steady, messages = Rig(tmp_path, journal_size="200KB"), Rig(), rounds(9_000)
    feed(rig, rounds(3), "quiet")
    published = feed(rig, messages)
    feed(steady, messages)
    rig.crash()
    assert 150_000 < rig.store.size() <= 200 * 1024
    assert (tmp_path / FILE).stat().st_size < 600_000
    assert (rig.summary(), rig.summary("quiet").rounds) == (steady.summary(), 3)
    assert feed(rig, messages[-300:]) == published[-300:]
    with pytest.raises(SettingsError, match=r"no longer reaches back.*keep.*delete"):
        rig.configure(defaults={"rule": "wm"})
    rig.configure(defaults={"rule": "rwm", "epsilon": 0.25})
    assert rig.summary() == steady.summary()


def test_lower_limits_do_not_stop_recovery(tmp_path):
    rig = Rig(tmp_path)
    feed(rig, rounds(2))
    rig.send({"round": "wide", "advice": ["u"] * 9, "outcome": "u"})
    rig.configure(limits={"experts": 3})
    rig.crash()
    assert len(rig.summary().experts) == 12


def test_a_deleted_stream_leaves_nothing(tmp_path):
    rig, messages = Rig(tmp_path), rounds(1_200)
    feed(rig, messages)
    feed(rig, rounds(2), "other")
    rig.send([messages[0] | {"round": "x"}, {"delete": True}, messages[5]])
    rig.crash()
    assert (rig.summary().rounds, rig.summary("other").rounds) == (1, 2)
    assert rig.store.db.execute("SELECT sum(json_array_length(rounds)) FROM journal").fetchone() == (3,)
    assert rig.store.db.execute("SELECT count(*) FROM answered").fetchone() == (3,)


def test_a_commit_that_fails_can_be_tried_again(tmp_path):
    rig, steady, messages = Rig(tmp_path), Rig(), rounds(1_500)
    rig.store.db.execute("PRAGMA max_page_count = 20")
    with pytest.raises(CannotWrite, match="full"):
        rig.send(messages)
    rig.store.db.execute("PRAGMA max_page_count = 1000000")
    assert rig.answers() == steady.send(messages)
    rig.crash()
    assert rig.summary() == steady.summary()


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path):
    rig = Rig(tmp_path)
    feed(rig, rounds(7))
    with pytest.raises(StoreError, match="in use"), Store.open(tmp_path):
        pass
    with Store.read(tmp_path) as reader:
        assert Engine(reader).streams["s"].core.summary() == rig.summary()


def run_sql(statement):
    def spoil(path):
        db = sqlite3.connect(path, isolation_level=None)
        db.execute(statement)
        db.close()

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (run_sql("PRAGMA user_version = 3"), "newer"),
        (run_sql("UPDATE snapshots SET state = zeroblob(50)"), "damaged"),
        (run_sql("DELETE FROM snapshots"), "damaged"),
        (run_sql("UPDATE journal SET entries = CAST(replace(entries, 'u\"', 'd\"') AS BLOB)"), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(b"hello" * 1000), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8192]), "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_untouched(tmp_path, spoil, cause):
    rig = Rig(tmp_path)
    feed(rig, rounds(300))
    rig.close()
    spoil(tmp_path / FILE)
    before = hashlib.sha256((tmp_path / FILE).read_bytes()).digest()
    with pytest.raises(StoreError, match=cause), Store.open(tmp_path) as store:
        Engine(store)
    assert hashlib.sha256((tmp_path / FILE).read_bytes()).digest() == before


def test_the_work_of_a_commit_does_not_grow_with_the_journal(tmp_path):
    def sqlite_steps(cap, filling):
        rig, steps = Rig(tmp_path / cap, journal_size=cap), []
        feed(rig, rounds(filling))
        assert not rig.engine.streams["s"].archive.complete
        rig.store.db.set_progress_handler(lambda: steps.append(1), 100)
        feed(rig, rounds(4_000, first=filling))
        return len(steps)

    assert sqlite_steps("8MB", 40_000) < 1.5 * sqlite_steps("1MB", 6_000)


def test_reading_a_journal_takes_work_in_proportion_to_its_length():
    steps = []
    for pages in (500, 2_000):
        rig, ticks = Rig(), []
        for round in range(pages):
            rig.engine.receive(
                "s", b'{"round": %d, "advice": {"a": "up"}, "outcome": "up"}' % round, float(round)
            )
        rig.store.commit(index=True)
        rig.store.db.set_progress_handler(lambda ticks=ticks: ticks.append(None), 100)
        assert len(list(rig.engine.streams["s"].archive.entries())) == pages
        steps.append(len(ticks))
    assert steps[1] < 5 * steps[0]


def test_the_log_is_copied_into_the_database_while_nothing_is_committed(tmp_path):
    rig = Rig(tmp_path)
    rig.send(
        [{"round": t, "advice": dict.fromkeys("abcdefgh", t / 7), "outcome": 1.5} for t in range(10_000)]
    )
    wait_until(lambda: (tmp_path / "streamlearn.db").stat().st_size > 2**21)
    rig.close()


def test_the_log_stays_short_while_commits_go_on_beside_the_copying(tmp_path):
    rig, advice, sizes = Rig(tmp_path), dict.fromkeys(map(str, range(100)), 1 / 7), []
    for start in range(0, 30_000, 100):
        rig.send([{"round": t, "advice": advice, "outcome": 1.5} for t in range(start, start + 100)])
        sizes.append((tmp_path / "streamlearn.db-wal").stat().st_size)
    rig.crash()
    assert rig.store.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert rig.summary().rounds == 30_000 and max(sizes) < rig.store.size() / 2
    rig.close()


@pytest.mark.parametrize("all_copied", [False, True])
def test_an_open_reader_keeps_a_restart_of_the_log_apart_from_a_copy(tmp_path, all_copied):
    """What `write_ahead.py` relies on."""
    database.create(tmp_path)
    writer, reader, copier = (database.open_to_write(tmp_path) for _ in range(3))
    for row in range(20):
        writer.execute("INSERT INTO outbox VALUES (?, '', '')", (row,))
    if all_copied:
        copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    reader.execute("BEGIN")
    reader.execute("PRAGMA user_version").fetchall()
    _, before, _ = copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    writer.execute("DELETE FROM outbox")
    _, after, copied = copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    assert (after < before, copied) == ((True, 0) if all_copied else (False, before))

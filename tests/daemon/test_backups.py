"""The steps of docs/backups.md, with the page's own commands; and the copies that `restore` takes."""

import gzip
import json
import re
import shlex
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from streamlearn.errors import StoreError
from streamlearn.store.backup import back_up, restore
from streamlearn.store.database import FILE
from streamlearn.store.store import Store
from tests.support.programs import STREAMLEARN, Daemon, cli, summaries, wait_until
from tests.support.rig import Rig

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/backups.md").read_text()
RUN, BACKUP, RESTORE, STANDBY = (shlex.split(one)[1:] for one in re.findall(r"```sh\n(.*)\n```", PAGE))


def whole(round):
    return {"round": round, "advice": {"ann": "up", "bob": "down"}, "outcome": "up" if round % 3 else "down"}


@pytest.fixture
def documented(broker, tmp_path, monkeypatch):
    """documented(words) gives a daemon with that command. All share one port."""
    monkeypatch.chdir(tmp_path)
    first = Daemon(tmp_path, broker.url)
    made = []

    def make(words):
        made.append(daemon := first.standby())
        daemon.command = [*STREAMLEARN, *words, "--broker", broker.url, "--listen", str(first.port)]
        return daemon

    yield make
    for daemon in reversed(made):
        daemon.kill()


def test_a_backup_under_traffic_is_restored_after_a_kill_and_a_resend_completes_it(documented, client):
    daemon, done, sent = documented(RUN).start(), threading.Event(), [whole(0)]
    client.ask("s", sent[0])

    def feed():
        while not done.wait(0.001):
            sent.append(whole(len(sent)))
            client.send("s", sent[-1])

    (feeder := threading.Thread(target=feed, daemon=True)).start()
    cli(*BACKUP)
    done.set()
    feeder.join()
    sent.append(whole(len(sent)))
    client.send("s", sent[-1])
    client.wait_rounds("s", range(len(sent)))
    expected, published = summaries("inspect", "--state-dir", "state"), client.predictions("s")
    assert "stop any standby" in cli(*RESTORE, status=1).stderr
    daemon.kill()
    assert Path(f"state/{FILE}-wal").stat().st_size

    told = cli(*RESTORE).stdout
    assert re.search(r"Resend from 20\d\d-.*Z", told)
    assert 0 < summaries("inspect", "--state-dir", "state")["s"]["rounds"] < len(sent)
    daemon.start()
    client.send("s", sent)
    assert (
        wait_until(
            lambda: next((one for one in client.heard["predictions/s"] if isinstance(one, list)), None)
        )
        == published
    )
    assert summaries("inspect", "--state-dir", "state") == expected
    restore(Path(re.search(r"now in (.*)\.", told)[1]) / FILE, Path("undone"))
    assert summaries("inspect", "--state-dir", "undone") == expected


def test_standbys_take_over_after_a_kill_and_for_an_upgrade(documented, client):
    daemon = documented(STANDBY).start()  # the directory is free
    for turn, how in enumerate((signal.SIGKILL, signal.SIGTERM)):
        standby = documented(STANDBY).stand_by()
        for round in range(200 * turn, 200 * turn + 200):
            client.send("s", whole(round))
            if round % 200 == 100:
                daemon.stop(how)
        client.wait_rounds("s", range(200 * turn + 200))
        daemon = standby
        daemon.wait_ready()
    assert daemon.metric("rounds_total", stream="s") == 400
    assert daemon.metric("broker_sessions_lost_total") == 0
    assert len({json.dumps(one) for one in client.predictions("s")}) == 400
    assert documented(STANDBY).stand_by().stop() == 0


@pytest.fixture
def state(tmp_path):
    rig = Rig(tmp_path / "state")
    rig.send([whole(round) for round in range(50)], now=1_000.0)
    rig.close()
    return tmp_path / "state"


def rounds_in(directory):
    rig = Rig(directory)
    with closing(rig):
        return rig.summary().rounds


def test_a_vacuumed_copy_is_restored_even_from_beside_a_stale_log(state, tmp_path):
    with closing(sqlite3.connect(state / FILE)) as db:
        db.execute("VACUUM INTO ?", (str(tmp_path / "copy.db"),))
    with closing(Rig(state)) as rig:
        rig.send(whole(50))
        stale = (state / f"{FILE}-wal").read_bytes()
    (tmp_path / "copy.db").replace(state / FILE)
    (state / f"{FILE}-wal").write_bytes(stale)
    assert restore(state / FILE, state)[0] == (1, 1_000.0)
    assert rounds_in(state) == 50


@pytest.mark.parametrize("fault", ["empty", "text", "cut short", "a changed entry", "newer"])
def test_a_bad_copy_changes_nothing(state, tmp_path, fault):
    back_up(state, copy := tmp_path / "copy.db")
    if statement := {
        "a changed entry": "UPDATE journal SET crc = 1",
        "newer": "PRAGMA user_version = 99",
    }.get(fault):
        with closing(sqlite3.connect(copy, isolation_level=None)) as db:
            db.execute(statement)
    else:
        copy.write_bytes(
            {"empty": b"", "text": b"hello" * 99, "cut short": copy.read_bytes()[:-5_000]}[fault]
        )
    before = {path.name: path.read_bytes() for path in state.iterdir()}
    with pytest.raises(StoreError, match="nothing has changed"):
        restore(copy, state)
    assert {path.name: path.read_bytes() for path in state.iterdir()} == before


def test_a_backup_replaces_only_a_backup(state, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for taken in (
        notes,
        state / FILE,
        state / f"{FILE}-wal",
        state / "lock",
        tmp_path,
        tmp_path / "no/folder",
    ):
        with pytest.raises(StoreError):
            back_up(state, taken)
    assert back_up(state, tmp_path / "copy.db") == back_up(state, tmp_path / "copy.db")
    assert notes.read_text() == "mine"


def test_a_store_of_format_1_is_copied_as_it_is(tmp_path):
    (tmp_path / FILE).write_bytes(gzip.decompress((ROOT / "tests/store/formats/1.db.gz").read_bytes()))
    contents = back_up(tmp_path, tmp_path / "copy.db")
    assert restore(tmp_path / "copy.db", tmp_path / "new") == (contents, None)
    with closing(sqlite3.connect(tmp_path / "new" / FILE)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    with Store.open(tmp_path / "new") as store:
        assert len(store.journals) == contents.streams > 0

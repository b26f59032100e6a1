"""Waiting, with the rules loaded, for another daemon to let go of the state directory."""

import asyncio
import sqlite3
from contextlib import suppress
from pathlib import Path

import structlog

from streamlearn.daemon.compiler import Compiler, load_likely_rules
from streamlearn.engine.checked_settings import CheckedSettings
from streamlearn.engine.engine import Engine
from streamlearn.store import database
from streamlearn.store.store import Store

log = structlog.get_logger()
_PAUSE = 0.02  # seconds


async def stand_by(checked: CheckedSettings, state_dir: Path, compiler: Compiler) -> sqlite3.Connection:
    """Returns the directory's lock. A store that this version cannot read fails now, not at the takeover."""
    with suppress(database.InUse):
        return database.lock(state_dir)
    await compiler.patiently(lambda: load_likely_rules(checked))
    await compiler.patiently(lambda: _load_stored_rules(state_dir))
    log.info("standing by", state_dir=str(state_dir))
    while True:
        await asyncio.sleep(_PAUSE)
        with suppress(database.InUse):
            lock = database.lock(state_dir)
            log.info("taking over")
            return lock


def _load_stored_rules(state_dir: Path) -> None:
    if (state_dir / database.FILE).exists():
        with Store.read(state_dir) as store:
            Engine(store)

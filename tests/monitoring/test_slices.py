"""A scrape lets the loop run, and copes with what happens meanwhile."""

import asyncio
from types import SimpleNamespace

from streamlearn.daemon import metrics
from streamlearn.engine.checked_settings import check_settings
from streamlearn.engine.engine import Engine
from streamlearn.settings import Settings
from streamlearn.store.store import Store


def test_streams_may_come_and_go_during_a_scrape(monkeypatch):
    monkeypatch.setattr(metrics, "_SLICE", 0.0)
    advice = b'{"round": 1, "advice": ["up"]}'

    async def scrape(engine):
        service = SimpleNamespace(engine=engine, settings=Settings())
        reading = asyncio.create_task(metrics.read_streams(service, started=0.0))
        for _ in range(2):  # it lists the streams, then reads the first
            await asyncio.sleep(0)
        engine.delete("a")
        engine.delete("b")
        engine.receive("d", advice, 1.0)
        return "".join((await reading).pieces())

    with Store.scratch() as store:
        engine = Engine(store)
        engine.configure(check_settings(Settings()), 1.0)
        for name in "abc":
            engine.receive(name, advice, 1.0)
        lines = asyncio.run(scrape(engine)).splitlines()

    assert [line for line in lines if line.startswith("streamlearn_pending_rounds")] == [
        'streamlearn_pending_rounds{stream="a"} 1',
        'streamlearn_pending_rounds{stream="c"} 1',
    ]

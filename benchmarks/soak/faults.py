"""Each fault is a function of the world. Ordinary rounds are on their way when it strikes."""

import re
import signal
import time

from benchmarks.soak.world import EVERYTHING_ALLOWED, SETTINGS, STREAMS
from tests.support.programs import wait_until
from tests.support.wire import MALFORMED

DELETE = {"delete": True}


def kill(world):
    world.daemon.wait_ready()
    world.load()
    time.sleep(world.rng.uniform(0, 0.03))
    world.restart()


def kill_at_any_time(world):
    time.sleep(world.rng.uniform(0, 1))
    world.restart()


def _hand_over(world, how):
    world.daemon.wait_ready()
    standby = world.daemon.standby()
    world.callback(standby.kill)
    standby.stand_by()
    world.load()
    time.sleep(world.rng.uniform(0, 0.03))
    world.daemon.stop(how)
    world.daemon.process = standby.process


def standby_after_a_kill(world):
    _hand_over(world, signal.SIGKILL)


def standby_after_a_stop(world):
    _hand_over(world, signal.SIGTERM)


def cut(world):
    world.daemon.wait_ready()
    world.load()
    time.sleep(world.rng.uniform(0, 0.03))
    world.wire.cut()


def malformed_packet(world):
    world.daemon.wait_ready()
    world.wire.impostures.append(world.rng.choice(list(MALFORMED.values())))
    world.wire.cut()
    wait_until(lambda: not world.wire.impostures, what="the daemon to hang up")


def _unacknowledged(world, stream, *messages):
    """They are committed, and the broker hears nothing of it before a kill or a cut."""
    world.settle()
    world.wire.deaf = True
    for message in messages:
        world.send(stream, message)
    world.wait_sent()
    time.sleep(0.1)
    world.rng.choice([world.restart, world.wire.cut])()


def redelivered_delete(world):
    _unacknowledged(world, "b", world.round(), DELETE, world.round())


def redelivered_retires(world):
    experts = {f"e{number}": "up" for number in range(102)}
    retires = [{"retire": [name]} for name in experts]
    _unacknowledged(world, "c", world.round(**experts), retires, world.round(**experts))


def redelivered_refusals(world):
    late = world.round()
    del late["outcome"]
    _unacknowledged(world, "c", {"round": late["round"], "cancel": True}, late, "not JSON")


def second_delete_uncommitted(world):
    world.send("b", DELETE)
    world.wait_answered("b")
    world.daemon.process.send_signal(signal.SIGSTOP)
    world.send("b", DELETE)
    world.wait_sent()
    world.restart()


def large_answer(world):
    world.send(
        world.rng.choice(STREAMS), [{"round": world.round()["round"], "advice": ["up"]} for _ in range(250)]
    )


def backlog(world):
    world.daemon.kill()
    for _ in range(100):
        world.send("a", [world.round(ann="up", bob="down", dead=[]) for _ in range(40)])
    world.wait_sent()
    world.daemon.start(ready=False)


def broker_restart(world):
    """With an ACL, Mosquitto queues nothing for a restored session until its client is back."""
    world.wait_sent()
    world.daemon.process.send_signal(signal.SIGSTOP)
    world.broker.stop()
    before = len(world.broker.output())
    world.broker.start()
    wait_until(lambda: " as soak " in world.broker.output()[before:])
    world.daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: re.search(r" as streamlearn-\w+ ", world.broker.output()[before:]))


def broker_crash(world):
    """What a broker loses is for senders to resend, so here it holds nothing."""
    world.settle()
    world.broker.kill()
    world.saved.unlink(missing_ok=True)
    world.daemon.kill()
    before = len(world.broker.output())
    world.broker.start()
    wait_until(lambda: " as soak " in world.broker.output()[before:])
    world.client.wait_subscribed()
    world.daemon.start()


def denied_predictions(world):
    """The client may not read them meanwhile either, so nothing is in flight when the rule changes."""
    world.settle()
    world.acl.write_text(f"{EVERYTHING_ALLOWED}topic deny streamlearn/predictions/guarded\n")
    _reload_acl(world)
    world.send("guarded", world.round())
    world.load()
    world.wait_answered("a")
    world.restart()
    world.wait_answered("a")
    world.acl.write_text(EVERYTHING_ALLOWED)
    _reload_acl(world)


def _reload_acl(world):
    before = world.broker.output().count("Reloading config")
    world.broker.process.send_signal(signal.SIGHUP)
    wait_until(lambda: world.broker.output().count("Reloading config") > before)


def _new_kind(world, stream, **advice):
    for _ in range(50):
        world.send(stream, world.round(**advice))
    world.wait_answered("a")
    world.restart()
    world.wait_answered(stream, **advice)


def kill_while_compiling_numbers(world):
    _new_kind(world, "mean/numbers", ann=1.5, bob=2.5)


def kill_while_compiling_distributions(world):
    _new_kind(world, "mean/distributions", ann={"H": 0.5, "A": 0.5}, bob={"H": 0.25, "A": 0.75})


def _revisions(world):
    """Of whole rounds already sent. Each is asked for by advice, which must wait for the rebuild."""
    for stream, round in world.rng.choices(world.loaded, k=5):
        outcome = world.rng.choice(["up", "down"])
        yield stream, [{"round": round, "outcome": outcome, "revise": True}, world.round()]


def kill_while_rebuilding(world):
    world.daemon.wait_ready()
    for stream, batch in _revisions(world):
        world.send(stream, batch)
    time.sleep(world.rng.uniform(0, 0.05))
    world.restart()


def redelivered_revisions(world):
    """Taken twice, the first would undo the second."""
    first = world.round()
    there_and_back = [{"round": first["round"], "outcome": one, "revise": True} for one in ("flat", "up")]
    _unacknowledged(world, "a", first, there_and_back[0], world.round(), there_and_back[1], world.round())


def kill_among_curves(world):
    world.daemon.wait_ready()
    for _ in range(world.rng.randrange(1, 60)):
        world.send_curve()
    time.sleep(world.rng.uniform(0, 0.03))
    world.restart()
    world.send_curve(wait=True)


ANYWHERE = [
    kill,
    kill_at_any_time,
    standby_after_a_kill,
    standby_after_a_stop,
    cut,
    malformed_packet,
    redelivered_delete,
    redelivered_retires,
    redelivered_refusals,
    second_delete_uncommitted,
    large_answer,
    backlog,
    broker_restart,
    broker_crash,
    kill_while_rebuilding,
    redelivered_revisions,
    kill_among_curves,
]
ONCE = [kill_while_compiling_numbers, kill_while_compiling_distributions]


# The faults below are aimed at the engine and the store.


def huge_integers(world):
    for stream in ("a", f"huge/{len(world.sent)}"):
        world.send(stream, world.round(ann="up", bob="down", cy=89441000300012345678))
        world.send(stream, {"round": world.round()["round"], "outcome": 2 * 10**19})
    world.settle()
    assert world.daemon.stop() == 0  # which takes a snapshot
    world.daemon.start()


def nan_in_a_distribution(world):
    advice = {"ann": {"H": 0.5, "A": 0.5}, "bob": {"H": float("nan"), "A": 1.0}}
    world.wait_answered("mean/nan", ann=advice["ann"], bob=advice["ann"])
    world.wait_answered("mean/nan", **advice)
    world.restart()
    world.send(*world.sent[-1])


def batch_over_the_limit(world):
    world.send("a", f"[{'0,' * 3_900_000}0]")


def emptied_cache_file(world):
    world.daemon.kill()
    world.rng.choice(sorted(world.cache.rglob("*.nb[ic]"))).write_bytes(b"")
    world.daemon.start()


def reload_at_the_limit_of_streams(world):
    world.settle()
    mapped = '[streams.{}]\nevery = "1h"\noutcome.topic = "meter"\nexperts.m.topic = "model"\n'
    first = SETTINGS + mapped.format("first")
    world.reload(first)
    world.reload(f"{first}{mapped.format('second')}[limits]\nstreams = 1\n")
    world.daemon.wait_ready()
    world.client.publish("meter", "1").wait_for_publish()
    world.wait_answered("a")
    world.reload(SETTINGS)
    for stream in ("first", "second"):
        world.send(stream, DELETE)


ENGINE = [huge_integers, nan_in_a_distribution]
ENGINE_ONCE = [batch_over_the_limit, emptied_cache_file, reload_at_the_limit_of_streams]

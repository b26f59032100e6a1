"""The time of the last loss, which must be there for a first scrape after an outage."""

import time

from streamlearn.daemon.losses import Losses
from tests.support.programs import wait_until

DROP, SESSION = "broker_last_drop_timestamp_seconds", "broker_last_session_loss_timestamp_seconds"


def test_only_new_drops_count():
    losses, times = Losses(), []
    for now, count in enumerate([7, 7, 9, 9, 0, 2, 1], 1):
        losses.hear_dropped(count, now)
        times.append(losses.dropped_at)
    assert times == [0, 0, 3, 3, 3, 6, 7]


def test_what_was_lost_while_the_daemon_was_down_is_dated_and_remembered(start_broker, start_daemon, connect):
    broker = start_broker("max_queued_messages 5\nsys_interval 1\n")
    daemon, client = start_daemon(broker.url), connect(broker.port)
    wait_until(lambda: daemon.metric("broker_dropped_messages_total") == 0)
    assert daemon.metric(DROP) == daemon.metric(SESSION) == 0
    daemon.stop()
    for round in range(50):
        client.send("s", {"round": round, "advice": ["up"]}).wait_for_publish()
    back = time.time()
    daemon.start()
    assert wait_until(lambda: daemon.metric(DROP)) >= back
    daemon.stop()
    broker.kill()
    broker.start()
    daemon.start()
    assert daemon.metric(SESSION) > daemon.metric(DROP) >= back

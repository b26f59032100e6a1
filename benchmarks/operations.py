"""What a backup costs a daemon under full load, and how long rounds wait for a standby."""

import signal
import statistics
import subprocess
import time

from benchmarks.mqtt import batched, serving, singly, whole
from tests.support.programs import STREAMLEARN


def rate_during_backup(load, daemon):
    """Messages a second, from the command's start to its end; and the seconds that it took."""
    command = [*STREAMLEARN, "backup", daemon.state_dir.parent / "copy.db", "--state-dir", daemon.state_dir]
    loads, rates, started = [singly(whole(5_000)) for _ in range(60)], [], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as backup:
        while backup.poll() is None:
            rates.append(load.flat_out(loads.pop() if loads else singly(whole(5_000))))
    assert backup.returncode == 0
    return statistics.harmonic_mean(rates), time.perf_counter() - started


def usual_rate(load):
    return statistics.harmonic_mean([load.flat_out(singly(whole(5_000))) for _ in range(6)])


def seconds_to_take_over(load, daemon, how):
    """From the signal to the answer to a round that was sent once the daemon had gone."""
    standby = daemon.standby().stand_by()
    started = time.perf_counter()
    daemon.stop(how)
    daemon.process = standby.process
    load.one_at_a_time(singly(whole(1)))
    return time.perf_counter() - started


def seconds_to_restart(load, daemon):
    daemon.kill()
    daemon.start(ready=False)
    return load.one_at_a_time(singly(whole(1)))[0]


def measure(quick):
    with serving() as (load, daemon):
        load.flat_out(singly(whole(20_000), streams=1_000))
        for _ in range(2 if quick else 10):
            load.flat_out(batched(whole(100_000)), ahead=8)
        before, (during, seconds), after = (
            usual_rate(load),
            rate_during_backup(load, daemon),
            usual_rate(load),
        )
        size, usual = (daemon.state_dir.parent / "copy.db").stat().st_size, (before + after) / 2
        what = (
            f"MQTT during a backup of {size / 2**20:.0f} MB, done in {seconds:.1f} s ({during:,.0f} a second)"
        )
        yield what, f"without ({usual:,.0f})", during / usual
        time.sleep(1)  # so that no answer is left to be published again
        restart = seconds_to_restart(load, daemon)
        for how in (signal.SIGKILL, signal.SIGTERM):
            slowest = max(seconds_to_take_over(load, daemon, how) for _ in range(3))
            what = f"a standby's first answer after {how.name}, 1,000 streams, slowest of 3 ({slowest:.2f} s)"
            yield what, f"a restart ({restart:.2f} s)", restart / slowest

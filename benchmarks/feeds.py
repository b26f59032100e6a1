"""Many streams of curves made by the clock: missed ticks, lateness and memory.

python -m benchmarks.feeds [--quick]

A full run lasts ten minutes, since the open curves pile up for one horizon before they level off.
"""

import json
import math
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from random import Random

import paho.mqtt.client as mqtt

from tests.support.programs import Daemon, Mosquitto

STREAMS, STEPS, EXPERTS, EVERY = 200, 96, 5, 5
MOST_MEMORY = 500 * 10**6
SECTION = f"""[streams."site/NAME"]
every = {EVERY}
horizon = {EVERY * STEPS}
outcome = {{ topic = "meter/NAME", aggregate = "mean" }}
experts.f = {{ topic = "forecast/NAME/+", times = "forecasts[].period_end", values = "forecasts[].watts" }}
"""


def power(moment: float) -> float:
    return 2000 + 1000 * math.sin(moment / 100)


def forecast(random: Random, expert: int) -> str:
    """Each expert has a spacing of its own, and reaches past the end of the run."""
    spacing, now = EVERY * (expert + 1), int(time.time())
    ends = range(now, now + 3 * EVERY * STEPS, spacing)
    periods = [{"period_end": end, "watts": random.gauss(power(end), 50 * (expert + 1))} for end in ends]
    return json.dumps({"forecasts": periods})


def measure(quick: bool) -> list[tuple[str, str, float]]:
    ticks, random, delays = 12 if quick else STEPS + 24, Random(0), {}

    def on_prediction(_: object, __: object, message: mqtt.MQTTMessage) -> None:
        curve = json.loads(message.payload)
        tick = datetime.fromisoformat(curve["round"]).timestamp()
        if len(curve["prediction"]) == STEPS and None not in curve["prediction"]:
            delays[message.topic, tick] = time.time() - tick

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (config := Path(folder) / "settings.toml").write_text(
            "".join(SECTION.replace("NAME", str(stream)) for stream in range(STREAMS))
        )
        broker = Mosquitto(folder)
        daemon = Daemon(folder, broker.url, "--config", config)
        stack.callback(broker.start().kill)
        paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        paho.on_message = on_prediction
        paho.connect("127.0.0.1", broker.port)
        paho.subscribe("streamlearn/predictions/#", qos=1)
        paho.loop_start()
        stack.callback(paho.disconnect)
        for stream in range(STREAMS):
            for expert in range(EXPERTS):
                paho.publish(
                    f"forecast/{stream}/{expert}", forecast(random, expert), 1, True
                ).wait_for_publish()
        stack.callback(daemon.kill)
        daemon.start()
        first = (time.time() // EVERY + 2) * EVERY
        while (now := time.time()) < first + (ticks + 1) * EVERY:
            for stream in range(STREAMS):
                paho.publish(f"meter/{stream}", random.gauss(power(now), 20))
            time.sleep(EVERY / 2)
        memory, scored = daemon.peak_memory(), daemon.metric("rounds_total", stream="site/0")
    met = [delay for (_, tick), delay in delays.copy().items() if first <= tick < first + ticks * EVERY]
    what = f"{STREAMS} streams of {STEPS} steps, {ticks} ticks"
    return [
        (
            f"{what}: {len(met):,} curves, {scored:,.0f} steps scored in each",
            "all",
            len(met) / (STREAMS * ticks),
        ),
        (f"{what}: the latest curve, {max(met):.2f} s after its tick", f"{EVERY} s", EVERY / max(met)),
        (f"{what}: peak memory, {memory / 1e6:.0f} MB", f"{MOST_MEMORY / 1e6:.0f} MB", MOST_MEMORY / memory),
    ]


if __name__ == "__main__":
    for what, limit, ratio in measure(quick="--quick" in sys.argv):
        print(f"{what:90} {limit:>8} {ratio:6.2f}×")

"""What a user would write without streamlearn. `python -m benchmarks.peers NAME ARGUMENT` runs one."""

import asyncio
import csv
import json
import socket
import sys


def river_ensemble(names):
    from river import base, ensemble

    class Expert(base.Regressor):
        def __init__(self, name):
            self.name = name

        def learn_one(self, x, y):
            pass

        def predict_one(self, x):
            return x[self.name]

    return ensemble.EWARegressor([Expert(name) for name in names], learning_rate=0.01)


def river_loop(rounds):
    model = None
    for advice, outcome in rounds:
        model = model or river_ensemble(advice)
        model.predict_one(advice)
        model.learn_one(advice, outcome)


def csv_and_river(path):
    with open(path, newline="") as file:
        rows = csv.reader(file)
        names = next(rows)[1:-1]
        river_loop((dict(zip(names, map(float, row[1:-1]), strict=True)), float(row[-1])) for row in rows)


def json_and_river(path):
    with open(path) as file:
        model, waiting = None, {}
        for message in map(json.loads, file):
            if advice := message.get("advice"):
                model = model or river_ensemble(advice)
                model.predict_one(advice)
            if "outcome" in message:
                model.learn_one(advice or waiting.pop(message["round"]), message["outcome"])
            elif advice:
                waiting[message["round"]] = advice


def aiomqtt_and_numpy(port):
    """Randomized weighted majority that stores nothing and awaits each publish."""
    import aiomqtt
    import numpy as np

    async def serve():
        rng, streams = np.random.default_rng(0), {}
        no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
        async with aiomqtt.Client("127.0.0.1", int(port), socket_options=no_delay) as client:
            await client.subscribe("streamlearn/rounds/#", qos=1)
            print("ready", flush=True)
            async for delivery in client.messages:
                stream, message = str(delivery.topic).split("/", 2)[2], json.loads(delivery.payload)
                advice = np.array(list(message["advice"].values()))
                weights = streams.setdefault(stream, np.full(len(advice), 1 / len(advice)))
                answer = {
                    "round": message["round"],
                    "prediction": advice[rng.choice(len(advice), p=weights)].item(),
                }
                await client.publish(f"streamlearn/predictions/{stream}", json.dumps(answer), qos=1)
                weights[advice != message["outcome"]] *= 0.75
                weights /= weights.sum()

    asyncio.run(serve())


def raw_echo(port):
    """The ceiling: answers every round on a bare socket, learning and storing nothing."""
    from benchmarks.load import RawClient
    from streamlearn.bus import packets

    client = RawClient(int(port), "streamlearn/rounds/#")
    print("ready", flush=True)
    answer = b'{"round":1,"prediction":"up"}'
    while True:
        ids = [delivery[2] for delivery in client.read()]
        answers = [packets.publish(b"streamlearn/predictions/s", answer, one, False, True) for one in ids]
        client.socket.sendall(b"".join(answers) + packets.acknowledgements(ids))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])

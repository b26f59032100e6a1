"""Long streams of messages, for checking that the quick ways and the plain one agree."""

from random import Random

SETTINGS = [
    ("number", {}),
    ("number", {"rule": "mlpol", "loss": "percentage", "quantiles": (0.1, 0.9)}),
    ("chance", {"kind": "probability", "rule": "mlpol"}),
    ("label", {}),
    ("sign", {"rule": "wm"}),
    ("distribution", {}),
    ("quantiles", {}),
]
_ODD_VALUES = ["n/a", True, 1e31, 7, 2.5, "new", {"H": 0.2, "X": 0.8}, {"h": 1.0}, {"0.25": 1, "0.75": 2}]


def _shares(random):
    home = round(random.uniform(0, 0.6), 2)
    return random.choices(
        [{"H": home, "D": 0.3, "A": round(0.69 - home, 2)}, {"A": 1 - home, "H": home}], [999, 1]
    )[0]


def _number(random):
    return random.choice([0, *(round(random.gauss(5, 2), 2) for _ in range(20))])


_DRAWS = {
    "number": (lambda random: random.gauss(5, 2), _number),
    "chance": (Random.random, lambda random: random.random() < 0.5),
    "label": (lambda random: random.choice(["up", "down", "Flat"]),) * 2,
    "sign": (lambda random: random.randrange(2),) * 2,
    "distribution": (_shares, lambda random: random.choice("HDA")),
    "quantiles": (lambda random: {level: random.gauss(5, 2) for level in ("0.1", "p50", "0.9")}, _number),
}


def messages(kind, rounds, latest, odd=0.0, seed=0):
    """Outcomes come up to `latest` rounds late, or never. Some experts sleep, and one joins halfway."""
    random, (advise, settle), timed = Random(seed), _DRAWS[kind], []
    for t in range(rounds):
        names = [name for name in "abcde"[: 4 + (t > rounds / 2)] if name == "c" or random.random() < 0.9]
        advice = {name: advise(random) if name == "c" or random.random() < 0.95 else None for name in names}
        outcome, wait = settle(random), random.randrange(latest + 1)
        if random.random() < odd:
            advice["a"] = random.choice(_ODD_VALUES)
        timed.append((t, {"round": f"r{t}", "advice": advice} | ({} if wait else {"outcome": outcome})))
        if wait and random.random() < 0.97:
            timed.append((t + wait - 0.5, {"round": f"r{t}", "outcome": outcome}))
        if random.random() < odd:
            repeat, other = timed[-1][1], f"r{t + random.randrange(-3, 4)}"
            bare = [{"outcome": random.choice(_ODD_VALUES[:6])}, {"cancel": True}, {"retire": ["b"]}]
            timed.append((t, random.choice([repeat, *({"round": other} | one for one in bare)])))
    return [message for _, message in sorted(timed, key=lambda one: one[0])]

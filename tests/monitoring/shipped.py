"""The files that the project ships for monitoring."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "config"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def alert_rules():
    return [rule for group in read_yaml(CONFIG / "alerts.yml")["groups"] for rule in group["rules"]]


def rewritten(text, old, new):
    assert text.count(old) == 1
    return text.replace(old, new)

"""Prediction with expert advice: combine several forecasters, and learn whom to trust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamlearn.errors import InputError, Rejected, SettingsError, StreamlearnError

if TYPE_CHECKING:
    from streamlearn import pac
    from streamlearn.backtest.arrays.compare import compare
    from streamlearn.backtest.arrays.replay import replay
    from streamlearn.backtest.arrays.result import ReplayResult
    from streamlearn.learner.learner import Learner
    from streamlearn.messages import Prediction, Summary
    from streamlearn.settings import Limits

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Learner",
    "Limits",
    "Prediction",
    "Rejected",
    "ReplayResult",
    "SettingsError",
    "StreamlearnError",
    "Summary",
    "compare",
    "pac",
    "replay",
]

# Loaded on first use, so that the command line starts without Numba.
_HOMES = {
    "Learner": "learner.learner",
    "Limits": "settings",
    "Prediction": "messages",
    "ReplayResult": "backtest.arrays.result",
    "Summary": "messages",
    "compare": "backtest.arrays.compare",
    "replay": "backtest.arrays.replay",
}


def __getattr__(name: str) -> Any:
    if name == "pac":
        return import_module("streamlearn.pac")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamlearn' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"streamlearn.{_HOMES[name]}"), name)
    return value

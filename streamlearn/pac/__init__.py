"""Batch learners: fit a small readable rule on past data, and know how far to trust it."""

from typing import TYPE_CHECKING, Any

from streamlearn.pac.models import Model, load_model

if TYPE_CHECKING:
    from streamlearn.pac.estimators import DecisionList, Threshold

__all__ = ["DecisionList", "Model", "Threshold", "load_model"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that reading a model file does not import the learners.
    if name in __all__:
        from streamlearn.pac import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

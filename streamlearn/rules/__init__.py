"""The rules, one to a file. To add one, write its file and list it here."""

from importlib import import_module

from streamlearn.rules.rule import Rule

_FILES = (
    "auto.number",
    "auto.distribution",
    "auto.label",
    "auto.quantiles",
    "rwm",
    "wm",
    "halving",
    "mlpol",
    "mlprod",
    "boa",
    "ewa",
    "fixed_share",
    "ridge",
    "mean",
)
RULES: tuple[Rule, ...] = tuple(import_module(f"{__name__}.{file}").RULE for file in _FILES)

"""The rules, one to a file. To add one, write its file and list it here."""

from streamlearn.rules import auto, boa, ewa, fixed_share, halving, mean, mlpol, ridge, rwm, wm
from streamlearn.rules.rule import Rule

RULES: tuple[Rule, ...] = (
    *auto.RULES,
    rwm.RULE,
    wm.RULE,
    halving.RULE,
    mlpol.RULE,
    boa.RULE,
    ewa.RULE,
    fixed_share.RULE,
    ridge.RULE,
    mean.RULE,
)

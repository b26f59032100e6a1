"""From settings with gaps to a stream's exact kind, rule, loss and parameters."""

from functools import lru_cache
from typing import get_args

from msgspec.structs import replace

from streamlearn.errors import Rejected, SettingsError
from streamlearn.messages import Kind
from streamlearn.rules import RULES
from streamlearn.rules.losses import LOSSES
from streamlearn.rules.rule import Rule
from streamlearn.settings import Learning

KINDS: tuple[Kind, ...] = get_args(Kind)
DEFAULT_RULE: dict[Kind, str] = {"label": "rwm", "number": "auto", "distribution": "auto"}
DEFAULT_LOSS: dict[Kind, str] = {"label": "zero-one", "number": "square", "distribution": "brier"}
RULE_NAMES = tuple(dict.fromkeys(rule.name for rule in RULES))


def _loss_for(settings: Learning, kind: Kind) -> str:
    wants_quantile = kind == "number" and settings.quantile is not None
    return settings.loss or ("pinball" if wants_quantile else DEFAULT_LOSS[kind])


def rules_that_fit(kind: Kind, loss: str) -> list[Rule]:
    if LOSSES[loss][0] != kind:
        return []
    return [rule for rule in RULES if kind in rule.kinds and loss in (rule.losses or LOSSES)]


@lru_cache(maxsize=256)
def rule_for(settings: Learning, kind: Kind) -> Rule | None:
    name = settings.rule or DEFAULT_RULE[kind]
    return next((rule for rule in rules_that_fit(kind, _loss_for(settings, kind)) if rule.name == name), None)


@lru_cache(maxsize=256)
def possible_kinds(settings: Learning) -> list[Kind]:
    """The kinds that the settings leave open. Settings that leave none are refused."""
    if settings.rule not in (None, *RULE_NAMES):
        raise SettingsError(f"unknown rule {settings.rule!r}; choose from {', '.join(RULE_NAMES)}")
    if settings.loss not in (None, *LOSSES):
        raise SettingsError(f"unknown loss {settings.loss!r}; choose from {', '.join(LOSSES)}")
    kinds = [kind for kind in KINDS if settings.kind in (None, kind) and rule_for(settings, kind)]
    if kinds:
        return kinds
    given = [f"{name} {value}" for name in ("kind", "rule", "loss") if (value := getattr(settings, name))]
    kind = settings.kind or (LOSSES[settings.loss][0] if settings.loss else "number")
    loss = _loss_for(settings, kind)
    fitting = ", ".join(rule.name for rule in rules_that_fit(kind, loss))
    losses = ", ".join(name for name, (served, _) in LOSSES.items() if served == kind)
    hint = f"rules for the {loss} loss: {fitting}" if fitting else f"losses for {kind} streams: {losses}"
    raise SettingsError(f"{' and '.join(given)} do not go together; {hint}")


@lru_cache(maxsize=256)
def complete(settings: Learning, kind: Kind) -> Learning:
    """Every gap filled, and nothing that has no effect: equal recipes learn alike."""
    rule = rule_for(settings, kind)
    if rule is None:
        raise Rejected("wrong_kind", f"the stream's rule and loss do not serve {kind} streams; change them")
    loss = _loss_for(settings, kind)
    recipe = Learning(
        kind=kind,
        rule=rule.name,
        loss=loss,
        seed=(settings.seed or 0) if rule.draws and kind == "label" else None,
        quantile=(settings.quantile or 0.5) if loss == "pinball" else None,
        case_sensitive=bool(settings.case_sensitive) and kind != "number",
    )
    return replace(
        recipe, **{name: getattr(settings, name) or usual for name, usual in rule.parameters.items()}
    )

"""From settings with gaps to a stream's method: its exact kind, rule, loss and parameters."""

from functools import lru_cache

from streamlearn.compiled.loop import loop_for
from streamlearn.errors import Rejected, SettingsError
from streamlearn.kinds import KINDS, VARIANTS
from streamlearn.kinds.inference import likeliest
from streamlearn.kinds.kind import Kind
from streamlearn.rules import RULES
from streamlearn.rules.losses import LOSSES
from streamlearn.rules.rule import Rule
from streamlearn.settings import Learning

RULE_NAMES = tuple(dict.fromkeys(rule.name for rule in RULES))


@lru_cache(maxsize=256)
def rule_for(settings: Learning, kind: type[Kind]) -> Rule | None:
    name = settings.rule or kind.default_rule
    return next((rule for rule in kind.rules(kind.complete(settings)["loss"]) if rule.name == name), None)


@lru_cache(maxsize=256)
def possible_kinds(settings: Learning) -> list[type[Kind]]:
    """The kinds that the settings leave open. Settings that leave none are refused."""
    if settings.rule not in (None, *RULE_NAMES):
        raise SettingsError(f"unknown rule {settings.rule!r}; choose from {', '.join(RULE_NAMES)}")
    if settings.loss not in (None, *LOSSES):
        raise SettingsError(f"unknown loss {settings.loss!r}; choose from {', '.join(LOSSES)}")
    named = [kind for kind in KINDS.values() if settings.kind in (None, kind.name)]
    if kinds := [kind for kind in named if rule_for(settings, kind)]:
        return kinds
    given = [f"{name} {value}" for name in ("kind", "rule", "loss") if (value := getattr(settings, name))]
    kind = likeliest([kind for kind in named if settings.loss in kind.losses] or named, from_sensors=False)
    loss = kind.complete(settings)["loss"]
    fitting, losses = ", ".join(rule.name for rule in kind.rules(loss)), ", ".join(kind.losses)
    hint = f"rules for the {loss} loss: {fitting}" if fitting else f"losses for {kind.name} streams: {losses}"
    raise SettingsError(f"{' and '.join(given)} do not go together; {hint}")


@lru_cache(maxsize=256)
def method_for(settings: Learning, kind: type[Kind]) -> Learning:
    """Every gap filled, and nothing that has no effect: equal methods learn alike."""
    rule = rule_for(settings, kind)
    if rule is None:
        detail = f"the stream's rule and loss do not serve {kind.name} streams; change them"
        raise Rejected("wrong_kind", detail)
    parameters = {name: getattr(settings, name) or usual for name, usual in rule.parameters.items()}
    seed = (settings.seed or 0) if rule.draws and kind.drawn else None
    return Learning(kind.name, rule.name, seed=seed, **kind.complete(settings), **parameters)  # type: ignore[arg-type]


def load_loop(rule: str, title: str, curves: bool = False) -> None:
    """Compile it, unless the cache has it."""
    kind = next(kind for kind in (*KINDS.values(), *VARIANTS) if kind.title == title)
    if found := rule_for(Learning(rule=rule), kind):
        loop_for(found.for_curves if curves else found, kind)

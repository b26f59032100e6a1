"""The winner's settings, as a user would write them."""

from collections.abc import Mapping

from msgspec import to_builtins
from msgspec.structs import replace

from streamlearn import topics
from streamlearn.kinds.kind import Kind
from streamlearn.learner.model.method import method_for
from streamlearn.settings import Learning


def settings_for(given: Learning, kind: type[Kind], rule: str, loss: str) -> Learning:
    """The rule and the loss, which fixes the kind, with whatever else was given and has an effect."""
    method = method_for(replace(given, rule=rule, loss=loss), kind)
    unasked = {name: None for name in Learning.__struct_fields__ if getattr(given, name) is None}
    named = kind.name if kind.narrows else given.kind  # a loss that it shares does not name it
    chosen = replace(method, **{**unasked, "kind": named, "rule": rule, "loss": loss})
    return replace(chosen, case_sensitive=chosen.case_sensitive or None)


def as_flags(settings: Learning) -> str:
    flags = ((f"--{name.replace('_', '-')}", value) for name, value in to_builtins(settings).items())
    return " ".join(flag if value is True else f"{flag} {_argument(value)}" for flag, value in flags)


def _argument(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else value


def as_defaults(settings: Learning) -> str:
    return _table("defaults", settings)


def as_sections(by_stream: Mapping[str, Learning]) -> str:
    tables = []
    for name, settings in by_stream.items():
        try:
            topics.check_name(name)
            tables.append(_table(f"streams.{_literal(name)}", settings))
        except ValueError:
            tables.append(f"# {_literal(name)} cannot name a section; use {as_flags(settings)}\n")
    return "\n".join(tables)


def _table(header: str, settings: Learning) -> str:
    return f"[{header}]\n" + "".join(f"{key} = {_literal(x)}\n" for key, x in to_builtins(settings).items())


def _literal(value: object) -> str:
    if isinstance(value, tuple | list):
        return str(list(value))
    if not isinstance(value, str):
        return str(value).lower()
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'

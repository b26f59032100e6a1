"""Settings from flags, `STREAMLEARN_*` variables and a TOML file, in that order of precedence."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from streamlearn.errors import SettingsError
from streamlearn.recordings.options import ReadOptions
from streamlearn.settings import Learning, Limits, Settings, StreamSettings, parse

_PATHS = ("password_file", "ca_file", "cert_file", "key_file", "state_dir")
_KEYWORDS = ("kind", "rule", "loss", "log_level", "log_format", "protocol")
_SINGLE = [name for name in Settings.__struct_fields__ if name not in ("limits", "defaults", "streams")]


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    settings = _read_file(config) if config else Settings()
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    for values, where in ((_variables(_SINGLE), "a STREAMLEARN_ variable"), (given, "")):
        mine = _tidy({name: value for name, value in values.items() if name in _SINGLE})
        checked = parse(mine, Settings, where)
        settings = replace(settings, **{name: getattr(checked, name) for name in mine})
    limits = {**asdict(settings.limits), **_variables(Limits.__struct_fields__, "LIMITS_")}
    settings = replace(settings, limits=parse(limits, Limits, "a STREAMLEARN_LIMITS_ variable"))
    names = Learning.__struct_fields__
    for values, where in ((_variables(names), "a STREAMLEARN_ variable"), (given, "")):
        settings = settings.overridden(
            parse(_tidy({n: values[n] for n in names if n in values}), Learning, where)
        )
    return settings


def state_directory(settings: Settings) -> Path:
    from platformdirs import user_state_path

    return Path(settings.state_dir).expanduser() if settings.state_dir else user_state_path("streamlearn")


def read_options(flags: Mapping[str, Any], settings: Settings | None = None) -> ReadOptions:
    given = {
        field.name: flags[field.name] for field in fields(ReadOptions) if flags.get(field.name) is not None
    }
    given |= {name: tuple(given.get(name, ())) for name in ("experts", "missing")}
    if settings is not None:
        given["prefix"] = settings.prefix
        given["labels"] = any(one.kind == "label" for one in (settings.defaults, *settings.streams.values()))
        if paths := settings.model_paths():
            from streamlearn.pac.models import load_model

            given["features"] = tuple(
                dict.fromkeys(name for path in paths for name in load_model(path).columns)
            )
    return ReadOptions(**given)


def _variables(names: Iterable[str], section: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {
        n: v for n in names if (v := os.environ.get(f"STREAMLEARN_{section}{n.upper()}"))
    }
    return {
        name: value.split(",") if name in ("subtrees", "reply_topics") else value
        for name, value in found.items()
    }


def _tidy(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords may be in any case, the protocol a bare 5, and quantiles "0.1,0.9" or "p10,p90"."""
    if isinstance(levels := values.get("quantiles"), str):
        from streamlearn.kinds.values import as_level  # slow to import, and most commands can do without

        values = {**values, "quantiles": [as_level(one) or one for one in levels.replace(",", " ").split()]}
    return {
        name: str(value).strip().lower() if name in _KEYWORDS else value for name, value in values.items()
    }


def _read_file(path: Path) -> Settings:
    try:
        values = _tidy(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from None
    if "password" in values:
        raise SettingsError(f"{path}: keep the password out of it; use password_file or STREAMLEARN_PASSWORD")
    if misplaced := values.keys() & set(StreamSettings.__struct_fields__):
        raise SettingsError(f'{path}: {min(misplaced)} goes under [defaults] or [streams."<name>"]')
    defaults, streams = values.pop("defaults", {}), values.pop("streams", {})
    if not isinstance(streams, dict):
        raise SettingsError(f'{path}: streams holds [streams."<name>"] tables; to serve a few, set subtrees')
    settings = parse({**values, "streams": dict.fromkeys(streams, {})}, Settings, str(path))  # noqa: RUF024
    return replace(
        settings,
        defaults=_section(defaults, path, "defaults"),
        streams={name: _section(section, path, f'streams."{name}"') for name, section in streams.items()},
        **{name: _beside(path, getattr(settings, name)) for name in _PATHS if name in values},
    )


def _section(values: Any, path: Path, name: str) -> StreamSettings:
    section = parse(
        _tidy(values) if isinstance(values, dict) else values, StreamSettings, f"{path}, [{name}]"
    )
    experts = (section.experts or {}).items()
    located = {name: replace(s, model=_beside(path, s.model)) if s.model else s for name, s in experts}
    return replace(section, experts=located or None)


def _beside(config: Path, path: str) -> str:
    """A relative path in the file is relative to the file."""
    return str(config.parent / Path(path).expanduser())

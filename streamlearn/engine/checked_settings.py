"""Settings checked as a whole, with the fitted models and mapped topics that they name."""

from dataclasses import dataclass

from streamlearn import topics
from streamlearn.engine.feeds.readings import Router, feeds_of
from streamlearn.engine.feeds.timetable import zone_named
from streamlearn.errors import SettingsError
from streamlearn.learner.model.method import possible_kinds
from streamlearn.pac.models import Model, load_model
from streamlearn.settings import Limits, Settings, StreamSettings, milliseconds, overlay


@dataclass(frozen=True)
class CheckedSettings:
    settings: Settings
    models: dict[str, Model]  # by path
    router: Router
    mapped_streams: frozenset[str]


def check_settings(settings: Settings) -> CheckedSettings:
    """Refuse settings that cannot work, before any stream meets them."""
    _check("defaults", settings.defaults, settings.limits, shared=True)
    feeds = []
    for name, section in settings.streams.items():
        shared = topics.is_filter(name)
        merged = overlay(settings.defaults, section) if shared else settings.for_stream(name)
        _check(f'streams."{name}"', merged, settings.limits, shared)
        if section.deadline and not merged.wait_for and not shared:
            raise SettingsError(f'streams."{name}": deadline needs wait_for')
        if settings.serves(name):
            feeds += feeds_of(name, merged)
    models = {path: load_model(path) for path in settings.model_paths()}
    return CheckedSettings(settings, models, Router(feeds), frozenset(feed.stream for feed in feeds))


def _check(where: str, section: StreamSettings, limits: Limits, shared: bool) -> None:
    try:
        possible_kinds(section.learning())
        zone_named(section.timezone)
        _check_series(section, limits)
    except SettingsError as error:
        raise SettingsError(f"{where}: {error}" if where != "defaults" else str(error)) from None
    mapped = any(source.topic for source in (section.experts or {}).values())
    if section.outcome and not section.outcome.topic:
        raise SettingsError(f"{where}: the outcome comes from a topic, not a model")
    if shared and (mapped or section.outcome):
        raise SettingsError(
            f"{where}: topics are mapped under one stream's own name, not a filter or defaults"
        )
    if (mapped or section.outcome) and not (mapped and section.outcome and section.every):
        raise SettingsError(
            f"{where}: a stream of mapped topics needs every, outcome and experts with topics"
        )
    if isinstance(section.wait_for, list) and not any(map(section.votes, section.wait_for)):
        raise SettingsError(f"{where}: every expert in wait_for is a shadow, so nobody would vote")
    if mapped and section.wait_for:
        raise SettingsError(f"{where}: wait_for joins messages and every makes rounds by the clock; keep one")


def _check_series(section: StreamSettings, limits: Limits) -> None:
    if section.outcome and section.outcome.values:
        raise SettingsError("the outcome is a single reading; give it `path`, not `values`")
    if any(source.aggregate or source.hold for source in (section.experts or {}).values()):
        raise SettingsError("`aggregate` and `hold` belong to the outcome, not to an expert")
    if section.has_series() and section.every:
        steps = milliseconds(section.horizon or section.every) // milliseconds(section.every)
        if not 1 <= steps <= limits.steps:
            raise SettingsError(
                f"horizon / every makes {steps:,} steps; give 1 to limits.steps = {limits.steps}"
            )

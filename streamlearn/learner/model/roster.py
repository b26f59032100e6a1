"""A stream's experts, and who has which column."""

from bisect import bisect
from collections.abc import Collection

import numpy as np

from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief, is_unicode
from streamlearn.learner.targets import MARK
from streamlearn.settings import Limits


class Roster:
    """Columns are in order of joining. A serial number is never given twice, so it outlasts retirements."""

    def __init__(self, names: Collection[str] = (), serials: Collection[int] = ()) -> None:
        self.names = list(names)
        self.columns = {name: column for column, name in enumerate(names)}
        self.serials = np.array(serials, np.int64)
        self._sorted = sorted(names)
        self.by_name = np.array([self.columns[name] for name in self._sorted], np.int64)

    def seat(self, newcomers: list[str], first_serial: int) -> None:
        """They come sorted, so that the order of a message's keys changes no sum."""
        columns = range(len(self.names), len(self.names) + len(newcomers))
        if self.names:
            places = [bisect(self._sorted, name) for name in newcomers]
            self.by_name = np.insert(self.by_name, places, columns)
            for place, name in zip(reversed(places), reversed(newcomers), strict=True):
                self._sorted.insert(place, name)
        else:
            self.by_name, self._sorted = np.arange(len(newcomers)), list(newcomers)
        self.names += newcomers
        self.columns.update(zip(newcomers, columns, strict=True))
        self.serials = np.concatenate([self.serials, np.arange(first_serial, first_serial + len(newcomers))])

    def keeping(self, columns: list[int]) -> "Roster":
        return Roster([self.names[column] for column in columns], self.serials[columns])

    def vet(self, newcomers: Collection[str], limits: Limits, rule_limit: int | None = None) -> None:
        count = len(self.names) + len(newcomers)
        check_experts(count, limits)
        if rule_limit and count > rule_limit:
            detail = f"{count} experts are more than this rule's limit of {rule_limit}"
            raise Rejected("too_many_experts", f"{detail}; retire some, or choose another rule")
        for name in newcomers:
            check_name(name, "an expert's name", limits)


def check_experts(count: int, limits: Limits) -> None:
    if count > limits.experts:
        detail = f"{count} experts are more than limits.experts = {limits.experts}"
        raise Rejected("too_many_experts", f"{detail}; retire some, or raise the limit")


def check_name(name: str, what: str, limits: Limits) -> None:
    if len(name) > limits.name_length:
        detail = f"{what} is longer than limits.name_length = {limits.name_length}: {brief(name)}"
        raise Rejected("name_too_long", detail)
    if not is_unicode(name) or name.startswith(MARK):
        raise Rejected("bad_message", f"{what} is not valid Unicode")

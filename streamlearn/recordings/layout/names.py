"""Looks up the columns and experts that options name."""

from collections.abc import Sequence

from streamlearn.recordings.formats.grid import Grid, name_key
from streamlearn.recordings.options import ReadOptions, glob_matches


def check_globs(grid: Grid, options: ReadOptions, experts: Sequence[str], flag: str = "--experts") -> None:
    for glob in options.experts:
        if not any(glob_matches(glob, name) for name in experts):
            raise grid.source.error(f"{flag} {glob!r} matches none of {listed(experts)}")


def named(grid: Grid, wanted: str) -> str | None:
    if wanted in grid.names:
        return wanted
    alike = [name for name in grid.names if name_key(name) == name_key(wanted)]
    if len(alike) > 1:
        raise grid.source.error(f"columns {alike[0]!r} and {alike[1]!r} could both be {wanted!r}; rename one")
    return alike[0] if alike else None


def chosen(grid: Grid, given: str | None, default: str, flag: str, strict: bool = True) -> str | None:
    if given is None:
        return named(grid, default)
    if given.casefold() == "none":
        return None
    if (name := named(grid, given)) is None and strict:
        raise grid.source.error(f"{flag} {given!r} is not among its columns: {listed(grid.names)}")
    return name or named(grid, default)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12])
    return shown if len(names) <= 12 else f"{shown} and {len(names) - 12} more"

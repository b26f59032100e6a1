"""How numeric code is compiled: piece by piece into one cached machine-code loop."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Without the run-time there is no allocation and no reference counting, which costs more than a small round.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: F) -> F:
    """Mark a piece of a compiled loop. It may not allocate."""
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


@cache
def source_fingerprint(*pieces: Callable[..., Any]) -> str:
    """Numba watches one file per loop. A loop that closes over this also notices its pieces' folders."""
    folders = {Path(piece.__code__.co_filename).parent for piece in (compiled, *pieces)}
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, what: str) -> None:
        self.what = what

    def on_start(self, _: object) -> None:
        if self.what:
            logging.getLogger("streamlearn").warning("compiling %s; this happens once", self.what)
        self.what = ""

    def on_end(self, _: object) -> None:
        pass


def build(function: F, signature: Any, what: str) -> F:
    """Compile `function`, or load it from the cache. The result does not check its arguments' types."""
    # One cache index per loop: processes that compile different loops at once would mix up a shared one.
    function.__qualname__ = "_".join("".join(c if c.isalnum() else " " for c in what).split())
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        dispatcher = numba.njit(**_OPTIONS)(function)
    with event.install_listener("numba:compile", _Announcer(what)):
        dispatcher.compile(signature)
    _KEEP_ALIVE.append(dispatcher)
    entry_point: F = next(iter(dispatcher.overloads.values())).entry_point
    return entry_point


_KEEP_ALIVE: list[object] = []

"""How numeric code is compiled: piece by piece into one cached machine-code loop."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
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


def build(function: F, signature: Any, what: str, elsewhere: Callable[[], None] | None = None) -> F:
    """Compile `function`, or load it from the cache. The result does not check its arguments' types."""
    # One cache index per loop: processes that compile different loops at once would mix up a shared one.
    function.__qualname__ = "_".join("".join(c if c.isalnum() else " " for c in what).split())
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        dispatcher = numba.njit(**_OPTIONS)(function)
    loaded = _load_directly(dispatcher, signature)
    if loaded is None and elsewhere:
        elsewhere()
        loaded = _load_directly(dispatcher, signature)
    if loaded is None:
        logging.getLogger("streamlearn").warning("compiling %s; this happens once", what)
        dispatcher.compile(signature)
        loaded = next(iter(dispatcher.overloads.values()))
    _KEEP_ALIVE.append(loaded)
    entry_point: F = loaded.entry_point
    return entry_point


def _load_directly(dispatcher: Any, signature: Any) -> Any:
    """Numba's own loading first imports its whole compiler, which doubles the start-up of a short run."""
    try:
        return dispatcher._cache._load_overload(signature, dispatcher.targetctx)
    except Exception:  # a power cut can leave any bytes in the files
        with suppress(AttributeError, OSError):
            dispatcher._cache.flush()
        return None


_KEEP_ALIVE: list[object] = []

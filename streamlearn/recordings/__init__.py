"""Reads recordings and tables, and writes predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamlearn.recordings.options import ReadOptions

if TYPE_CHECKING:
    from streamlearn.recordings.chunk import Chunk, Irregular
    from streamlearn.recordings.formats.in_memory import columns_from_arrays
    from streamlearn.recordings.recording import Recording, open_recording
    from streamlearn.recordings.table import Table, read_table
    from streamlearn.recordings.writer import PredictionWriter

__all__ = [
    "Chunk",
    "Irregular",
    "PredictionWriter",
    "ReadOptions",
    "Recording",
    "Table",
    "columns_from_arrays",
    "open_recording",
    "read_table",
]

# Loaded on first use, so that options and NumPy arrays do not pay for importing polars.
_MODULES = {
    "Chunk": "chunk",
    "Irregular": "chunk",
    "PredictionWriter": "writer",
    "Recording": "recording",
    "Table": "table",
    "columns_from_arrays": "formats.in_memory",
    "open_recording": "recording",
    "read_table": "table",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

"""Machine code: the loop that plays rounds, and the few words in which its pieces are written."""

from streamlearn.compiled.cache import compiled
from streamlearn.compiled.fields import (
    EXPERTS,
    OUTPUTS,
    WIDTH,
    Fields,
    Floats,
    array,
    group,
    parameter,
    scalar,
)
from streamlearn.compiled.lanes import add_up, highest, lowest, where, wide

__all__ = [
    "EXPERTS",
    "OUTPUTS",
    "WIDTH",
    "Fields",
    "Floats",
    "add_up",
    "array",
    "compiled",
    "group",
    "highest",
    "lowest",
    "parameter",
    "scalar",
    "where",
    "wide",
]

"""The quick way in for advice that has a number for each of the same keys: labels, or levels."""

from collections.abc import Callable, Sequence
from itertools import chain
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from streamlearn.compiled import Floats
from streamlearn.kinds.kind import Packer
from streamlearn.kinds.number import number_packer


def keyed_packer(
    keys: Sequence[Any], experts: int, refine: Callable[[Floats], Floats | None]
) -> tuple[Packer, Any] | None:
    """`refine` gets experts × keys, in which a sleeper is NaN and then zeros."""
    if len(keys) < 2:
        return None
    pick, pack = itemgetter(*keys), number_packer(experts * len(keys))

    def packed(given: Any, values: Any) -> Floats | None:
        if sum(map(dict.__len__, given)) != len(given) * len(keys):
            return None
        said = list(chain.from_iterable(map(pick, values)))
        row = pack(said if given is values else list(chain.from_iterable(map(pick, given))), said)
        return row and refine(np.frombuffer(row).reshape(experts, -1))

    return packed, dict.fromkeys(keys, 0.0) | {keys[0]: nan}

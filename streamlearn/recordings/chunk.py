"""What the columnar path yields."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.kinds.columns import Columns
from streamlearn.messages import Recorded


@dataclass(frozen=True)
class Chunk:
    """Consecutive rounds of a file. The experts and spellings may differ from chunk to chunk."""

    columns: Columns
    rounds: pl.Series  # Int64 or String
    streams: pl.Series | None  # None when every round belongs to `ReadOptions.stream`
    lines: NDArray[np.int64]
    times: pl.Series | None = None  # where a table has them; they label a report's rounds
    targets: pl.Series | None = None  # where the rows are steps: a list for each curve
    has_meta: bool = False  # which predictions would have to echo
    published: bytes | None = None  # of an export: the rounds' predictions, as JSON Lines
    orphans: Sequence[tuple[int, Recorded]] = ()  # the file's outcomes that have no advice, with their lines

    def __len__(self) -> int:
        return len(self.lines)


class Irregular(Exception):
    """The file holds more than plain advice and outcomes: start again, message by message."""

"""What the columnar path yields."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.kinds.columns import Columns


@dataclass(frozen=True)
class Chunk:
    """Consecutive whole rounds of a file. The experts and spellings may differ from chunk to chunk."""

    columns: Columns
    rounds: pl.Series  # Int64 or String
    streams: pl.Series | None  # None when every round belongs to `ReadOptions.stream`
    lines: NDArray[np.int64]
    times: pl.Series | None = None  # where a table has them; they label a report's rounds

    def __len__(self) -> int:
        return len(self.lines)


class Irregular(Exception):
    """The file holds more than whole rounds: start again, message by message."""

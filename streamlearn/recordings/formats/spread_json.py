"""JSON that is spread over lines, as a pretty printer writes it, as JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import IO

_BETWEEN = re.compile(r"[\s,\[\]]*")


def is_spread(first_line: str) -> bool:
    opened, closed = (sum(map(first_line.count, marks)) for marks in ("[{", "]}"))
    return opened > closed and (first_line.startswith("[") or first_line.endswith(("[", "{", ",")))


def one_a_line(file: IO[str], longest: int) -> Iterator[str]:
    """Each object stays on the line where it began, so messages name the right one.

    What cannot be parsed is passed on, for the reader of lines to refuse.
    """
    decoder, text, at, owed = json.JSONDecoder(), "", 0, 0
    while True:
        between = _BETWEEN.match(text, at)
        assert between is not None
        owed, at = owed + between[0].count("\n"), between.end()
        try:
            end = decoder.raw_decode(text, at)[1]
        except (ValueError, RecursionError):
            if len(text) - at <= longest and (more := file.read(1 << 20)):
                text, at = text[at:] + more, 0
                continue
            yield "\n" * owed + text[at:].replace("\n", " ")
            return
        yield "\n" * owed + text[at:end].replace("\n", " ") + "\n"
        owed, at = min(owed, 0) + text.count("\n", at, end) - 1, end

"""A comparison's files, which are played many times and should be read once."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import Self

from streamlearn.errors import InputError, SettingsError
from streamlearn.recordings.formats.source import copy_lines
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import Recording, open_recording

_MOST_OPEN = 8
_KEPT_IN_MEMORY = 32 << 20  # bytes of each


@dataclass(frozen=True)
class Input:
    """A file that can be read many times. `name` is what the user called it."""

    name: str
    path: str
    options: ReadOptions

    def paths(self) -> list[str]:
        return [path for path in (self.path, self.options.outcomes) if path]

    def moved(self, places: Mapping[str, str]) -> Self:
        outcomes = places.get(self.options.outcomes or "", self.options.outcomes)
        options = replace(self.options, outcomes=outcomes)
        return replace(self, path=places.get(self.path, self.path), options=options)

    def named(self, text: str) -> str:
        """A message about a copy, as one about the original."""
        return text.replace(self.path, self.name)


class OpenInputs:
    """The latest that a process has played, each with the chunks that were read from it."""

    def __init__(self) -> None:
        self._open: dict[Input, tuple[Recording, ExitStack]] = {}

    def recording(self, input: Input) -> Recording:
        if input not in self._open:
            with ExitStack() as stack:
                recording = stack.enter_context(open_recording(input.path, input.options))
                recording.keep_chunks(stack.enter_context(SpooledTemporaryFile(_KEPT_IN_MEMORY)))
                self._open[input] = recording, stack.pop_all()
            if len(self._open) > _MOST_OPEN:
                self._open.pop(next(iter(self._open)))[1].close()
        return self._open[input][0]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()


@contextmanager
def open_inputs(files: Sequence[str], options: ReadOptions) -> Iterator[list[Input]]:
    """Standard input and pipes can be read only once, so they are copied."""
    if len({Path(file).resolve() for file in files}) < len(files):
        raise SettingsError("a file is given twice; its rounds would count double")
    with ExitStack() as stack:
        copies = {}
        for file in filter(None, (*files, options.outcomes)):
            if file == "-" or not (Path(file).is_file() or Path(file).is_dir()):
                folder = stack.enter_context(TemporaryDirectory(prefix="streamlearn-"))
                copies[file] = f"{folder}/{Path(file).name}"
                try:
                    pipe = sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb"))
                except OSError as error:
                    raise InputError(f"{file}: cannot be read: {error.strerror}") from None
                with open(copies[file], "wb") as copy:
                    copy_lines(pipe, copy, "standard input" if file == "-" else file)
        yield [Input("standard input" if f == "-" else f, f, options).moved(copies) for f in files]

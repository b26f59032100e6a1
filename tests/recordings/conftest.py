import pytest

from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import open_recording


@pytest.fixture
def save(tmp_path):
    def save(content, name="rounds.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read():
    """Rounds as (stream, round, advice, outcome), after checking that chunks and messages agree on them."""

    def read(path, notes=None, **options):
        options = ReadOptions(**options)
        with open_recording(path, options) as recording:
            by_chunk = [row for chunk in recording.chunks() for row in _rows(chunk, options.stream)]
            by_message = [
                (
                    line,
                    each.stream,
                    each.round,
                    {k: v for k, v in each.advice.items() if v is not None},
                    each.outcome,
                )
                for line, each in recording.messages()
            ]
            assert recording.progress == 1
            if notes is not None:
                assert [note for note in recording.notes if not note.startswith("the experts are")] == notes
        assert by_chunk == by_message
        return [row[1:] for row in by_message]

    return read


@pytest.fixture
def small_batches(monkeypatch):
    """A few rows at a time, so that a small file crosses many boundaries."""
    monkeypatch.setattr("streamlearn.recordings.formats.delimited.PIECE_BYTES", 400)
    monkeypatch.setattr("streamlearn.recordings.messages.regular_lines.PIECE_BYTES", 400)
    monkeypatch.setattr("streamlearn.recordings.formats.typed_files.BATCH_CELLS", 100)
    monkeypatch.setattr("streamlearn.recordings.layout.long_table.BATCH_CELLS", 20)
    monkeypatch.setattr("streamlearn.recordings.layout.long_table.PILE_ROWS", 5)
    monkeypatch.setattr("streamlearn.recordings.writers.predictions.BATCH_ROWS", 2)


def _rows(chunk, default_stream):
    block = chunk.columns

    def value(cell):
        if cell != cell:
            return None
        return float(cell) if block.spellings is None else block.spellings[int(cell)]

    for row, line in enumerate(chunk.lines):
        advice = {
            name: value(cell)
            for name, cell in zip(block.experts, block.advice[row], strict=True)
            if cell == cell
        }
        stream = default_stream if chunk.streams is None else chunk.streams[row]
        yield line, stream, chunk.rounds[row], advice, value(block.outcomes[row])

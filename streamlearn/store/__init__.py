"""The state directory: a journal of inputs and snapshots of the streams, in SQLite."""

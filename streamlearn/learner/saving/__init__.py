"""A stream's state as plain data."""

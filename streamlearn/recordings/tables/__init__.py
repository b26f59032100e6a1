"""Reads a table by its format and layout, into rows that become columns or messages."""

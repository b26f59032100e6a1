"""Parsing: from bytes, or arrays, to clean cells and messages. Nothing here decides what a column is for."""

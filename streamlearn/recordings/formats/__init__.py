"""Parsing: from bytes to clean cells. Nothing here decides what a column is for."""

"""Rounds made from topics that people already have: their values are read, and a clock ticks."""

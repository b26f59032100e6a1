"""Curves: rounds that forecast several things at once, each of which is played as a round of its own."""

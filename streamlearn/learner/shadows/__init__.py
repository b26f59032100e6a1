"""Shadows: experts that are scored against what was published, and that the rule never hears of."""

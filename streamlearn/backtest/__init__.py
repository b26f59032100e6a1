"""Playing the past: arrays and recordings through one rule (replay) or all of them (compare)."""

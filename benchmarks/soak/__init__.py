"""A seeded mix of bad input, refusals, backlogs, kills and cuts. No stream may be the worse for it."""

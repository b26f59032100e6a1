"""A seeded mix of bad input, refusals, backlogs, kills and cuts. Every stream must equal an undisturbed run."""

"""One stream. `Learner` is its public face, over `core.py`, which takes events and returns results."""

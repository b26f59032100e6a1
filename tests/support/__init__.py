"""Real programs for tests and benchmarks, each on loopback and a free port."""

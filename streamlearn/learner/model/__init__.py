"""What a stream of known kind has learnt, and how one round is played on it."""

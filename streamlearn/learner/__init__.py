"""One stream: names and labels become columns, rounds stay open until their outcome, scores are kept."""

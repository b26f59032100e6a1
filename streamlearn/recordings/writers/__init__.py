"""Files of results: predictions and weights."""

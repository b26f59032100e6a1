"""`streamlearn.replay` and `streamlearn.compare`: one stream, from arrays or data frames."""

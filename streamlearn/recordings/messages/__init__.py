"""Files with a message on each line, read one by one or as columns."""

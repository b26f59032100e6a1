"""`streamlearn replay`: a file through one rule, in bulk or message by message."""

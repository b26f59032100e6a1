"""Many rounds in one call of the loop: a table's rows (`player.py`), or a batch's messages (`block.py`)."""

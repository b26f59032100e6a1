"""Reads recordings and tables, and writes predictions. `recording.py` opens any of them."""

"""Guessing: which column is the round, the outcome or an expert, and how a table's rows make rounds."""

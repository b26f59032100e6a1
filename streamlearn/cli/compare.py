"""`streamlearn compare`."""


def compare() -> None:
    """Rank every rule that fits."""

"""Counts, figures and comparisons as a sentence has them."""

from math import isclose, isfinite


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def loss_word(loss_name: str | None, mistakes: bool) -> str:
    return "mistakes" if mistakes else f"{loss_name or ''} loss".replace("brier", "Brier").strip()


def compared(ours: float, theirs: float, noun: str) -> str:
    """Words such as '12% fewer mistakes than'."""
    less, more, much = ("fewer", "more", "many") if noun == "mistakes" else ("lower", "higher", "much")
    if isclose(ours, theirs):
        return f"as {much} {noun} as"
    direction = f"{less if ours < theirs else more} {noun} than"
    ratio = ours / theirs if theirs > 0 else float("inf")
    if not isfinite(ratio):
        return direction
    if ratio >= 1000:
        return f"over 1,000 times as {much} {noun} as"
    if ratio >= 2:
        return f"{ratio:.{ratio < 10:d}f} times as {much} {noun} as"
    percent = 100 * abs(ratio - 1)
    if percent < 0.1:
        return f"marginally {direction}"
    if ours and percent > 99:
        return f"over 99% {direction}"
    return f"{percent:.{percent < 10:d}f}% {direction}"

"""The median by quickselect: linear time on average, and no allocation."""

from streamlearn.compiled import Floats, compiled


@compiled
def partition(values: Floats, pivot: float, inclusive: bool) -> int:
    """Move the values below `pivot` to the front and count them. No branch depends on a value."""
    front = 0
    for i in range(len(values)):
        value = values[i]
        values[i] = values[front]
        values[front] = value
        front += value <= pivot if inclusive else value < pivot
    return front


@compiled
def middle_pair(values: Floats) -> tuple[float, float]:
    """The two middle values, which are the same one if the count is odd. Reorders `values`."""
    middle = len(values) // 2
    start, stop = 0, len(values)
    while start <= middle:
        pivot = values[(start + stop) // 2]
        below = start + partition(values[start:stop], pivot, False)
        if middle < below:
            stop = below
        else:
            start = below + partition(values[below:stop], pivot, True)
    upper = float(values[middle])
    if len(values) % 2:
        return upper, upper
    lower = float(values[0])
    for i in range(middle):
        lower = max(lower, values[i])
    return lower, upper

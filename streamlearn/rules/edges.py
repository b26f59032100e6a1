"""Values that outcomes sit on and do not pass, such as no rain or a full battery. A band stops at them."""

import math

from streamlearn.compiled import Fields, compiled, group, scalar

ENOUGH = 4.0  # support, before an edge counts
IDLE = 0.02  # an edge needs one outcome in 50 on it,
BREACH = 10.0  # and ten on it for each one beyond
MOST = 50.0  # so five breaches unseat any edge


class Edge(Fields):
    value: float = scalar()
    support: float = scalar()


class Edges(Fields):
    floor: Edge = group(Edge)
    ceiling: Edge = group(Edge)
    has_learnt: float = scalar()
    was_negative: float = scalar()


@compiled
def limits(edges: Edges, point: float, usual_error: float) -> tuple[float, float]:
    """What no quantile may pass. A point that is well past an edge knows better."""
    floor, ceiling = edges.floor, edges.ceiling
    low = 0.0 if edges.has_learnt > edges.was_negative and point >= 0 else -math.inf
    high = math.inf
    if floor.value < ceiling.value:  # a stream that has only ever been constant has no edges
        if floor.support >= ENOUGH and point >= floor.value - usual_error:
            low = floor.value
        if ceiling.support >= ENOUGH and point <= ceiling.value + usual_error:
            high = ceiling.value
    return low, high


@compiled
def vote(edge: Edge, other: Edge, outcome: float, beyond: bool, first: bool) -> None:
    """A running majority vote, which one glitch does not overturn."""
    edge.support = min(edge.support + (1.0 if outcome == edge.value else -BREACH if beyond else -IDLE), MOST)
    if first or (edge.support < -1.0 and outcome != other.value):
        edge.value, edge.support = outcome, 0.0


@compiled
def watch(edges: Edges, outcome: float) -> None:
    floor, ceiling, first = edges.floor, edges.ceiling, edges.has_learnt == 0
    vote(floor, ceiling, outcome, outcome < floor.value, first)
    vote(ceiling, floor, outcome, outcome > ceiling.value, first)
    edges.has_learnt = 1.0
    if outcome < 0:
        edges.was_negative = 1.0

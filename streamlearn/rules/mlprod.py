"""MLprod: each weight is multiplied by 1 + its rate × its regret, with a rate for each expert. No parameters.

The paper has 1 where the largest square stands here, which would depend on the units. Gaillard, Stoltz and
van Erven, 2014.
"""

import math

from streamlearn.compiled import EXPERTS, Floats, array, compiled
from streamlearn.rules.boa import Rates, weigh
from streamlearn.rules.rule import Round, Rule


class Products(Rates):
    """The score is ln(product) / rate, so a new rate raises the product to the power new over old."""

    largest: Floats = array(EXPERTS)


@compiled
def update(round: Round, state: Products, outcome: float) -> None:
    log_experts = math.log(max(round.joined, 2.0))
    for i in range(len(round.regrets)):
        regret = round.regrets[i]
        state.largest[i] = largest = max(state.largest[i], abs(regret))
        state.variance[i] += regret * regret
        if largest * largest > 0:
            rate = min(0.5 / largest, math.sqrt(log_experts / (largest * largest + state.variance[i])))
            state.rate[i] = rate
            state.score[i] += math.log1p(rate * regret) / rate


RULE = Rule("mlprod", ("number", "distribution", "quantiles"), Products, weigh, update)

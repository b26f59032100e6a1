"""Where each number sits in the arrays that the compiled loop works on."""

from enum import IntEnum

# `head`: the stream's scalars. The ring of recent rounds and the rule's own cells follow.
EPSILON, ETA, ALPHA, PENALTY, QUANTILE = range(5)  # 0 where a rule is to tune the parameter itself
LOSS_CODE, DRAW_KEY, JOINED, SEATED = range(5, 9)  # experts that ever joined, and those not retired
PREDICTIONS, ROUNDS, UNSCORED, UNKNOWN_OUTCOMES, LOSS, EXPECTED_LOSS, BASELINE_LOSS = range(9, 16)
RING = 16
RING_ROUNDS = 100
RING_LOSS, RING_BASELINE, RING_PREDICTION, RING_OUTCOME = range(4)
RING_WIDTH = 4
CELLS = RING + RING_ROUNDS * RING_WIDTH

# `experts`: one column per expert, in order of joining, padded to whole lanes. The rule's own rows follow.
BY_NAME = 0  # the columns, sorted by their experts' names
EXPERT_ROUNDS, EXPERT_LOSS, EXPERT_REGRET = range(1, 4)
DRIFT = 4  # published loss minus the loss that the weights had when the outcome came
RULE_ROWS = 5

# `work`: scratch, one column per expert. The rule's spare rows follow, then the round's advice.
AWAKE, WEIGHTS, LOSSES, REGRETS, WEIGHTS_BY_NAME = range(5)
SPARE_ROWS = 5

# `labels`: one column per label (a single one for numbers). The rule's notes and spare rows follow.
RANK, FORECAST, PLAIN, PUBLISHED = range(4)
LABEL_NOTES = 4

# A ticket is what was published for a round: these, the rule's notes, then each label's forecast and notes.
PREDICTION, DRAWN = range(2)
TICKET_NOTES = 2

UNKNOWN_LABEL = -1.0


class Loss(IntEnum):
    ZERO_ONE = 0
    SQUARE = 1
    ABSOLUTE = 2
    PERCENTAGE = 3
    PINBALL = 4
    BRIER = 5
    LOG = 6

"""`auto` for numbers.

Four members start from a lasting blend, a recent blend, the mean and the median, and each corrects its own
errors. The fifth is the lasting blend uncorrected, to fall back on where correcting does harm.
"""

import math

from streamlearn.rules.auto import correction, panel
from streamlearn.rules.auto.median import median
from streamlearn.rules.auto.panel import (
    BLEND_FORECASTS,
    BLENDS,
    INSTANT_REGRETS,
    LASTING,
    MEMBER_REGRETS,
    RECENT,
)
from streamlearn.rules.jit import compiled
from streamlearn.rules.kinds.number import weighted_mean
from streamlearn.rules.layout import LOSS_CODE, QUANTILE, Loss
from streamlearn.rules.losses import Shape, number_loss, number_shape, number_slope
from streamlearn.rules.rule import Rule, View

MEAN, MEDIAN, UNCORRECTED = range(BLENDS, BLENDS + 3)
CORRECTED_MEMBERS, MEMBERS = UNCORRECTED, UNCORRECTED + 1

# `cells`: the panel's, the range of the rounds learnt from, then each correction's.
HAS_RANGE, LOWEST, HIGHEST, CORRECTIONS = range(panel.CELLS, panel.CELLS + 4)
CELLS = CORRECTIONS + CORRECTED_MEMBERS * correction.CELLS

# `notes`: what each member said; then, for those corrected, where it started and the correction's signs.
SAID = 0
START, LATEST, LEVEL, NOTES = (MEMBERS + k * CORRECTED_MEMBERS for k in range(4))

AWAKE_ADVICE = panel.SPARE  # a row of `spare`


@compiled
def known_range(view: View) -> tuple[float, float]:
    """Of this round's advice, and of the advice and outcomes learnt from."""
    low, high = (view.cells[LOWEST], view.cells[HIGHEST]) if view.cells[HAS_RANGE] else (1e300, -1e300)
    for i in range(len(view.awake)):
        value = view.advice[0, i]
        low = min(low, value if view.awake[i] else math.inf)
        high = max(high, value if view.awake[i] else -math.inf)
    return low, high


@compiled
def median_advice(view: View) -> float:
    values, count = view.spare[AWAKE_ADVICE], 0
    for i in range(len(values)):
        values[count] = view.advice[0, i]
        count += view.awake[i] > 0
    return median(values[:count])


@compiled
def weigh(view: View) -> float:
    panel.weigh_members(view, MEMBERS)
    trust = view.spare_labels[:MEMBERS, 0]
    return panel.mix_weights(
        view, trust[LASTING] + trust[UNCORRECTED], trust[RECENT], trust[MEAN] + trust[MEDIAN]
    )


@compiled
def forecast(view: View) -> None:
    notes = view.notes
    for b in range(BLENDS):
        notes[START + b] = weighted_mean(view.advice[0], view.spare[b])
        view.spare_labels[BLEND_FORECASTS + b, 0] = notes[START + b]
    notes[START + MEAN] = view.plain[0]
    notes[START + MEDIAN] = median_advice(view)
    low, high = known_range(view)
    for member in range(CORRECTED_MEMBERS):
        cells = view.cells[CORRECTIONS + member * correction.CELLS :]
        latest, level = cells[correction.LATEST], cells[correction.LEVEL]
        corrected = notes[START + member] + correction.expected_error(cells, latest, level)
        notes[SAID + member] = min(max(corrected, low), high)
        notes[LATEST + member], notes[LEVEL + member] = latest, level
    notes[SAID + UNCORRECTED] = notes[START + LASTING]
    trust = view.spare_labels[:MEMBERS, 0]
    view.forecast[0] = weighted_mean(notes[SAID : SAID + MEMBERS], trust)


@compiled
def teach_blends(view: View, shape: Shape, outcome: float) -> None:
    for b in range(BLENDS):
        own = view.spare_labels[BLEND_FORECASTS + b, 0]
        slope = number_slope(shape, own - outcome)
        for i in range(len(view.awake)):
            view.spare[INSTANT_REGRETS, i] = view.awake[i] * slope * (own - view.advice[0, i])
        panel.teach_blend(view, b, number_loss(shape, own - outcome))


@compiled
def teach_trust(view: View, shape: Shape, outcome: float) -> None:
    said = view.notes[SAID : SAID + MEMBERS]
    regrets = view.spare_labels[MEMBER_REGRETS : MEMBER_REGRETS + MEMBERS, 0]
    trust = view.spare_labels[:MEMBERS, 0]
    mixed = weighted_mean(said, trust)
    slope = number_slope(shape, mixed - outcome)
    for member in range(MEMBERS):
        regrets[member] = slope * (mixed - said[member])
    panel.teach_trust(view, regrets, number_loss(shape, mixed - outcome))


@compiled
def teach_corrections(view: View, outcome: float) -> None:
    for member in range(CORRECTED_MEMBERS):
        cells = view.cells[CORRECTIONS + member * correction.CELLS :]
        error = outcome - view.notes[START + member]
        latest, level = view.notes[LATEST + member], view.notes[LEVEL + member]
        if int(view.head[LOSS_CODE]) == Loss.PINBALL:
            correction.seek_quantile(cells, latest, level, error, view.head[QUANTILE])
        correction.learn(cells, latest, level, error)


@compiled
def update(view: View, outcome: float) -> None:
    shape = number_shape(view.head, outcome)
    teach_blends(view, shape, outcome)
    teach_trust(view, shape, outcome)
    teach_corrections(view, outcome)
    low, high = known_range(view)
    view.cells[LOWEST], view.cells[HIGHEST] = min(low, outcome), max(high, outcome)
    view.cells[HAS_RANGE] = 1.0


RULE = Rule(
    "auto",
    ("number",),
    weigh,
    update,
    forecast,
    newcomer=panel.NEWCOMER,
    cells=CELLS,
    notes=NOTES,
    spare=panel.SPARE + 1,
    spare_labels=panel.SPARE_LABELS,
    exempt={"lone_expert_is_followed": "it corrects an error that persists, even a lone expert's"},
)

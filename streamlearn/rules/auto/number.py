"""`auto` for numbers.

Four members start from a lasting blend, a recent blend, the mean and the median, and each corrects its own
errors. The fifth is the lasting blend uncorrected, to fall back on where correcting does harm. All of them
see the advice after screening, and are kept within the range of the advice and outcomes seen.
"""

from streamlearn.rules.auto import correction, panel, screen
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
from streamlearn.rules.lanes import add_up, wide
from streamlearn.rules.layout import LOSS_CODE, QUANTILE, Loss
from streamlearn.rules.losses import Shape, number_loss, number_shape, number_slope
from streamlearn.rules.rule import Rule, View

MEAN, MEDIAN, UNCORRECTED = range(BLENDS, BLENDS + 3)
CORRECTED_MEMBERS, MEMBERS = UNCORRECTED, UNCORRECTED + 1

# `cells`: the panel's, the range of the rounds learnt from, the screen's, then each correction's.
HAS_LEARNT, LOWEST, HIGHEST, SCREEN = range(panel.CELLS, panel.CELLS + 4)
CORRECTIONS = SCREEN + screen.CELLS
CELLS = CORRECTIONS + CORRECTED_MEMBERS * correction.CELLS

# `notes`: what each member said; then, for those corrected, where it started and the correction's signs.
SAID = 0
START, LATEST, LEVEL, NOTES = (MEMBERS + k * CORRECTED_MEMBERS for k in range(4))

DEVIATIONS = panel.SPARE  # a row of `spare`
FACTS = panel.SPARE_LABELS  # the first of the screen's rows of `spare_labels`


@compiled
def weigh(view: View) -> float:
    panel.weigh_members(view, MEMBERS)
    trust = view.spare_labels[:MEMBERS, 0]
    return panel.mix_weights(
        view, trust[LASTING] + trust[UNCORRECTED], trust[RECENT], trust[MEAN] + trust[MEDIAN]
    )


@compiled
def start_members(view: View) -> None:
    """Screen the advice, and note each member's forecast before correction."""
    deviations, facts = view.spare[DEVIATIONS], view.spare_labels[FACTS:, 0]
    mean_deviation = screen.survey(view.cells[SCREEN:], view.advice[0], view.awake, facts, deviations)
    centre = facts[screen.CENTRE]
    view.notes[START + MEAN], view.notes[START + MEDIAN] = centre + mean_deviation, centre
    for b in range(BLENDS):
        weights, shifts = wide(view.spare[b]), 0.0
        for i in range(len(weights)):
            shifts += weights[i] * wide(deviations)[i]
        shift = add_up(shifts)
        view.spare_labels[BLEND_FORECASTS + b, 0] = shift
        view.notes[START + b] = centre + shift


@compiled
def known_range(view: View) -> tuple[float, float]:
    """Of this round's advice, and of the advice and outcomes learnt from."""
    low, high = view.spare_labels[FACTS + screen.LOW, 0], view.spare_labels[FACTS + screen.HIGH, 0]
    if view.cells[HAS_LEARNT]:
        return min(low, view.cells[LOWEST]), max(high, view.cells[HIGHEST])
    return low, high


@compiled
def forecast(view: View) -> None:
    start_members(view)
    notes = view.notes
    low, high = known_range(view)
    for member in range(CORRECTED_MEMBERS):
        cells = view.cells[CORRECTIONS + member * correction.CELLS :]
        latest, level = cells[correction.LATEST], cells[correction.LEVEL]
        corrected = notes[START + member] + correction.expected_error(cells, latest, level)
        notes[SAID + member] = min(max(corrected, low), high)
        notes[LATEST + member], notes[LEVEL + member] = latest, level
    notes[SAID + UNCORRECTED] = min(max(notes[START + LASTING], low), high)
    trust = view.spare_labels[:MEMBERS, 0]
    view.forecast[0] = weighted_mean(notes[SAID : SAID + MEMBERS], trust)


@compiled
def teach_blends(view: View, shape: Shape, outcome: float) -> None:
    regrets, facts = view.spare[INSTANT_REGRETS], view.spare_labels[FACTS:, 0]
    awake, deviations = wide(view.awake), wide(view.spare[DEVIATIONS])
    for b in range(BLENDS):
        shift = view.spare_labels[BLEND_FORECASTS + b, 0]
        error = facts[screen.CENTRE] + shift - outcome
        loss, slope = number_loss(shape, error), number_slope(shape, error)
        for i in range(len(awake)):
            wide(regrets)[i] = awake[i] * slope * (shift - deviations[i])
        screen.blame(view.advice[0], view.awake, facts, regrets, loss)
        panel.teach_blend(view, b, loss)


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
    screen.learn(view.cells[SCREEN:], view.spare_labels[FACTS:, 0], outcome, not view.cells[HAS_LEARNT])
    low, high = known_range(view)
    view.cells[LOWEST], view.cells[HIGHEST] = min(low, outcome), max(high, outcome)
    view.cells[HAS_LEARNT] = 1.0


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
    spare_labels=FACTS + screen.FACTS,
    exempt={"lone_expert_is_followed": "it corrects an error that persists, even a lone expert's"},
)

"""`auto` for numbers.

Four members start from a lasting blend, a recent blend, the mean and the median, and each corrects its own
errors. The fifth is the lasting blend uncorrected, to fall back on where correcting does harm. All of them
see the advice after screening, and are kept within the range of the advice and outcomes seen.
"""

from streamlearn.compiled import EXPERTS, Fields, Floats, add_up, array, compiled, group, scalar, wide
from streamlearn.rules.auto import correction, members, screen
from streamlearn.rules.auto.correction import Correction
from streamlearn.rules.auto.members import BLENDS, LASTING, RECENT, Members
from streamlearn.rules.auto.screen import Screen
from streamlearn.rules.losses import Loss, Shape, number_loss, number_shape, number_slope
from streamlearn.rules.pooling import weighted_mean
from streamlearn.rules.rule import Round, Rule

MEAN, MEDIAN, UNCORRECTED = range(BLENDS, BLENDS + 3)
CORRECTED, MEMBERS = UNCORRECTED, UNCORRECTED + 1


class Notes(Fields):
    said: Floats = array(MEMBERS)
    start: Floats = array(CORRECTED)  # before the correction
    latest: Floats = array(CORRECTED)  # the correction's signs
    level: Floats = array(CORRECTED)


class Numbers(Members):
    notes: Notes = group(Notes, kept=False)
    has_learnt: float = scalar()
    lowest: float = scalar()  # of the rounds learnt from
    highest: float = scalar()
    screen: Screen = group(Screen)
    corrections: tuple[Correction, ...] = group(Correction, CORRECTED)
    deviations: Floats = array(EXPERTS, kept=False)
    shifts: Floats = array(BLENDS, kept=False)  # of each blend from the median


@compiled
def weigh(round: Round, state: Numbers) -> float:
    members.weigh_members(round, state, MEMBERS)
    trust = state.trust.weights
    lasting, equal = trust[LASTING] + trust[UNCORRECTED], trust[MEAN] + trust[MEDIAN]
    return members.mix_weights(round, state, lasting, trust[RECENT], equal)


@compiled
def start_members(round: Round, state: Numbers) -> None:
    """Screen the advice, and note each member's forecast before correction."""
    mean_deviation = screen.survey(state.screen, round.advice[0], round.awake, state.deviations)
    centre, start = state.screen.centre, state.notes.start
    start[MEAN], start[MEDIAN] = centre + mean_deviation, centre
    for b in range(BLENDS):
        weights, shifts = wide(state.blends[b].weights), 0.0
        for i in range(len(weights)):
            shifts += weights[i] * wide(state.deviations)[i]
        state.shifts[b] = shift = add_up(shifts)
        start[b] = centre + shift


@compiled
def known_range(state: Numbers) -> tuple[float, float]:
    """Of this round's advice, and of the advice and outcomes learnt from."""
    if state.has_learnt:
        return min(state.screen.low, state.lowest), max(state.screen.high, state.highest)
    return state.screen.low, state.screen.high


@compiled
def forecast(round: Round, state: Numbers) -> None:
    start_members(round, state)
    notes = state.notes
    low, high = known_range(state)
    for member, fit in enumerate(state.corrections):
        corrected = notes.start[member] + correction.expected_error(fit, fit.latest, fit.level)
        notes.said[member] = min(max(corrected, low), high)
        notes.latest[member], notes.level[member] = fit.latest, fit.level
    notes.said[UNCORRECTED] = min(max(notes.start[LASTING], low), high)
    round.forecast[0] = weighted_mean(notes.said, state.trust.weights)


@compiled
def teach_blends(round: Round, state: Numbers, shape: Shape, outcome: float) -> None:
    awake, deviations, regrets = wide(round.awake), wide(state.deviations), wide(state.regrets)
    for b in range(BLENDS):
        shift = state.shifts[b]
        error = state.screen.centre + shift - outcome
        loss, slope = number_loss(shape, error), number_slope(shape, error)
        for i in range(len(awake)):
            regrets[i] = awake[i] * slope * (shift - deviations[i])
        screen.blame(state.screen, round.advice[0], round.awake, state.regrets, loss)
        members.teach_blend(round, state, b, loss)


@compiled
def teach_trust(state: Numbers, shape: Shape, outcome: float) -> None:
    said, trust = state.notes.said, state.trust
    mixed = weighted_mean(said, trust.weights)
    slope = number_slope(shape, mixed - outcome)
    for member in range(MEMBERS):
        trust.regrets[member] = slope * (mixed - said[member])
    members.teach_trust(trust, MEMBERS, number_loss(shape, mixed - outcome))


@compiled
def update(round: Round, state: Numbers, outcome: float) -> None:
    shape, notes = number_shape(round, outcome), state.notes
    teach_blends(round, state, shape, outcome)
    teach_trust(state, shape, outcome)
    for member, fit in enumerate(state.corrections):
        error, latest, level = outcome - notes.start[member], notes.latest[member], notes.level[member]
        if int(round.loss_code) == Loss.PINBALL:
            correction.seek_quantile(fit, latest, level, error, round.quantile)
        correction.learn(fit, latest, level, error)
    screen.learn(state.screen, outcome, not state.has_learnt)
    low, high = known_range(state)
    state.lowest, state.highest, state.has_learnt = min(low, outcome), max(high, outcome), 1.0


RULE = Rule(
    "auto",
    ("number",),
    Numbers,
    weigh,
    update,
    forecast,
    exempt={"lone_expert_is_followed": "it corrects an error that persists, even a lone expert's"},
)

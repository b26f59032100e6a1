"""`auto` for numbers and probabilities.

    screen the advice → four members → weigh them by trust → the blend → add a correction

The members are the mean, the median, a mean weighted by skill, and MLpol. The blend stays within the advice.
The correction may leave it, so it has to earn its place, keeps off bounds, and spares yes-or-no outcomes.
"""

from streamlearn.compiled import EXPERTS, Fields, Floats, add_up, array, compiled, group, scalar, where, wide
from streamlearn.rules.auto import (
    blend,
    bounds,
    by_step,
    caution,
    correction,
    screen,
    skill,
    trust,
    yes_or_no,
)
from streamlearn.rules.auto.blend import Blend
from streamlearn.rules.auto.bounds import Bounds
from streamlearn.rules.auto.caution import Spread
from streamlearn.rules.auto.correction import Correction, Proposal
from streamlearn.rules.auto.screen import Screen
from streamlearn.rules.auto.skill import Skill
from streamlearn.rules.auto.trust import MEAN, MEDIAN, MEMBERS, MLPOL, SKILL, Trust
from streamlearn.rules.auto.yes_or_no import Outcomes
from streamlearn.rules.losses import Loss, Shape, number_loss, number_shape, slope_at
from streamlearn.rules.rule import Round, Rule, State

PROOF = 3.0  # standard errors, before advice that has never moved is corrected: it may be a first night
SET_ASIDE_WEIGHT = 1e-9  # not 0, since those set aside may be all who are awake


class Notes(Fields):
    median: float = scalar()
    shifts: Floats = array(MEMBERS)  # what each member said, less the median
    blend: float = scalar()
    proposal: Proposal = group(Proposal)


class Numbers(State):
    notes: Notes = group(Notes, kept=False)
    screen: Screen = group(Screen)
    skill: Skill = group(Skill)
    mlpol: Blend = group(Blend)
    trust: Trust = group(Trust)
    spread: Spread = group(Spread)
    correction: Correction = group(Correction)
    bounds: Bounds = group(Bounds)
    outcomes: Outcomes = group(Outcomes)
    mlpol_shift: float = scalar(kept=False)  # under today's weights, where the notes have the published one
    regrets: Floats = array(EXPERTS, kept=False)  # against MLpol


@compiled
def weigh(round: Round, state: Numbers) -> float:
    """The experts' weights only report: the median counts as equal weights, and wild advice as none."""
    skill.weigh(round, state.skill)
    blend.weigh_experts(round, state.mlpol)
    trust.weigh(round, state.trust)
    awake, weights, shares = wide(round.awake), wide(round.weights), state.trust.weights
    by_skill, by_mlpol = wide(state.skill.weights), wide(state.mlpol.weights)
    count, total = 0.0, 0.0
    for i in range(len(awake)):
        count += awake[i]
    equal = (shares[MEAN] + shares[MEDIAN]) / add_up(count)
    for i in range(len(awake)):
        weight = equal * awake[i] + shares[SKILL] * by_skill[i] + shares[MLPOL] * by_mlpol[i]
        weights[i] = weight * where(wide(state.screen.set_aside)[i] > 0, SET_ASIDE_WEIGHT, 1.0)
        total += weights[i]
    return add_up(total)


@compiled
def combine(round: Round, state: Numbers) -> None:
    """Note what each member says, and their blend."""
    seen, notes = state.screen, state.notes
    screen.survey(round, seen)
    chances = yes_or_no.are_chances(state.outcomes, seen)
    screen.tame(round, seen, chances)
    caution.measure(state.spread, seen)
    notes.median, notes.shifts[MEDIAN] = seen.median, 0.0
    notes.shifts[MEAN] = screen.shift(seen, round.awake) / seen.count
    notes.shifts[SKILL] = screen.shift(seen, state.skill.weights)
    notes.shifts[MLPOL] = state.mlpol_shift = screen.shift(seen, state.mlpol.weights)
    mean = seen.median + notes.shifts[MEAN]
    departure = trust.mix(state.trust, notes.shifts) - notes.shifts[MEAN]
    if int(round.loss_code) == Loss.LOG:
        mean = round.plain[0]  # the same to rounding, which would break its ties
        departure = caution.beyond_slight(mean, departure)
    elif not chances:
        departure = caution.in_storm(state.spread, seen, departure)
    notes.blend = min(max(mean + departure, seen.low), seen.high)


@compiled
def corrected(round: Round, state: Numbers) -> float:
    fit, notes, proposal = state.correction, state.notes, state.notes.proposal
    # Until it is confirmed, the only error so far may be a wild one.
    if yes_or_no.may_be_binary(state.outcomes) or not fit.confirmed:
        proposal.amount = proposal.latest = proposal.level = 0.0
        return notes.blend
    correction.propose(fit, proposal)
    if bounds.never_moved(state.bounds, state.screen) and correction.evidence(fit) < PROOF:
        return notes.blend
    return bounds.confine(round, state.bounds, state.screen, notes.blend, correction.earned(fit, proposal))


@compiled
def forecast(round: Round, state: Numbers) -> None:
    combine(round, state)
    round.forecast[0] = prediction = corrected(round, state)
    round.correction = prediction - state.notes.blend


@compiled
def teach_mlpol(round: Round, state: Numbers, shape: Shape, outcome: float, bounded: bool) -> None:
    said = state.screen.median + state.mlpol_shift
    loss, slope = number_loss(shape, said - outcome), slope_at(round, shape, said, outcome)
    awake, deviations, regrets = wide(round.awake), wide(state.screen.deviations), wide(state.regrets)
    for i in range(len(awake)):
        regrets[i] = awake[i] * slope * (state.mlpol_shift - deviations[i])
    blend.learn_experts(round, state.mlpol, state.regrets, loss, blend.LASTING, bounded)


@compiled
def update(round: Round, state: Numbers, outcome: float) -> None:
    shape, notes, seen = number_shape(round, outcome), state.notes, state.screen
    bounded = yes_or_no.learn(state.outcomes, seen, outcome)
    if not (bounded and yes_or_no.one_sided(state.outcomes)):
        skill.learn(round, state.skill, seen, shape, outcome, bounded)
        teach_mlpol(round, state, shape, outcome, bounded)
        trust.learn(round, state.trust, notes.median, notes.shifts, shape, outcome, bounded)
    if bounds.room(round, state.bounds, seen) > 0:  # a night says nothing about the errors of the day
        correction.learn(round, state.correction, notes.proposal, outcome - notes.blend)
    caution.learn(state.spread)
    bounds.learn(state.bounds, seen, outcome, state.correction.peak)
    screen.learn(round, seen, outcome)  # last, since the others read its previous outcome


@compiled
def output_slope(round: Round, output: int, value: float, outcome: float) -> float:
    return slope_at(round, number_shape(round, outcome), value, outcome)


RULE = Rule(
    "auto",
    ("number",),
    Numbers,
    weigh,
    update,
    forecast,
    version=2,
    mixer=by_step.mixer(output_slope),
    exempt={"lone_expert_is_followed": "it corrects an error that persists, even a lone expert's"},
)

"""`auto` for distributions. The members are a lasting blend, a recent blend and the mean."""

from streamlearn.rules.auto import panel
from streamlearn.rules.auto.panel import (
    BLEND_FORECASTS,
    BLENDS,
    INSTANT_REGRETS,
    LASTING,
    MEMBER_REGRETS,
    RECENT,
)
from streamlearn.rules.jit import compiled
from streamlearn.rules.kinds.distribution import pool
from streamlearn.rules.kinds.number import weighted_mean
from streamlearn.rules.losses import distribution_loss, distribution_slope
from streamlearn.rules.rule import Rule, View

MEAN = BLENDS
MEMBERS = BLENDS + 1  # `label_notes` holds what each said

MIXED = panel.SPARE_LABELS  # a row of `spare_labels`


@compiled
def weigh(view: View) -> float:
    panel.weigh_members(view, MEMBERS)
    trust = view.spare_labels[:MEMBERS, 0]
    return panel.mix_weights(view, trust[LASTING], trust[RECENT], trust[MEAN])


@compiled
def forecast(view: View) -> None:
    trust = view.spare_labels[:MEMBERS, 0]
    for b in range(BLENDS):
        pool(view, view.spare[b], view.spare_labels[BLEND_FORECASTS + b])
    for k in range(len(view.forecast)):
        for b in range(BLENDS):
            view.label_notes[b, k] = view.spare_labels[BLEND_FORECASTS + b, k]
        view.label_notes[MEAN, k] = view.plain[k]
        view.forecast[k] = weighted_mean(view.label_notes[:, k], trust)


@compiled
def teach_blend(view: View, b: int, outcome: int) -> None:
    own, regrets = view.spare_labels[BLEND_FORECASTS + b], view.spare[INSTANT_REGRETS]
    for i in range(len(regrets)):
        regrets[i] = 0.0
    for k in range(len(own)):
        slope = distribution_slope(view.head, own[k], k == outcome)
        for i in range(len(regrets)):
            regrets[i] += view.awake[i] * slope * (own[k] - view.advice[k, i])
    panel.teach_blend(view, b, distribution_loss(view.head, own, outcome))


@compiled
def teach_trust(view: View, outcome: int) -> None:
    trust = view.spare_labels[:MEMBERS, 0]
    mixed, regrets = view.spare_labels[MIXED], view.spare_labels[MEMBER_REGRETS : MEMBER_REGRETS + MEMBERS, 0]
    for member in range(MEMBERS):
        regrets[member] = 0.0
    for k in range(len(mixed)):
        mixed[k] = weighted_mean(view.label_notes[:, k], trust)
        slope = distribution_slope(view.head, mixed[k], k == outcome)
        for member in range(MEMBERS):
            regrets[member] += slope * (mixed[k] - view.label_notes[member, k])
    panel.teach_trust(view, regrets, distribution_loss(view.head, mixed, outcome))


@compiled
def update(view: View, outcome: float) -> None:
    for b in range(BLENDS):
        teach_blend(view, b, int(outcome))
    teach_trust(view, int(outcome))


RULE = Rule(
    "auto",
    ("distribution",),
    weigh,
    update,
    forecast,
    newcomer=panel.NEWCOMER,
    cells=panel.CELLS,
    label_notes=MEMBERS,
    spare=panel.SPARE,
    spare_labels=panel.SPARE_LABELS + 1,
)

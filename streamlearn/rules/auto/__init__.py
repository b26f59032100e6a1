"""`auto`: run a few simple ways of combining the experts, its members, and learn which of them to trust.

There is nothing to tune, every step is linear in the experts, and no constant is in the data's units.
Members are always scored on what they said when the round was published, so one that is good only with
prompt outcomes loses its trust when outcomes come late. docs/auto.md has the account and the measurements.
"""

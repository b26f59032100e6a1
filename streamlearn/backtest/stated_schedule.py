"""The schedule that a result was played under, as every result states it."""

from datetime import timedelta

from msgspec import Struct

from streamlearn.learner.bulk.schedule import Schedule, spelt


class StatedSchedule(Struct, frozen=True):
    """A number counts rounds, and text is a duration."""

    delay: int | str
    block: int | str
    lag: str | None  # where issue and target times give the schedule
    text: str


def stated(schedule: Schedule, lag: timedelta | None = None, is_table: bool = True) -> StatedSchedule:
    delay = spelt(schedule.delay_time) if schedule.delay_time else schedule.delay
    block = spelt(schedule.block_time) if schedule.block_time else schedule.block
    if lag is not None:
        when = f"more than {spelt(lag)} after" if lag else "after"
        return StatedSchedule(
            0, 1, spelt(lag), f"an outcome is known to rounds issued {when} its target time"
        )
    parts = [f"{_amount(block)} at a time"] * (block != 1) + [f"{_amount(delay)} late"] * (delay != 0)
    if parts:
        text = f"outcomes come {', '.join(parts)}"
    elif is_table:
        text = "each outcome is known before the next round"
    else:
        text = "each outcome is known as soon as the recording gives it"
    return StatedSchedule(delay, block, None, text)


def _amount(span: int | str) -> str:
    return span if isinstance(span, str) else f"{span:,} round{'s' * (span != 1)}"

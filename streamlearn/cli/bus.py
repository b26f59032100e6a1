"""Commands that talk to a broker beside the daemon: `publish`, `record`, `check`; and `schema`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated, Any

from typer import Argument, Option

from streamlearn.cli import options
from streamlearn.cli.run import ClientId, Streams
from streamlearn.errors import BrokerError, InputError, SettingsError


@options.with_flags(options.connecting, options.choosing, options.parsing)
def publish(
    file: Annotated[str, Argument(help="A table or a recording; - is standard input.")],
    rate: Annotated[float | None, Option(min=1e-6, metavar="N", help="Rounds a second.")] = None,
    speed: Annotated[float | None, Option(min=1e-6, metavar="X", help="Times the recorded pace.")] = None,
    batch: Annotated[int, Option(min=1, max=1_000, metavar="N", help="Rounds to a message.")] = 1,
    timeout: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="The longest wait for an answer.")
    ] = 30,
    kind: Annotated[str | None, Option(metavar="KIND", help="Tell the daemon the streams' kind.")] = None,
    answers: Annotated[bool, Option("--answers", help="Print each answer, as JSON Lines.")] = False,
    allow_rejections: Annotated[
        bool, Option("--allow-rejections", help="Fail only if everything is rejected.")
    ] = False,
    config: options.Config = None,
    **flags: Any,
) -> None:
    """Send a recording to a daemon, and wait until it has taken all of it. Fails on a rejection."""
    import asyncio

    from streamlearn import topics
    from streamlearn.bus.link import Link
    from streamlearn.bus.publisher import Pace, Publisher
    from streamlearn.cli import show
    from streamlearn.cli.configure import load_settings, read_options
    from streamlearn.messages import Recorded
    from streamlearn.recordings.recording import open_recording
    from streamlearn.settings import Learning, parse

    if rate and speed:
        raise SettingsError("give --rate or --speed, not both")
    settings, told = load_settings(config, flags), parse({"kind": kind}, Learning).kind
    publisher = Publisher(
        Link.passing(settings), settings.prefix, Pace(rate, speed, batch, timeout), settings.for_stream
    )
    if answers:
        publisher.on_answer = lambda stream, answer: show.print_json({"stream": stream, **answer})
    mapped, foreign = settings.mapped_topics(), set()
    meters = [one.outcome.topic for one in settings.streams.values() if one.outcome and one.outcome.topic]

    with (
        open_recording(file, read_options(flags, settings)) as recording,
        show.progress_bar(file) as progress,
    ):

        def messages() -> Iterator[Recorded]:
            for line, message in recording.messages():
                if progress and line % 100 == 0:
                    progress(recording.progress)
                message.kind = message.kind or told
                if (
                    message.retained
                    and message.topic
                    and any(topics.matches(one, message.topic) for one in meters)
                ):
                    continue  # sent now, it would be a fresh outcome
                # Any other topic could be a device's commands.
                if message.topic is None or any(topics.matches(one, message.topic) for one in mapped):
                    yield message
                else:
                    foreign.add(message.topic)

        for _ in recording.messages():  # a fault late in the file must not leave half of it sent
            pass
        asyncio.run(publisher.run(messages()))
    counts = [f"{_count(publisher.rounds, 'rounds')} sent, {publisher.predictions:,} predicted"]
    counts = counts if publisher.rounds or not publisher.sent else []
    for what, sent in publisher.sent.items():
        counts.append(f"{_count(sent, what)} sent, {sent - publisher.refused[what]:,} confirmed")
    # Outcomes alone are a slip in a backtest, but not here.
    notes = [note for note in recording.notes if not note.startswith("no message has advice")]
    remarks = [*notes, "; ".join(counts)]
    if foreign:
        remarks.append(f"{len(foreign):,} other topics left out; only those mapped in --config are sent")
    if publisher.rejected:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in publisher.rejected.items())
        remarks.append(f"rejected: {reasons}; the first, {publisher.first_rejection}")
    show.remark(remarks)
    if publisher.rejected and not publisher.predictions and publisher.sent == publisher.refused:
        raise BrokerError("the daemon rejected everything")
    if publisher.rejected and not allow_rejections:
        raise BrokerError("the daemon rejected part of it and took the rest; --allow-rejections accepts that")


@options.with_flags(options.connecting)
def record(
    file: Annotated[str, Argument(help="The recording, added to if it exists; - is standard output.")],
    count: Annotated[int | None, Option(min=1, metavar="N", help="Stop after this many lines.")] = None,
    seconds: Annotated[float | None, Option(min=0, metavar="S", help="Stop after this long.")] = None,
    config: options.Config = None,
    **flags: Any,
) -> None:
    """Save the rounds on a bus, and the topics mapped in the settings, until Ctrl-C."""
    import asyncio

    from streamlearn.bus.recorder import record_bus
    from streamlearn.cli.configure import load_settings
    from streamlearn.daemon import logs

    settings = load_settings(config, flags)
    logs.configure(settings.log_level, settings.log_format)
    if file.lower().endswith((".gz", ".csv", ".tsv", ".parquet", ".xlsx")):
        raise SettingsError("a recording is plain JSON Lines; name it something.jsonl")
    with nullcontext(sys.stdout.buffer) if file == "-" else open(file, "ab") as output:
        asyncio.run(record_bus(settings, output, count, seconds))


@options.with_flags(options.connecting)
def check(
    config: options.Config = None,
    seconds: Annotated[float, Option(min=0, metavar="S", help="How long to listen.")] = 3,
    streams: Streams = None,
    client_id: ClientId = None,
    **flags: Any,
) -> None:
    """Validate the settings, connect as the daemon does, prove a round trip, and read the mapped topics."""
    import asyncio

    from streamlearn.bus.probe import listen
    from streamlearn.bus.round_trip import prove_round_trip
    from streamlearn.cli import show
    from streamlearn.cli.configure import load_settings
    from streamlearn.engine.checked_settings import check_settings

    checked = check_settings(load_settings(config, flags | {"subtrees": streams, "client_id": client_id}))
    show.show("The settings are valid.")
    asyncio.run(prove_round_trip(checked.settings, seconds))
    broker, findings = asyncio.run(listen(checked, seconds))
    show.show(f"Connected to {broker} and subscribed. A message made the round trip.")
    if findings:
        show.show(
            "", show.table(("stream", "feeds", "topic", "payload", "read as"), (f[:5] for f in findings), 5)
        )
    if unusable := sum(finding.unusable for finding in findings):
        raise InputError(f"{unusable} of the mapped topics gave a value that cannot be used")


def schema() -> None:
    """Print the JSON Schema of the messages."""
    import msgspec

    from streamlearn.messages import json_schema

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(json_schema())) + b"\n")


def _count(count: int, things: str) -> str:
    return f"{count:,} {things.removesuffix('s') if count == 1 else things}"

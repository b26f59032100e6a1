"""Commands on a state directory: `inspect`, `export`, `delete` and `move`."""

import sys
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamlearn.cli.options import AsJson, Config, StateDir
from streamlearn.errors import StoreError

if TYPE_CHECKING:
    from streamlearn.engine.engine import Engine
    from streamlearn.learner.core import Core

OnlyStream = Annotated[str | None, Option(metavar="NAME", help="Only this stream.")]
Stream = Annotated[str, Option(metavar="NAME", help="The stream.")]


def _directory(config: Path | None, state_dir: str | None) -> Path:
    """One that holds a store: these commands never make one by a slip of the keyboard."""
    from streamlearn.cli.configure import load_settings, state_directory
    from streamlearn.store.database import require

    return require(state_directory(load_settings(config, {"state_dir": state_dir}))).parent


def _chosen(engine: "Engine", name: str | None) -> "dict[str, Core]":
    streams = engine.streams
    if name is not None and name not in streams:
        raise StoreError(
            f"the store has no stream {name!r}; it has {', '.join(list(streams)[:10]) or 'none'}"
        )
    return {one: streams[one].core for one in (streams if name is None else [name])}


def inspect(
    state_dir: StateDir = None,
    stream: OnlyStream = None,
    round: Annotated[str | None, Option(metavar="ID", help="Tell who said what in this round.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show the streams in a running or stopped daemon's store, or one round."""
    from streamlearn.cli import show
    from streamlearn.engine.engine import Engine
    from streamlearn.store.export import explain_round
    from streamlearn.store.store import Store

    with Store.read(_directory(config, state_dir)) as store:
        streams = _chosen(Engine(store), stream)
        if round is None:
            show.show_summaries({name: core.summary() for name, core in streams.items()}, as_json)
            return
        journals = [journal for journal in store.streams() if journal.name in streams]
        found = {one.name: told for one in journals if (told := explain_round(one, round))}
    if not found:
        raise StoreError(f"the journal holds no round {round!r}")
    if as_json:
        show.print_json({"streams": found})
        return
    for name, told in found.items():
        (_show_curve if isinstance(told["prediction"], list) else _show_round)(name, told)


def _show_round(name: str, told: dict[str, Any]) -> None:
    from streamlearn.cli import show

    drawn = f" (drawn: {told['expert']})" if "expert" in told else ""
    outcome = "none yet" if told["outcome"] is None else told["outcome"]
    weights = {expert: f"{weight:.4f}" for expert, weight in told["weights"].items()}
    rows = ((expert, said, weights.get(expert, "asleep")) for expert, said in told["advice"].items())
    lines = [f"{name}, round {told['round']}: prediction {told['prediction']}{drawn}, outcome {outcome}"]
    if "correction" in told:
        lines.append(f"blend {told['blend']:.10g}, correction {told['correction']:+.10g}")
    table = show.table(("expert", "advice", "weight then"), rows, words=2)
    show.show(*map(show.printable, [*lines, *_times(told)]), "", table)


def _show_curve(name: str, told: dict[str, Any]) -> None:
    """A row for each step, and a column for each expert who spoke."""
    from streamlearn.cli import show

    advice = {expert: told["advice"][expert] for expert in told["weights"]}
    steps = told.get("targets") or range(len(told["prediction"]))
    columns = zip_longest(
        steps, map(show.figure, told["prediction"]), told["outcome"] or (), *advice.values()
    )
    rows = [["-" if cell is None else cell for cell in row] for row in columns]
    rows.append(["shared weight then", "", "", *(f"{weight:.4f}" for weight in told["weights"].values())])
    table = show.table(("target" if "targets" in told else "step", "prediction", "outcome", *advice), rows)
    show.show(*map(show.printable, [f"{name}, round {told['round']}: a curve", *_times(told)]), "", table)


def _times(told: dict[str, Any]) -> Iterator[str]:
    if told["predicted_at"]:
        rule = f" by {told['rule']}, version {told['rule_version']}" if told["rule"] else ""
        yield f"predicted at {told['predicted_at']}{rule}"
    if told["outcome_at"]:
        yield f"outcome at {told['outcome_at']}"
    for one in told.get("revisions", ()):
        if not isinstance(one["outcome"], list):
            yield f"revised from {one['replaces']} to {one['outcome']} at {one['at']}"
            continue
        for step, (old, new) in enumerate(zip(one["replaces"], one["outcome"], strict=True)):
            if new is not None:
                yield f"step {step} revised from {old} to {new} at {one['at']}"


def export(state_dir: StateDir = None, stream: OnlyStream = None, config: Config = None) -> None:
    """Write the journal to standard output as a recording."""
    from streamlearn.cli.show import remark
    from streamlearn.engine.engine import Engine
    from streamlearn.store.export import recording
    from streamlearn.store.store import Store

    with Store.read(_directory(config, state_dir)) as store:
        streams = _chosen(engine := Engine(store), stream)
        if cut := [name for name, core in streams.items() if not core.journal.complete]:
            remark(
                [f"the journal no longer reaches the start of {', '.join(cut[:5])}, so a replay will differ"]
            )
        settings = {name: core.learning() for name, core in streams.items()}
        began_with = {name: core.began_with for name, core in streams.items() if core.began_with}
        sys.stdout.buffer.writelines(recording(store, settings, engine.settings.limits, began_with))


def delete(stream: Stream, state_dir: StateDir = None, config: Config = None) -> None:
    """Forget a stream in a stopped daemon's store. (To a running one, send {"delete": true}.)"""
    from streamlearn.engine.engine import Engine
    from streamlearn.store.store import Store

    with Store.open(_directory(config, state_dir)) as store:
        _chosen(engine := Engine(store), stream)
        engine.delete(stream)
        store.commit()


def move(
    stream: Stream,
    to: Annotated[Path, Option(metavar="DIR", help="The state directory that takes it.")],
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Move a stream, with its weights and journal, between two stopped daemons' stores."""
    from streamlearn.engine.engine import Engine
    from streamlearn.store.move import move_stream
    from streamlearn.store.store import Store

    with Store.open(_directory(config, state_dir)) as source, Store.open(to) as target:
        _chosen(engine := Engine(source), stream)
        engine.streams[stream].save()
        move_stream(stream, source, target)

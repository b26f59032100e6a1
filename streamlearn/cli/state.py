"""Commands on a state directory: `inspect`, `export`, `delete` and `move`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
        drawn = f" (drawn: {told['expert']})" if "expert" in told else ""
        outcome = "none yet" if told["outcome"] is None else told["outcome"]
        weights = {expert: f"{weight:.4f}" for expert, weight in told["weights"].items()}
        rows = ((expert, said, weights.get(expert, "asleep")) for expert, said in told["advice"].items())
        headline = f"{name}, round {told['round']}: prediction {told['prediction']}{drawn}, outcome {outcome}"
        lines = [headline]
        if "correction" in told:
            lines.append(f"blend {told['blend']:.10g}, correction {told['correction']:+.10g}")
        if told["predicted_at"]:
            rule = f" by {told['rule']}, version {told['rule_version']}" if told["rule"] else ""
            lines.append(f"predicted at {told['predicted_at']}{rule}")
        if told["outcome_at"]:
            lines.append(f"outcome at {told['outcome_at']}")
        for one in told.get("revisions", ()):
            lines.append(f"revised from {one['replaces']} to {one['outcome']} at {one['at']}")
        show.show(
            *map(show.printable, lines), "", show.table(("expert", "advice", "weight then"), rows, words=2)
        )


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

"""Commands on a state directory: `inspect`, `export`, `delete` and `move`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from streamlearn.cli.options import AsJson, Config, StateDir
from streamlearn.errors import StoreError

OnlyStream = Annotated[str | None, Option(metavar="NAME", help="Only this stream.")]
Stream = Annotated[str, Option(metavar="NAME", help="The stream.")]


def _directory(config: Path | None, state_dir: str | None) -> Path:
    """One that holds a store: these commands never make one by a slip of the keyboard."""
    from streamlearn.cli.configure import load_settings, state_directory
    from streamlearn.store.database import require

    return require(state_directory(load_settings(config, {"state_dir": state_dir}))).parent


def inspect(
    state_dir: StateDir = None,
    stream: OnlyStream = None,
    round: Annotated[str | None, Option(metavar="ID", help="Tell who said what in this round.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show the streams in a running or stopped daemon's store, or one round."""
    from streamlearn.cli import show
    from streamlearn.store.export import chosen_streams, explain_round
    from streamlearn.store.store import Store

    with Store.read(_directory(config, state_dir)) as store:
        streams = chosen_streams(store, stream)
        if round is None:
            show.show_summaries({one.name: one.learner.summary() for one in streams}, as_json)
            return
        found = {one.name: told for one in streams if (told := explain_round(one, round))}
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
        show.show(
            show.printable(headline) + "\n", show.table(("expert", "advice", "weight then"), rows, words=2)
        )


def export(state_dir: StateDir = None, stream: OnlyStream = None, config: Config = None) -> None:
    """Write the journal to standard output as a recording."""
    from streamlearn.cli.show import remark
    from streamlearn.store.export import chosen_streams, recording
    from streamlearn.store.store import Store

    with Store.read(_directory(config, state_dir)) as store:
        if cut := [one.name for one in chosen_streams(store, stream) if not one.archive.complete]:
            remark(
                [f"the journal no longer reaches the start of {', '.join(cut[:5])}, so a replay will differ"]
            )
        sys.stdout.buffer.writelines(recording(store, stream))


def delete(stream: Stream, state_dir: StateDir = None, config: Config = None) -> None:
    """Forget a stream in a stopped daemon's store. (To a running one, send {"delete": true}.)"""
    from streamlearn.store.export import chosen_streams
    from streamlearn.store.store import Store

    with Store.open(_directory(config, state_dir)) as store:
        store.engine.delete(chosen_streams(store, stream)[0].name)
        store.commit()


def move(
    stream: Stream,
    to: Annotated[Path, Option(metavar="DIR", help="The state directory that takes it.")],
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Move a stream, with its weights and journal, between two stopped daemons' stores."""
    from streamlearn.store.export import chosen_streams
    from streamlearn.store.move import move_stream
    from streamlearn.store.store import Store

    with Store.open(_directory(config, state_dir)) as source, Store.open(to) as target:
        move_stream(chosen_streams(source, stream)[0], source, target)

"""The command line. Each command imports what it needs when it runs, so `--help` is instant."""

import gc
import logging
import sys
from typing import Annotated

import typer

from streamlearn import __version__
from streamlearn.cli import backup, bus, compare, demo, fit, replay, run, samples, simulate, state
from streamlearn.errors import SettingsError, StreamlearnError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streamlearn {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Combine several experts' forecasts into one, and learn whom to trust."""


for panel, commands in {
    "Live": (demo.demo, run.run, bus.check, bus.publish, bus.record, bus.schema),
    "Backtests": (replay.replay, compare.compare, simulate.simulate),
    "Stored state": (state.inspect, state.export, state.delete, state.move, backup.backup, backup.restore),
    "Batch learners": (samples.samples,),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(fit.app, name="fit", rich_help_panel="Batch learners")


def main() -> None:
    gc.set_threshold(50_000)  # imports and batches allocate much, and almost none of it in cycles
    logging.basicConfig(format="streamlearn: %(message)s")
    logging.getLogger("streamlearn").setLevel(logging.INFO)
    try:
        app(prog_name="streamlearn")
    except (StreamlearnError, OSError) as error:
        print(f"streamlearn: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    finally:
        gc.freeze()  # or Python walks every object once more on its way out

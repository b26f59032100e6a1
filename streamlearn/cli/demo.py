"""`streamlearn demo`: the command and its live view."""

import shlex
import shutil
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamlearn.cli.options import learning, with_flags
from streamlearn.errors import StreamlearnError

if TYPE_CHECKING:
    from rich.text import Text

    from streamlearn.messages import Summary

_OWN_ROUND = '{"round": 1, "advice": {"me": "up", "you": "down"}, "outcome": "up"}'


@with_flags(learning)
def demo(
    rounds: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after N rounds, with a summary.")
    ] = None,
    rate: Annotated[float | None, Option(min=0.01, metavar="N", help="Rounds a second.")] = None,
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="For HTTP; port 0 is any free one.")
    ] = "127.0.0.1:0",
    **flags: Any,
) -> None:
    """Run a broker, the daemon and simulated streams in one process, and watch it learn."""
    import asyncio
    from importlib.util import find_spec

    if find_spec("amqtt") is None:
        raise StreamlearnError("the demo needs its embedded broker: pip install amqtt (the extra `demo`)")

    from rich.console import Console
    from rich.live import Live

    from streamlearn.cli import show
    from streamlearn.cli.configure import load_settings
    from streamlearn.daemon import logs
    from streamlearn.daemon.demo import STREAM, run_demo
    from streamlearn.report.verdicts import THE_DRAW
    from streamlearn.settings import Settings

    settings = Settings(listen=listen, protocol="3.1.1", defaults=load_settings(None, flags).defaults)
    logs.configure("warning", "auto")
    console = Console(markup=False, highlight=False, emoji=False)

    def announce(broker: str, page: str) -> None:
        program = "streamlearn" if shutil.which("streamlearn") == sys.argv[0] else shlex.quote(sys.argv[0])
        send = f"{program} publish - --broker {broker} --protocol 3.1.1 --stream mine --answers"
        lines = [f"Live page  {page}/", f"Metrics    {page}/metrics", f"Broker     {broker}", ""]
        lines += ["To send a round of your own, paste this in another terminal:", ""]
        lines += [f"  echo '{_OWN_ROUND}' | {send}", "", *([] if rounds else ["Ctrl-C stops.", ""])]
        console.print("\n".join(lines), soft_wrap=True)  # a line broken to fit could not be pasted

    with Live(console=console, transient=True, auto_refresh=False) as live:

        def watch(summaries: "dict[str, Summary]") -> None:
            if console.is_terminal and STREAM in summaries:
                live.update(_view(summaries, STREAM), refresh=True)

        pace = rate or (25.0 if rounds is None else max(rounds / 10, 25.0) if console.is_terminal else None)
        summaries = asyncio.run(run_demo(settings, rounds, pace, announce, watch))
    for name, summary in summaries.items():
        show.show(*show.describe_stream(name, summary), "")
    show.show(f"market-rwm is the same market under rwm, which follows one drawn expert. {THE_DRAW}")


def _view(summaries: "dict[str, Summary]", main: str) -> "Text":
    from rich.text import Text

    from streamlearn.cli.show import figure, printable, table
    from streamlearn.report.verdicts import stream_verdict

    def bar(share: float) -> str:
        return ("█" * round(30 * min(max(share, 0), 1))).ljust(30, "·")

    now = summaries[main]
    rows = ((name, bar(e.weight), f"{e.weight:.3f}", figure(e.loss)) for name, e in now.experts.items())
    lines = [f"\nround {now.rounds:,}: {now.rule} has made {figure(now.loss)} mistakes"]
    lines[0] += f", the plain vote {figure(now.baseline_loss)}"
    lines.append(f"regret {now.regret:.1f}")
    if now.regret_bound:
        lines[1] += f" against a bound of {now.regret_bound:.1f}  {bar(now.regret / now.regret_bound)}"
    others = [(name, one) for name, one in summaries.items() if name != main][:5]
    lines += [f"{printable(name)}: {printable(stream_verdict(one))}" for name, one in others]
    return Text("\n".join([table(("expert", "weight", "", "mistakes"), rows, words=2), *lines]))

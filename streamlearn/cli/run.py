"""`streamlearn run`: the daemon."""

from typing import Annotated, Any

from typer import Option

from streamlearn.cli.options import Config, StateDir, connecting, learning, with_flags

Streams = Annotated[
    list[str] | None, Option(metavar="FILTER", help="Serve only this subtree, such as 'eu/#'; repeatable.")
]
ClientId = Annotated[str | None, Option(metavar="ID", help="Random, and kept, unless set.")]


@with_flags(connecting, learning)
def run(
    config: Config = None,
    state_dir: StateDir = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="For HTTP (127.0.0.1:9807).")] = None,
    streams: Streams = None,
    client_id: ClientId = None,
    reply_topics: Annotated[
        list[str] | None,
        Option(metavar="FILTER", help="Where replies may go (PREFIX/replies/#); repeatable."),
    ] = None,
    standby: Annotated[
        bool, Option("--standby", help="If the state directory is in use, wait, and then take over.")
    ] = False,
    ask_first: Annotated[bool, Option(help="Before starting, ask who else serves these streams.")] = True,
    journal_size: Annotated[str | None, Option(metavar="SIZE", help="The journal's cap (2GB).")] = None,
    log_level: Annotated[str | None, Option(metavar="LEVEL", help="debug, info, warning or error.")] = None,
    log_format: Annotated[str | None, Option(metavar="FORMAT", help="console or json.")] = None,
    **flags: Any,
) -> None:
    """Read rounds from MQTT, publish predictions, and serve metrics."""
    import asyncio

    from streamlearn.cli.configure import load_settings, state_directory
    from streamlearn.daemon import logs

    flags |= {"state_dir": state_dir, "listen": listen, "subtrees": streams, "client_id": client_id}
    flags |= {"journal_size": journal_size, "log_level": log_level, "log_format": log_format}
    flags |= {"reply_topics": reply_topics}
    settings = load_settings(config, flags)
    logs.configure(settings.log_level, settings.log_format)

    from streamlearn.daemon import main

    directory = state_directory(settings)
    asyncio.run(main.run(settings, directory, lambda: load_settings(config, flags), standby, ask_first))

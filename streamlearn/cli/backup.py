"""`streamlearn backup` and `streamlearn restore`."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from streamlearn.cli.options import Config, StateDir
from streamlearn.errors import StoreError

if TYPE_CHECKING:
    from streamlearn.store.backup import Contents


def backup(
    file: Annotated[Path, Argument(help="The copy to write; an earlier backup there is replaced.")],
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Copy a running or stopped daemon's store into one file, and check the copy."""
    os.nice(10)  # the daemon comes first
    from streamlearn.cli.configure import load_settings, state_directory
    from streamlearn.store.backup import back_up

    contents = back_up(state_directory(load_settings(config, {"state_dir": state_dir})), file)
    print(f"Backed up {_streams(contents)} to {file} ({file.stat().st_size / 2**20:,.1f} MB).")


def restore(
    file: Annotated[Path, Argument(help="A backup, or any whole copy of a store.")],
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Check a backup and make it a stopped daemon's store. The store that was there is kept."""
    from streamlearn.cli.configure import load_settings, state_directory
    from streamlearn.store import backup, database

    directory = state_directory(load_settings(config, {"state_dir": state_dir}))
    try:
        contents, replaced = backup.restore(file, directory)
    except database.InUse:
        raise StoreError(f"{directory} is in use; stop any standby, and then the daemon") from None
    print(f"Restored {_streams(contents)} to {directory}.")
    if replaced:
        print(f"The store that was there is now in {replaced}.")
    if contents.last_input is None:
        print("Its journal is empty. Resend everything.")
    else:
        moment = f"{datetime.fromtimestamp(contents.last_input, UTC):%Y-%m-%dT%H:%M:%SZ}"
        print(f"Resend from {moment}, or from earlier if the daemon had a backlog then; repeats are safe.")


def _streams(contents: "Contents") -> str:
    return f"{contents.streams:,} stream{'s' * (contents.streams != 1)}"

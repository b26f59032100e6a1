"""Flags that several commands share. A group is written as a function's signature, and lent to commands."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

F = TypeVar("F", bound=Callable[..., None])

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Config = Annotated[Path | None, Option(metavar="FILE", envvar="STREAMLEARN_CONFIG", help="Settings in TOML.")]
StateDir = Annotated[str | None, Option(metavar="DIR", help="Where the journal and snapshots are kept.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page of charts.")]
Delay = Annotated[str | None, Option(metavar="N|TIME", help="Reveal outcomes this late: 2 rounds, or 36h.")]
Block = Annotated[str | None, Option(metavar="N|TIME", help="Reveal outcomes together: 24 rounds, or 1d.")]
Timezone = Annotated[str | None, Option(metavar="ZONE", help="Whose days those are: Europe/Berlin, say.")]


def _learning(help: str, metavar: str = "X") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Learning")


def learning(
    kind: Annotated[str | None, _learning("label, number, probability, distribution or quantiles.", "KIND")],
    rule: Annotated[
        str | None,
        _learning("auto, rwm, wm, halving, mlpol, mlprod, boa, ewa, fixed-share, ridge or mean.", "RULE"),
    ],
    loss: Annotated[
        str | None, _learning("zero-one; square, absolute, percentage, pinball; brier, log.", "LOSS")
    ],
    seed: Annotated[int | None, _learning("Fixes the draws.", "N")],
    epsilon: Annotated[float | None, _learning("rwm: the share of weight that a mistake costs (0.25).")],
    eta: Annotated[float | None, _learning("ewa, fixed-share: the learning rate (tuned online).")],
    alpha: Annotated[
        float | None, _learning("fixed-share: the share given back to everyone (tuned online).")
    ],
    penalty: Annotated[float | None, _learning("ridge: the pull towards the plain mean (1).")],
    quantile: Annotated[float | None, _learning("pinball: the quantile (0.5).")],
    quantiles: Annotated[
        str | None, _learning("Levels to publish, such as 0.1,0.9: on numbers, a band.", "LEVELS")
    ],
    shadow: Annotated[list[str] | None, _learning("An expert to score, without a vote; repeatable.", "NAME")],
    case_sensitive: Annotated[
        bool | None, Option("--case-sensitive", help='Tell "Up" from "up".', rich_help_panel="Learning")
    ],
) -> None: ...


def _broker(help: str, metavar: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Broker")


def connecting(
    broker: Annotated[
        str | None, _broker("mqtt://, mqtts://, ws:// or wss:// (mqtt://127.0.0.1:1883).", "URL")
    ],
    protocol: Annotated[str | None, _broker("The MQTT version: 5 (default) or 3.1.1.", "VERSION")],
    prefix: Annotated[str | None, _broker("The first level of every topic (streamlearn).", "TEXT")],
    username: Annotated[str | None, _broker("The password goes in STREAMLEARN_PASSWORD or a file.", "NAME")],
    password_file: Annotated[str | None, _broker("A file that holds the password.", "FILE")],
    ca_file: Annotated[str | None, _broker("Trust this authority instead of the system's.", "FILE")],
    cert_file: Annotated[str | None, _broker("A client certificate.", "FILE")],
    key_file: Annotated[str | None, _broker("Its private key.", "FILE")],
) -> None: ...


def _file(help: str, metavar: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Reading the file")


def parsing(
    outcome: Annotated[str | None, _file("The column of outcomes.", "COLUMN")],
    outcomes: Annotated[str | None, _file("A second file with the outcomes.", "FILE")],
    encoding: Annotated[str | None, _file("The text encoding, if it is guessed wrong: cp1251, say.", "NAME")],
    sheet: Annotated[str | None, _file("The sheet of a workbook.", "NAME")],
    separator: Annotated[str | None, _file("The character between cells, or 'tab'.", "CHAR")],
    decimal: Annotated[str | None, _file("The decimal mark: '.' or ','.", "CHAR")],
    missing: Annotated[list[str] | None, _file("A value that stands for none: -999; repeatable.", "VALUE")],
) -> None: ...


def choosing(
    stream: Annotated[str | None, _file("The stream of rounds that name none (default).", "NAME")],
    round_column: Annotated[str | None, _file("The column of round ids; 'none' numbers the rows.", "COLUMN")],
    stream_column: Annotated[str | None, _file("The column of stream names.", "COLUMN")],
    time_column: Annotated[
        str | None, _file("The column of times; 'none' keeps the file's order.", "COLUMN")
    ],
    expert_column: Annotated[str | None, _file("In a long table, the column of experts' names.", "COLUMN")],
    advice_column: Annotated[str | None, _file("In a long table, the column of advice.", "COLUMN")],
    issued: Annotated[str | None, _file("The column of issue times; 'none' reads no curves.", "COLUMN")],
    target: Annotated[str | None, _file("The column of the times that are forecast.", "COLUMN")],
    lag: Annotated[str | None, _file("How long after its target time an outcome is known: 2d.", "TIME")],
    date_order: Annotated[str | None, _file("How to read 01/02/03: dmy, mdy or ymd.", "ORDER")],
    experts: Annotated[list[str] | None, _file("Only these experts, such as 'DNN*'; repeatable.", "GLOB")],
) -> None: ...


def with_flags(*groups: Callable[..., None]) -> Callable[[F], F]:
    """Add the groups' flags to a command, which receives them in `**flags`; one not given is None."""

    def lend(command: F) -> F:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        lent = [
            parameter.replace(kind=parameter.KEYWORD_ONLY, default=None)
            for group in groups
            for parameter in inspect.signature(group).parameters.values()
        ]
        vars(command)["__signature__"] = inspect.Signature([*own, *lent])
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *lent)}
        return command

    return lend

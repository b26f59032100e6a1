"""`streamlearn fit`: learn a small readable rule from a table, and say how far to trust it."""

from decimal import ROUND_CEILING, Context, Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamlearn.cli.options import AsJson, parsing, with_flags
from streamlearn.cli.samples import confidence
from streamlearn.errors import InputError, SettingsError
from streamlearn.pac.estimates import Direction, Estimate

if TYPE_CHECKING:
    from streamlearn.pac import DecisionList, Threshold
    from streamlearn.pac.models import Certificate, Model
    from streamlearn.recordings.options import ReadOptions
    from streamlearn.recordings.tables.whole import Table

app = typer.Typer(help="Learn a small readable rule from a table, with a guarantee.", no_args_is_help=True)

File = Annotated[str, typer.Argument(help="A table of features and an outcome: CSV, Parquet or Excel.")]
Delta = Annotated[float, typer.Option(help="The chance that the guarantee may fail.")]
Holdout = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Always certify on this share of the rows, held out.")
]
Seed = Annotated[int, typer.Option(help="Picks the held-out rows.")]
Output = Annotated[Path | None, typer.Option(metavar="MODEL.json", help="Save the model.")]


@app.command("decision-list")
@with_flags(parsing)
def decision_list(
    file: File,
    delta: Delta = 0.05,
    output: Output = None,
    as_json: AsJson = False,
    features: Annotated[
        list[str] | None,
        typer.Option("--features", "--experts", metavar="GLOB", help="Use only these columns; repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Leave these columns out; repeatable.")
    ] = None,
    holdout: Holdout = None,
    seed: Seed = 0,
    **flags: Any,
) -> None:
    """Learn if/else rules over boolean and categorical columns."""
    from streamlearn.cli.configure import read_options
    from streamlearn.pac import DecisionList
    from streamlearn.recordings.options import glob_matches

    options = read_options({**flags, "experts": features})
    table = _read(file, options, output)
    columns = table.features
    for glob in ignore or ():
        if not any(glob_matches(glob, name) for name in table.features):
            raise SettingsError(f"--ignore {glob!r} matches no feature of {table.name}")
        columns = [name for name in columns if not glob_matches(glob, name)]
    if not columns:
        raise SettingsError("--ignore leaves no feature to learn from")
    _fit(DecisionList(delta=delta, holdout=holdout, seed=seed), table, columns, output, as_json)


@app.command()
@with_flags(parsing)
def threshold(
    file: File,
    delta: Delta = 0.05,
    output: Output = None,
    as_json: AsJson = False,
    feature: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of numbers, if there are several.")
    ] = None,
    estimate: Annotated[
        Estimate, typer.Option(help="Where to cut, between the negatives and the positives.")
    ] = Estimate.SMALLEST_POSITIVE,
    direction: Annotated[Direction, typer.Option(help="The side the positives are on.")] = Direction.AUTO,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The positive outcome; else yes, or the last by name.")
    ] = None,
    holdout: Holdout = None,
    seed: Seed = 0,
    **flags: Any,
) -> None:
    """Learn a cut on one column of numbers."""
    from streamlearn.cli.configure import read_options
    from streamlearn.pac import Threshold
    from streamlearn.recordings.formats.grid import name_key

    if feature and name_key(feature) == name_key(flags["outcome"] or "outcome"):
        raise SettingsError("--feature names the outcome; choose another column")
    options = read_options({**flags, "features": (feature,) if feature else ()})
    table = _read(file, options, output)
    # The best of several columns would need a wider bound, so the user chooses.
    columns = [name for name in table.features if not feature or name_key(name) == name_key(feature)]
    if len(columns) != 1:
        names = ", ".join(repr(name) for name in table.features[:12])
        more = ", ..." if len(table.features) > 12 else ""
        raise SettingsError(f"{table.name}: choose one column with --feature, from {names}{more}")
    learner = Threshold(
        estimate=estimate, direction=direction, positive=positive, delta=delta, holdout=holdout, seed=seed
    )
    _fit(learner, table, columns, output, as_json)


def _read(file: str, options: "ReadOptions", output: Path | None) -> "Table":
    from streamlearn.recordings.tables.whole import read_table

    for source in filter(None, (file, options.outcomes)):
        if output is not None and output.resolve() == Path(source).resolve():
            raise SettingsError(f"--output would overwrite {source}; choose another name")
    table = read_table(file, options)
    for note in table.notes:
        typer.echo(f"{table.name}: {note}", err=True)
    return table


def _fit(
    learner: "DecisionList | Threshold",
    table: "Table",
    columns: list[str],
    output: Path | None,
    as_json: bool,
) -> None:
    try:
        learner.fit(table.frame[columns], table.frame[table.outcome])
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from error
    if skipped := len(table.frame) - learner.certificate_.examples:
        typer.echo(f"{table.name}: incomplete rows left out: {skipped:,}", err=True)
    if output is not None:
        learner.save(output)
        typer.echo(f"Saved the model to {output}", err=True)
    if as_json:
        typer.echo(_as_json(learner.model_))
    else:
        typer.echo("\n".join([*learner.model_.lines(), "", *_explain(learner.certificate_)]))


def _as_json(model: "Model") -> str:
    import msgspec

    fields = msgspec.to_builtins(model)
    certificate = fields.pop("certificate")
    return msgspec.json.encode(fields | certificate).decode()


def _explain(certificate: "Certificate") -> list[str]:
    lines = []
    if reason := certificate.reason:
        lines.append(f"{reason[0].upper()}{reason[1:]}.")
    part = "a random " if certificate.holdout_examples else ""
    lines.append(
        f"Training errors: {certificate.training_errors:,} "
        f"in {part}{certificate.training_examples:,} examples."
    )
    if certificate.holdout_examples:
        lines.append(
            f"Held-out errors: {certificate.holdout_errors:,} in the other {certificate.holdout_examples:,}."
        )
    if certificate.epsilon is None:
        return [*lines, "No guarantee. `streamlearn samples` tells how many examples one needs."]
    # Rounded up, since a smaller figure would claim more than was proved.
    epsilon = Context(prec=3, rounding=ROUND_CEILING).plus(Decimal(certificate.epsilon))
    bound = "exact binomial" if certificate.holdout_examples else certificate.method
    return [
        *lines,
        f"Guarantee: error at most {epsilon:f} with confidence {confidence(certificate.delta)}, "
        f"for independent examples ({bound} bound).",
    ]

import msgspec
import pytest
import typer
from typer.testing import CliRunner

from streamlearn import simulations
from streamlearn.cli.simulate import simulate
from streamlearn.messages import Recorded


@pytest.mark.parametrize("scenario", simulations.SCENARIOS)
def test_the_scenario_is_written_as_json_lines(scenario):
    app = typer.Typer()
    app.command()(simulate)
    result = CliRunner().invoke(app, [scenario, "--rounds", "5", "--seed", "3"])
    written = msgspec.json.Decoder(Recorded).decode_lines(result.stdout)
    assert written == list(simulations.simulate(scenario, rounds=5, seed=3))

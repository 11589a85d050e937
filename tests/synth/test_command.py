import pytest
from click.testing import CliRunner

from linkwright.cli.synth import synth
from linkwright.synth.admissions import admissions
from linkwright.synth.census import census
from linkwright.synth.register import register


@pytest.mark.parametrize("generate", [register, census, admissions])
def test_a_command_writes_what_its_function_does_by_default(generate, tmp_path):
    result = CliRunner().invoke(synth, [generate.__name__, str(tmp_path / "command")])
    assert result.exit_code == 0
    for path, rows in generate().write(tmp_path / "function").items():
        assert (tmp_path / "command" / path.name).read_bytes() == path.read_bytes()
        assert f"{path.name}: {rows:,} rows" in result.stdout

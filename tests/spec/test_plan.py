import pytest
from click.testing import CliRunner

import linkwright as lw
from linkwright.cli.main import cli
from linkwright.spec import toml


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a = "id,Surname,dob,note\n1,Zoë,1984-03-28,x\n2,ZOE,1990-01-02,y\n3,Li,1975-06-30,z\n4,,1960-01-05,w\n"
    (tmp_path / "a.csv").write_text(a, encoding="utf-8")
    (tmp_path / "b.csv").write_text("id,last_name,born\n1,Zoe,28/03/1984\n2,Wu,13/01/1990\n3,Wu,soon\n")


def test_the_command_prints_a_profile_that_reads_back_as_the_spec():
    result = CliRunner().invoke(cli, ["plan", "a.csv", "b.csv"])
    plan = lw.plan("a.csv", "b.csv")
    assert (result.exit_code, result.stdout) == (0, str(plan))
    assert toml.loads(result.stdout) == plan.spec == lw.plan("a.csv", "b.csv", spec=result.stdout).spec
    for line in (
        'Paired as surname: "Surname" in a.csv with "last_name" in b.csv.',
        'b.csv: "born" is read day first.',
        'Left out: "note" in a.csv: no column of the other file pairs with it.',
        'a.csv: 75% complete, 2 distinct; commonest "ZOE" 50%.',
        "66.7% of the values in a.csv occur in b.csv.",
        'Written differently: "1990-01-02" in a.csv, "28/03/1984" in b.csv.',
        'b.csv: "born" has 1 row with text that is not a date, taken as missing (row 3 "soon").',
    ):
        assert f"# {line}\n" in result.stdout


def test_filtered_rows_are_counted_and_not_profiled():
    text = lw.plan("a.csv", spec='[[files]]\nfilter = "id < 4"\n').text
    assert "# a.csv: 3 rows, after the filter left out 1.\n" in text
    assert '# a.csv: 100% complete, 2 distinct; commonest "ZOE" 66.7%.\n' in text


def test_a_fault_is_one_message():
    result = CliRunner().invoke(cli, ["plan", "a.csv", "--fields", "surnme"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert 'Did you mean "Surname"?' in result.stderr

"""Every example in the docs runs: a page's python and sh blocks in order, in one folder, and its toml as specs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from linkwright.cli.main import COMMANDS, cli
from linkwright.spec import toml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh|toml)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def shell(script):
    """Plain commands run in this process, which saves starting Python for each."""
    lines = [line for line in script.replace("\\\n", " ").splitlines() if line.strip()]
    if all(line.startswith("linkwright ") and not re.search("[|<>$;&]", line.partition(" #")[0]) for line in lines):
        for line in lines:
            result = CliRunner().invoke(cli, shlex.split(line, comments=True)[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
    else:
        command = f'linkwright() {{ {shlex.quote(sys.executable)} -m linkwright "$@"; }}\n{script}'
        done = subprocess.run(["bash", "-e", "-c", command], capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shell("linkwright synth register example --a 1000 --b 2000")
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            shell(text)
        else:
            toml.loads(text, page.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_reference_names_every_command_and_option():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    for name in COMMANDS:
        assert f"`linkwright {name}" in text
        for option in cli.get_command(None, name).params:
            if option.param_type_name == "option" and not option.hidden:
                assert any(flag in text for flag in option.opts), (name, option.opts)

"""Whatever stops a run, the earlier one is whole and no part of the new one is left."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from invented import World, command

import linkwright as lw

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# The command line, with a signal sent to it as the first file of some name is opened for writing.
STOPPED = """
import os, signal, sys
number, name = int(sys.argv.pop(1)), sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
sent = []
def stop(event, details):
    if event in ("open", "shutil.copytree") and name in f"{event} {details[0]}" and not sent:
        sent.append(os.kill(os.getpid(), number))
sys.addaudithook(stop)
from linkwright.cli.main import main
main()
"""


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip("ab", World("bare", 30).frames(), strict=True):
        frame.write_csv(f"{name}.csv")
    lw.link("a.csv", "b.csv").save("run")
    Path("run/notes.txt").write_text("mine")
    return contents()


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(("stop", "moment"), [("SIGINT", "summary.json"), ("SIGTERM", "run.json")])
def test_ctrl_c_or_a_polite_kill(earlier, stop, moment):
    words = [str(getattr(signal, stop).value), moment, "link", "b.csv", "a.csv"]
    done = subprocess.run([sys.executable, "-c", STOPPED, *words], capture_output=True, text=True)
    assert done.returncode and "Traceback" not in done.stderr
    assert contents() == earlier


def test_a_kill_at_the_last_moment(earlier):
    done = subprocess.run([sys.executable, "-c", STOPPED, "9", "copytree", "link", "b.csv", "a.csv"])
    assert done.returncode == -9 and earlier.items() <= contents().items()
    assert [path.name for path in Path().glob("[!.]*") if path.is_dir()] == ["run"]
    assert command("link", "b.csv", "a.csv").exit_code == 0
    assert not list(Path().glob(".*")) and Path("run/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("room", [0, 700, 5_000])
def test_a_full_disk(earlier, room):
    """A limit on file size fails each write as a full disk does, in whichever library makes it."""
    import resource

    run, usual = lw.link("b.csv", "a.csv"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(lw.RunError, match="Cannot write"):
            run.save("run")
        for suffix in ("csv", "parquet", "xlsx") if room < 1000 else ():
            with pytest.raises(lw.LinkwrightError, match=f"out.{suffix}"):
                run.export(f"out.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert contents() == earlier


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    """A file stands where each cache folder would be, which stops even the superuser."""
    package = shutil.copytree(
        Path(lw.__file__).parent, tmp_path / "linkwright", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    home = str(package / "__pycache__")
    script = (
        "import numpy as np, linkwright.api, linkwright.model.one_to_one as m;"
        "print(m.__file__, m.connected(np.array([0]), np.array([2]), 3))"
    )
    settings = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), home)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert str(package) in done.stdout and "[0 1 0]" in done.stdout, done.stderr

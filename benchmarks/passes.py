"""The six passes of examples/elections-canada.toml beside Splink's usual run: time, peak memory and errors."""

import sys

import run
from tools import HERE

if __name__ == "__main__":
    given = sys.argv[1:]
    sets = [] if given and not given[0].startswith("-") else ["full"]
    run.main([*sets, *given, "--spec", str(HERE.parent / "examples/elections-canada.toml")])

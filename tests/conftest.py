import pytest

import linkwright as lw
from linkwright.synth.register import register


@pytest.fixture(scope="session")
def noisy():
    """A small register with enough noise to leave doubtful pairs."""
    return register(1500, 2500, noise=2, seed=11)


@pytest.fixture(scope="session")
def linked(noisy):
    return lw.link(noisy.a, noisy.b, id="rid")

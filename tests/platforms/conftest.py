import pytest
from harness import Sandbox
from windows import NATIVE, WindowsSandbox


def lend(sandbox):
    yield sandbox
    sandbox.close()


@pytest.fixture
def box():
    yield from lend(Sandbox())


@pytest.fixture(scope="session")
def wine_servers():
    """Wine looks for its server in a folder in TMPDIR, and takes seconds to boot another. So each
    worker keeps one, which its tests reach in turn through a link."""
    keeper = Sandbox()
    if not NATIVE:
        keeper.run("wineserver", "-p")
        keeper.run("wineboot")
    yield list(keeper.tmp.glob("wine-*"))
    keeper.close()


@pytest.fixture
def win(wine_servers):
    sandbox = WindowsSandbox()
    for folder in wine_servers:
        (sandbox.tmp / folder.name).symlink_to(folder)
    yield from lend(sandbox)

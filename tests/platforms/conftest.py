import pytest
from harness import Sandbox
from windows import WindowsSandbox


def lend(sandbox):
    yield sandbox
    sandbox.close()


@pytest.fixture
def box():
    yield from lend(Sandbox())


@pytest.fixture
def win():
    yield from lend(WindowsSandbox())

import os
import subprocess

import pytest
from harness import QUICK_SDK, ROOT, SHARED, Sandbox
from optional_tools import NOT_INSTALLED
from shop import postgresql

NO_SHARED = "the public traces in ../shared/traces are absent"
NOT_ROOT = "needs root, to switch users or to mount"
NO_PERF = "the kernel refuses perf_event_open here"


@pytest.fixture
def box(request):
    sandbox = Sandbox()
    if request.node.get_closest_marker("untiered"):
        sandbox.env |= QUICK_SDK
    yield sandbox
    sandbox.close()


@pytest.fixture
def shared_traces():
    if not (SHARED / "traces").is_dir():
        pytest.skip(NO_SHARED)
    return SHARED / "traces"


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip(NOT_ROOT)


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """The folder that scripts/package has filled. The first worker that needs it runs that."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "packages"
    once = '[ -e "$1/SHA256SUMS" ] || "$0" "$1"'
    command = "flock", ROOT / "out", "sh", "-c", once, ROOT / "scripts/package", folder
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def database():
    """The connection string of a PostgreSQL that has the tables of tests/apps/Shop."""
    with postgresql() as connection_string:
        yield connection_string


@pytest.fixture
def home(box):
    """A user who has installed nothing yet."""
    box.env |= {"HOME": str(box / "hôme"), "DOTNET_NOLOGO": "1", **QUICK_SDK}
    box.env.pop("NUGET_PACKAGES", None)
    (box / "hôme").mkdir()
    return box / "hôme"


def pytest_itemcollected(item):
    if "packages" in item.fixturenames:
        item.add_marker("x64")
    # Under `--dist loadgroup`, only one worker then makes what several tests share.
    for name, definitions in item._fixtureinfo.name2fixturedefs.items():
        if definitions[-1].scope in ("module", "session") and definitions[-1].baseid:
            item.add_marker(pytest.mark.xdist_group(f"{definitions[-1].baseid}:{name}"))


def pytest_collection_modifyitems(items):
    """The longest work begins first, so that no worker is left with it at the end."""
    items.sort(key=lambda item: [not item.get_closest_marker(m) for m in ("xdist_group", "heavy")])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Any skip but those above is a failure."""
    report = (yield).get_result()
    if report.skipped and not any(
        why in str(report.longrepr) for why in (NO_SHARED, NOT_ROOT, NO_PERF, NOT_INSTALLED)
    ):
        report.outcome = "failed"
        report.longrepr = f"unexpected skip: {report.longrepr}"

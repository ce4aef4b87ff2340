import os

import pytest
from harness import SHARED, Sandbox

NO_SHARED = "the public traces in ../shared/traces are absent"
NOT_ROOT = "needs root, to switch users or to mount"
NO_PERF = "the kernel refuses perf_event_open here"


@pytest.fixture
def box():
    sandbox = Sandbox()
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


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Any skip but those above is a failure."""
    report = (yield).get_result()
    if report.skipped and not any(
        why in str(report.longrepr) for why in (NO_SHARED, NOT_ROOT, NO_PERF)
    ):
        report.outcome = "failed"
        report.longrepr = f"unexpected skip: {report.longrepr}"

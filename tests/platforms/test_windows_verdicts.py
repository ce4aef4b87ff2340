"""The verdicts on hangs, with ntrace.exe and .NET for Windows."""

import orders
import pytest
from verdicts import HANG, faults_in
from windows import NATIVE, RUNTIMES, dos

HANGS = [name for name, failure in orders.FAILURES.items() if failure.hangs]
if not NATIVE:
    HANGS.remove("busy-loop")  # Under Wine a runtime cannot stop such a loop, even for a GC.


# Memory is not read here, so only events tell of the holders of locks and of awaits.
HISTORY = "--with", "locks,awaits"


def check(win, framework, name, *more):
    """A suite is its own runner here, since Wine has no SDK."""
    command = dos(RUNTIMES["10"]), dos(orders.assembly(framework))
    flags = "--preset", "ci", "-o", "traces/", *more
    front = win.ntrace("collect", *flags, "--", *command, env={"ORDERS_FAILURE": name}, code=124)
    assert not faults_in(front.err, name, is_test=framework != "console"), front.err


@pytest.mark.parametrize("name", HANGS)
def test_a_hung_test(win, name):
    check(win, "xunit3", name, *HISTORY, "--stop-on", f"hang={HANG}")


def test_without_events_one_round_of_samples_finds_a_blocked_test(win):
    check(win, "xunit3", "child-wait", "--stop-on", f"hang={HANG}")


# Windows counts tracing's I/O as the job's, so `hang` holds back. These two do not need it.
@pytest.mark.parametrize("name", ["lock-ring", "starved-pool"])
def test_a_hang_of_a_console_program(win, name):
    check(win, "console", name, *HISTORY, "--duration", "15s")

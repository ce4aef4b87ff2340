"""The verdicts on hangs and crashes, with ntrace.exe and .NET for Windows."""

import os

import orders
import pytest
from verdicts import CAUSES, ENDED, HANG, faults_in, said_in
from windows import NATIVE, RUNTIMES, dos

# Under Wine, a thread that runs out of stack hangs, with or without ntrace.
CRASHES = ["native-crash", "unhandled-exception"] + ["stack-overflow"] * NATIVE
# It also ends a process with a code of its own in place of that of the fault.
FAULT = "crash: an access violation" if NATIVE else "crash: a fatal error"
HANGS = [name for name, failure in orders.FAILURES.items() if failure.hangs]


def spread(names):
    """Under Wine each is run on one runtime, unless EVERY_HANG is set."""
    runtimes = list(RUNTIMES)
    if NATIVE or "EVERY_HANG" in os.environ:
        return [(name, runtime) for name in names for runtime in runtimes]
    return [(name, runtimes[n % len(runtimes)]) for n, name in enumerate(names)]


def run(win, framework, name, runtime, *more, code=None):
    """A suite is its own runner here, since Wine has no SDK."""
    command = dos(RUNTIMES[runtime]), dos(orders.assembly(framework))
    flags = "--preset", "ci", "-o", "traces/", *more
    env = {"ORDERS_FAILURE": name, "WINEDLLOVERRIDES": "winedbg.exe=d"}
    return win.ntrace("collect", *flags, "--", *command, env=env, code=code)


@pytest.mark.parametrize(("name", "runtime"), spread(HANGS))
def test_a_hung_test(win, name, runtime):
    front = run(win, "xunit3", name, runtime, "--stop-on", f"hang={HANG}", code=ENDED)
    assert not faults_in(front.err, name), front.err


@pytest.mark.parametrize(("name", "runtime"), spread(["lock-ring"]))
def test_a_hang_of_a_console_program(win, name, runtime):
    front = run(win, "console", name, runtime, "--stop-on", f"hang={HANG}", code=ENDED)
    assert not faults_in(front.err, name, is_test=False), front.err


@pytest.mark.parametrize(("name", "runtime"), spread(CRASHES))
def test_a_crash_has_its_test_and_its_line(win, name, runtime):
    # Under Wine, .NET 8 lets a test program outlive an unhandled exception.
    is_test = NATIVE or (name, runtime) != ("unhandled-exception", "8")
    front = run(win, "mstest" if is_test else "console", name, runtime, "--crash-reports")
    wrong = faults_in(front.err, name, is_test, causes=CAUSES | {"native-crash": FAULT})
    assert front.returncode and not wrong, said_in(front.err)
    assert not list(win.dir.rglob("*.dmp"))


def test_a_green_job_is_left_alone(win):
    front = run(win, "xunit3", "", "10", "--crash-reports", "--stop-on", "hang=100s", code=0)
    assert "failed: 0" in front.out and not list(win.dir.rglob("*.*"))

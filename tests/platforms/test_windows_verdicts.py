"""The verdicts on hangs, with ntrace.exe and .NET for Windows."""

import orders
import pytest
from verdicts import HANG, faults_in
from windows import NATIVE, RUNTIMES, dos

HANGS = [name for name, failure in orders.FAILURES.items() if failure.hangs]
HANGS_UNDER_WINE = ["lock-ring", "starved-pool"]  # docs/verdicts.md says why not the others


@pytest.mark.parametrize("name", HANGS if NATIVE else HANGS_UNDER_WINE)
def test_a_hang_of_a_console_program(win, name):
    # Wine gives the caller's CPU time for every process, so no job looks idle there.
    looks_idle = NATIVE and name != "busy-loop"
    stop = ["--stop-on", f"hang={HANG}"] if looks_idle else ["--duration", "15s"]
    command = dos(RUNTIMES["10"]), dos(orders.assembly("console"))
    flags = "--preset", "ci", "-o", "traces/", *stop
    front = win.ntrace("collect", *flags, "--", *command, env={"ORDERS_FAILURE": name}, code=124)
    assert not faults_in(front.err, name, is_test=False), front.err

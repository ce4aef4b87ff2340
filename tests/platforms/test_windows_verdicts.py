"""The verdicts on hangs, with ntrace.exe and .NET for Windows."""

import shutil
from pathlib import Path

import orders
import pytest
from verdicts import HANG, faults_in
from windows import NATIVE, RUNTIMES, dos


@pytest.mark.parametrize("name", [name for name, f in orders.FAILURES.items() if f.hangs])
def test_a_hang_of_a_console_program(win, name):
    if not NATIVE:  # Wine has no sort.exe, and cmd.exe reads its input to the end as well.
        shutil.copy(
            Path(win.env["WINEPREFIX"], "drive_c/windows/system32/cmd.exe"), win / "sort.exe"
        )
    # Wine gives the caller's CPU time for every process, so no job looks idle there.
    looks_idle = NATIVE and name != "busy-loop"
    stop = ["--stop-on", f"hang={HANG}"] if looks_idle else ["--duration", "15s"]
    command = dos(RUNTIMES["10"]), dos(orders.assembly("console"))
    flags = "--preset", "ci", "-o", "traces/", *stop
    front = win.ntrace("collect", *flags, "--", *command, env={"ORDERS_FAILURE": name}, code=124)
    assert not faults_in(front.err, name, is_test=False), front.err

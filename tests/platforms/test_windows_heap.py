"""`ntrace heap`, with ntrace.exe and .NET for Windows."""

import leaks
import pytest
from harness import TARGET
from windows import RUNTIMES, dos


@pytest.mark.parametrize(("runtime", "is_server"), [("8", "1"), ("10", "0")])
def test_each_leak_has_its_type_and_its_holder(win, runtime, is_server):
    command = RUNTIMES[runtime], dos(TARGET), *leaks.ALL
    pid = win.start(*command, env={"DOTNET_gcServer": is_server}).ready()
    [process] = win.ntrace("heap", "-p", pid, "--json", "-o", "t.nettrace").json["processes"]
    leaks.assert_all_are_named(process["heap"])
    assert win.ntrace("report", "t.nettrace", "--json").json["heap"] == process["heap"]

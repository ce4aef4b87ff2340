"""The SDK's own commands, on which dotnet-trace hangs, and PowerShell's ways of running a tool."""

import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import NTRACE, PWSH, QUICK_SDK, ROOT, alive, target
from oracle import assert_complete
from recording import read_summary

pytestmark = pytest.mark.heavy


def copy(project, box):
    shutil.copytree(
        ROOT / project, box.dir, dirs_exist_ok=True, ignore=shutil.ignore_patterns("bin", "obj")
    )


def wrapped(box, *arguments, code=0):
    """Returns the output, and the traces by the name of their process."""
    flags = (
        "--stop-on-file",
        "-o",
        box.home / "traces" / "t.nettrace",
        "--summary",
        box.home / "summary",
    )
    front = box.ntrace("collect", *flags, "--", "dotnet", *arguments, code=code)
    traces = read_summary(box, box.home / "summary")["traces"]
    for trace in traces:
        assert trace["status"] == "complete"
        assert_complete(trace["path"])
    return front.out, traces


def without_times(text):
    return re.sub(r"[\d:.]+( m?s(ec)?)?", "", text)


def test_dotnet_build_leaves_its_compiler_server_running(box):
    copy("samples/Sample", box)
    # A server of this test's own, so that no other's is used or left. Its socket is /tmp/ID.
    server = f"-p:SharedCompilationId={box.home.name}-csc", "-p:UseSharedCompilation=true"
    out, traces = wrapped(box, "build", *server)
    [compiler] = [trace for trace in traces if "VBCSCompiler" in trace["command"]]
    assert alive(compiler["pid"]) and "Build succeeded" in out
    shutil.rmtree(box / "obj")
    box.env |= QUICK_SDK  # one traced SDK that compiles its code again is enough
    assert without_times(box.run("dotnet", "build", *server).out) == without_times(out)
    Path(f"{box.home}-csc").unlink()
    out, traces = wrapped(box, "run", "--no-build")
    assert re.fullmatch(r"The sample did \d+ rounds of work.\n", out)
    [app] = [trace for trace in traces if trace["command"].endswith("/Sample")]
    assert any("CountPrimes" in name for name in assert_complete(app["path"])["methods"])


@pytest.mark.untiered
def test_dotnet_test_passing_and_failing(box):
    copy("tests/apps/Xunit", box)
    box.run("dotnet", "build", "--disable-build-servers")
    for name, code, verdict in ("Passes", 0, "Passed!"), ("Fails", 1, "Failed!"):
        out, traces = wrapped(box, "test", "--no-build", "--filter", name, code=code)
        assert verdict in out and any("testhost" in trace["command"] for trace in traces)


@pytest.mark.parametrize("habit, reason", [("newline", "newline"), ("job", "killed")])
def test_powershell(box, habit, reason):
    app = box.start(*target("work"))
    arguments = f"collect -p {app.ready()} --session s -o t.nettrace --summary summary.json"
    flowing = f"""
        do {{ Start-Sleep -Milliseconds 50 }}
        until ((& '{NTRACE}' sessions --json | ConvertFrom-Json).events -gt 1500)
    """
    script = {
        "newline": f"""
            $start = [Diagnostics.ProcessStartInfo]::new('{NTRACE}', '{arguments}')
            $start.RedirectStandardInput = $true
            $collector = [Diagnostics.Process]::Start($start)
            {flowing}
            $collector.StandardInput.WriteLine()
            $collector.WaitForExit()
            exit $collector.ExitCode
        """,
        "job": f"""
            $job = Start-Job {{ & '{NTRACE}' {arguments} }}
            {flowing}
            Stop-Job $job
        """,
    }[habit]
    (box / "script.ps1").write_text(script)
    box.run(
        PWSH, "-NoProfile", "-File", "script.ps1", env={"PATH": f"{PWSH.parent}:{box.env['PATH']}"}
    )
    assert read_summary(box)["stop_reason"] == reason
    assert_complete(box / "t.nettrace")
    app.send_signal(signal.SIGKILL)
    app.finish(-signal.SIGKILL)

"""What --preset ci costs a job."""

import contextlib
import ctypes
import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from .measure import (
    NTRACE,
    ROOT,
    TARGET,
    WORK,
    Command,
    Settings,
    Verdicts,
    children_cpu_s,
    environment,
    print_row,
    start_table,
)
from .sampling.programs import DOTNET

PROJECT = WORK / "ci"
TRACES = WORK / "ci-traces"
SUMMARY = WORK / "ci-summary.json"
FLAGS = "--preset=ci", "--stop-on=hang=2m", f"--summary={SUMMARY}", "-o", f"{TRACES}/"
COLLECT: Command = [NTRACE, "collect", *FLAGS, "--"]
ROW_SECONDS = 40
PR_SET_CHILD_SUBREAPER = 36
MOST_CPU, MOST_SECONDS = 0.03, 0.15

# Root without any capability has no more rights over a process than any user has.
UNPRIVILEGED = "setpriv", "--bounding-set=-all", "--inh-caps=-all"

SUITES = {
    "A small suite": "Passes",
    "A million awaits": "Loads.Awaits",
    "A million exceptions": "Loads.Throws",
    "100 .NET children": "Loads.Starts",
}
LOADS = """using System;
using System.Diagnostics;
using System.Threading.Tasks;
using Xunit;

public class Loads
{
    [Fact]
    public async Task Awaits()
    {
        for (int i = 0; i < 1_000_000; i++) await Task.Yield();
    }

    [Fact]
    public void Throws()
    {
        for (int i = 0; i < 1_000_000; i++)
        {
            try { throw new InvalidOperationException(); } catch (InvalidOperationException) { }
        }
    }

    [Fact]
    public void Starts()
    {
        string[] arguments = [Environment.GetEnvironmentVariable("TARGET"), "exit"];
        for (int i = 0; i < 100; i++)
        {
            using var child = Process.Start(Environment.ProcessPath, arguments);
            child.WaitForExit();
            Assert.Equal(0, child.ExitCode);
        }
    }
}
"""


def wall_and_cpu(command: Command) -> tuple[float, float]:
    """The CPU time includes that of orphans, such as the recorder and all that it has started."""
    # Without servers, all of the job's processes end with it, and so are counted.
    env = environment() | {"MSBUILDDISABLENODEREUSE": "1", "UseSharedCompilation": "false"}
    env["TARGET"] = str(TARGET)
    cpu_s, began = children_cpu_s(), time.perf_counter()
    ended = subprocess.run(
        command, cwd=PROJECT, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    wall_s = time.perf_counter() - began
    if ended.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{ended.stdout}{ended.stderr}")
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return wall_s, children_cpu_s() - cpu_s


def compare(name: str, user: Command, job: Command, runs: int, verdicts: Verdicts) -> None:
    """Runs differ by more than the target, so a short job gets many. Own time varies far less."""
    pairs: list[list[tuple[float, float]]] = []
    own_s, until = [], time.monotonic() + ROW_SECONDS
    while len(pairs) < runs or time.monotonic() < until:
        step = 1 if len(pairs) % 2 else -1
        order = [[*user, *job], [*user, *COLLECT, *job]][::step]
        pairs.append([wall_and_cpu(command) for command in order][::step])
        own_s.append(pairs[-1][1][1] - json.loads(SUMMARY.read_text())["cpu_s"])
    wall_s, cpu_s = (statistics.median(plain[i] for plain, _ in pairs) for i in (0, 1))
    added_s = statistics.median(traced[0] - plain[0] for plain, traced in pairs)
    shares = [traced[1] / plain[1] - 1 for plain, traced in pairs]
    share = statistics.median(shares)
    print_row(
        name,
        f"{wall_s:.2f} s ({cpu_s:.2f} s of CPU)",
        f"{added_s:+.2f} s",
        f"{share:+.1%} ± {statistics.pstdev(shares) / len(shares) ** 0.5:.1%}",
        f"{statistics.median(own_s) / cpu_s:.1%}",
    )
    verdicts.expect(share <= MOST_CPU, f"{name}: {MOST_CPU:.0%} more CPU")
    verdicts.expect(added_s <= MOST_SECONDS, f"{name}: {MOST_SECONDS} s more wall time")


def build() -> Path:
    """For .NET 8, and rolled forward, so that one build runs on both runtimes."""
    shutil.rmtree(PROJECT, ignore_errors=True)
    shutil.copytree(ROOT / "tests/apps/Xunit", PROJECT)
    (PROJECT / "Loads.cs").write_text(LOADS)
    project = PROJECT / "Xunit.Sample.csproj"
    project.write_text(project.read_text().replace("net10.0", "net8.0"))
    wall_and_cpu(["dotnet", "build", "-p:RollForward=Major", "-o", "built"])
    return PROJECT / "built/Xunit.Sample.dll"


def preset_cost(settings: Settings, verdicts: Verdicts) -> None:
    """--preset ci on green test runs, in pairs whose order alternates"""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    tests = build()
    users: dict[str, Command] = {"unprivileged": ()}
    if os.geteuid() == 0:
        users = {"root": (), "unprivileged": UNPRIVILEGED}
    start_table("Job", "Untraced", "Added wall time", "Added CPU", "In ntrace itself")
    for suite, chosen in SUITES.items():
        for version, dotnet in DOTNET.items():
            host = f"RunConfiguration.DotNetHostPath={shutil.which(dotnet)}"
            job: Command = ["dotnet", "test", tests, "--filter", chosen, "--", host]
            for user, prefix in users.items():
                compare(f"{suite}, .NET {version}, {user}", prefix, job, settings.runs, verdicts)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

"""What --preset ci costs a job."""

import contextlib
import ctypes
import os
import shutil
import statistics
import subprocess
import time

from .measure import (
    MB,
    NTRACE,
    ROOT,
    WORK,
    Command,
    Settings,
    Verdicts,
    children_cpu_s,
    environment,
    print_row,
    start_table,
)

PROJECT = WORK / "ci"
TRACES = WORK / "ci-traces"
COLLECT: Command = [NTRACE, "collect", "--preset=ci", "--stop-on=hang=2m", "-o", f"{TRACES}/", "--"]
PR_SET_CHILD_SUBREAPER = 36
STUCK = (
    "public class Stuck { [Xunit.Fact] public void Hangs() => System.Threading.Thread.Sleep(-1); }"
)
HUNG_SECONDS = 20


def start(command: Command) -> "subprocess.Popen[bytes]":
    # Without servers, all of the job's processes end with it, and so are counted.
    env = environment() | {"MSBUILDDISABLENODEREUSE": "1", "UseSharedCompilation": "false"}
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, cwd=PROJECT, env=env, stdin=quiet, stdout=quiet, stderr=quiet)


def wall_and_cpu(command: Command) -> tuple[float, float]:
    """The CPU time includes that of orphans, such as the recorder and all that it has started."""
    cpu_s, began = children_cpu_s(), time.perf_counter()
    if start(command).wait():
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    wall_s = time.perf_counter() - began
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return wall_s, children_cpu_s() - cpu_s


def compare(name: str, job: Command, runs: int, verdicts: Verdicts) -> None:
    pairs = []
    for run in range(runs):
        order = [job, [*COLLECT, *job]][:: 1 if run % 2 else -1]
        pairs.append([wall_and_cpu(command) for command in order][:: 1 if run % 2 else -1])
    wall_s, cpu_s = (statistics.median(plain[i] for plain, _ in pairs) for i in (0, 1))
    added_s = statistics.median(traced[0] - plain[0] for plain, traced in pairs)
    shares = sorted(traced[1] / plain[1] - 1 for plain, traced in pairs)
    share = statistics.median(shares)
    print_row(
        f"`{name}`",
        f"{wall_s:.2f} s ({cpu_s:.2f} s of CPU)",
        f"{added_s:+.2f} s",
        f"{share:+.1%} ({shares[0]:+.0%} to {shares[-1]:+.0%})",
    )
    verdicts.expect(share <= 0.05, f"{name}: 5% more CPU")
    verdicts.expect(added_s <= max(0.3, wall_s * 0.05), f"{name}: 5% or 0.3 s more wall time")


def written() -> int:
    return sum(path.stat().st_size for path in TRACES.iterdir())


def hung_host_mb_a_minute() -> float:
    shutil.rmtree(TRACES, ignore_errors=True)
    front = start([*COLLECT, "dotnet", "test", "--no-build", "--filter", "Hangs"])
    time.sleep(10)
    before = written()
    time.sleep(HUNG_SECONDS)
    grown = written() - before
    front.terminate()
    front.wait()
    return grown / MB * 60 / HUNG_SECONDS


def preset_cost(settings: Settings, verdicts: Verdicts) -> None:
    """--preset ci on a green build and test run, in pairs whose order alternates"""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    shutil.rmtree(PROJECT, ignore_errors=True)
    shutil.copytree(ROOT / "tests/apps/Xunit", PROJECT)
    (PROJECT / "Stuck.cs").write_text(STUCK)
    wall_and_cpu(["dotnet", "build"])
    start_table("Job", "Untraced", "Added wall time", "Added CPU: median (range)")
    build = "dotnet", "build", "--no-restore", "--no-incremental"
    compare("dotnet build", build, settings.runs, verdicts)
    compare("dotnet test", ["dotnet", "test", "--filter", "Passes"], settings.runs, verdicts)
    test = "dotnet", "test", "--no-build", "--filter", "Passes"
    compare("dotnet test --no-build", test, settings.runs, verdicts)
    size = hung_host_mb_a_minute()
    print(f"\nAn idle hung test host writes {size:.2f} MB a minute.")
    verdicts.expect(size < 1, "a hung host: 1 MB a minute")
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

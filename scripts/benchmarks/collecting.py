"""What the collector costs, beside dotnet-trace."""

import ctypes
import json
import os
import socket
import statistics
import struct
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from .measure import (
    DOTNET_TRACE,
    NTRACE,
    TARGET,
    WORK,
    Command,
    Cost,
    Settings,
    Verdicts,
    environment,
    measure_once,
    print_row,
    start_table,
)

TRACE = WORK / "collected.nettrace"
PROVIDER = "Target-Numbers"
FLOOD = 5_000_000
PR_SET_CHILD_SUBREAPER = 36


def collect(tool: Path, *arguments: str | Path) -> Command:
    return [tool, "collect", "-o", TRACE, *arguments]


def adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def reap_orphans() -> tuple[float, float]:
    """The CPU seconds and peak megabytes of the recorders, which are nobody's children."""
    cpu_s = peak_mb = 0.0
    while True:
        try:
            usage = os.wait3(0)[2]
        except ChildProcessError:
            return cpu_s, peak_mb
        cpu_s += usage.ru_utime + usage.ru_stime
        peak_mb += usage.ru_maxrss / 1024


def bare_copy(pid: int) -> Cost:
    """Starts the session by hand, and leaves the stream to dd."""
    name = (PROVIDER + "\0").encode("utf-16-le")
    payload = struct.pack("<IIBIQII", 256, 1, 1, 1, 0, 4, len(name) // 2) + name + bytes(4)
    with socket.socket(socket.AF_UNIX) as stream:
        stream.connect(str(next((WORK / "tmp").glob(f"dotnet-diagnostic-{pid}-*"))))
        stream.sendall(
            b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(payload), 2, 3, 0) + payload
        )
        stream.recv(28, socket.MSG_WAITALL)
        return measure_once(["dd", "bs=128K", f"of={TRACE}"], stdin=stream.fileno())


def flood(collector: Callable[[int], Cost]) -> tuple[Cost, int]:
    """The collector's cost, all its processes together, and the events lost."""
    TRACE.unlink(missing_ok=True)
    command: Command = ["dotnet", TARGET, "flood-once-traced", str(FLOOD)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as app:
        assert app.stdout and app.stdout.readline()
        cost = collector(app.pid)
    cpu_s, peak_mb = reap_orphans()
    [facts] = json.loads(subprocess.check_output([NTRACE, "verify", "--json", TRACE]))
    return Cost(cost.wall_s, cost.cpu_s + cpu_s, cost.peak_mb + peak_mb), facts["events_lost"]


def attached(tool: Path) -> Callable[[int], Cost]:
    return lambda pid: measure_once(collect(tool, "-p", str(pid), "--providers", PROVIDER))


def median_walls(commands: Sequence[Command], runs: int) -> list[float]:
    """The commands take turns, so that a busy moment falls on them all."""
    rounds = [[measure_once(command).wall_s for command in commands] for _ in range(runs)]
    return [statistics.median(walls) for walls in zip(*rounds, strict=True)]


def beside_peer(settings: Settings, verdicts: Verdicts) -> None:
    """the collector's CPU, memory and delay beside dotnet-trace's"""

    def compare(work: str, ours: float, theirs: float, unit: str, most: float) -> None:
        print_row(
            work,
            f"{ours:.3g} {unit}",
            f"{theirs:.3g} {unit}",
            f"{ours / theirs:.2f}",
            f"{most:.2f}",
        )
        verdicts.expect(ours / theirs <= most, f"{work}: at most {most:.2f} of dotnet-trace's")

    adopt_orphans()
    collectors = attached(NTRACE), attached(DOTNET_TRACE), bare_copy
    floods = list(zip(*([flood(c) for c in collectors] for _ in range(settings.runs)), strict=True))
    cpu = [statistics.median(cost.cpu_s for cost, _ in runs) for runs in floods]
    peak = [max(cost.peak_mb for cost, _ in runs) for runs in floods]
    lost = [sum(count for _, count in runs) for runs in floods]
    start_table("Work", "ntrace", "dotnet-trace", "Share", "Target")
    compare(f"CPU under a flood of {FLOOD:,} events", cpu[0], cpu[1], "s", 0.55)
    print_row("the same for a bare copy", f"{cpu[2]:.3g} s", "", f"{cpu[2] / cpu[1]:.2f}", "")
    compare("peak memory in that flood", peak[0], peak[1], "MB", 1 / 4)
    print_row("events lost in all floods", lost[0], lost[1], "", "no more")
    verdicts.expect(lost[0] <= lost[1], "no more events lost than dotnet-trace")

    empty: Command = ["dotnet", TARGET, "exit"]
    launches = [collect(NTRACE, "--", *empty), collect(NTRACE, "--no-recovery", "--", *empty)]
    alone, *walls = median_walls(
        [empty, *launches, collect(DOTNET_TRACE, "--", *empty)], 4 * settings.runs
    )
    ours, lean, theirs = (1000 * (wall - alone) for wall in walls)
    compare("delay added to an empty program", ours, theirs, "ms", 0.55)
    compare("the same with `--no-recovery`", lean, theirs, "ms", 0.35)

    with subprocess.Popen(
        ["dotnet", TARGET, "work"], env=environment(), stdout=subprocess.PIPE
    ) as app:
        assert app.stdout and app.stdout.readline()
        ours, theirs = median_walls([[NTRACE, "ps"], [DOTNET_TRACE, "ps"]], 4 * settings.runs)
        app.terminate()
    compare("`ps` wall time", 1000 * ours, 1000 * theirs, "ms", 1 / 20)

"""What `ntrace stack` costs, beside dotnet-stack and dotnet-dump."""

import json
import os
import statistics
import sys
from pathlib import Path

from .measure import (
    NTRACE,
    ROOT,
    Command,
    Cost,
    Settings,
    Verdicts,
    measure,
    measure_once,
    print_row,
    start_table,
)
from .sampling.programs import Program, empty_folder, output_of

TOOLS = Path(os.environ["NTRACE_TOOLS"])
DOTNET_STACK = TOOLS / "dotnet-stack-10.0.750501/dotnet-stack"
DOTNET_DUMP = TOOLS / "dotnet-dump-10.0.750501/dotnet-dump"
STUCK = ROOT / "out/dotnet/bin/Stuck/release_net10.0/Stuck.dll"


def stuck(*args: object) -> Program:
    return Program(["dotnet", STUCK, *map(str, args)])


def ntrace_stack(program: Program) -> Command:
    """An answer through EventPipe says less, so its cost would mislead."""
    command: list[str | Path] = [NTRACE, "stack", "-p", str(program.pid)]
    [process] = json.loads(output_of(*command, "--json"))["processes"]
    if process["source"] != "memory":
        sys.exit(f"ntrace stack did not read memory: {process['gaps']}")
    return command


def dotnet_stack(program: Program) -> Command:
    return [DOTNET_STACK, "report", "-p", str(program.pid)]


def dump_and_read(program: Program) -> Cost:
    """What it takes to learn the same from dotnet-dump."""
    dump = empty_folder("inspecting") / "dump"
    taking = measure_once(
        [DOTNET_DUMP, "collect", "-p", str(program.pid), "--type", "Heap", "-o", dump]
    )
    commands = "clrstack -all", "syncblk", "dumpasync", "exit"
    reading = measure_once([DOTNET_DUMP, "analyze", dump, *(f"--command={c}" for c in commands)])
    dump.unlink()
    peak_mb = max(taking.peak_mb, reading.peak_mb)
    return Cost(taking.wall_s + reading.wall_s, taking.cpu_s + reading.cpu_s, peak_mb)


def compare(what: str, own: Cost, peer: Cost | None) -> None:
    print_row(what, own, peer or "", f"{peer.wall_s / own.wall_s:.0f}" if peer else "")


def expect_linear(what: str, small: Cost, large: Cost, verdicts: Verdicts) -> None:
    time, memory = large.wall_s / small.wall_s, large.peak_mb / small.peak_mb
    print(f"\nTen times the {what}: {time:.1f} times the time, and {memory:.1f} times the memory.")
    verdicts.expect(max(time, memory) <= 10, f"ten times the {what} cost at most ten times as much")


def threads(settings: Settings, verdicts: Verdicts) -> None:
    start_table("Threads", "ntrace stack", "dotnet-stack report", "Times faster")
    own = {}
    for count in 10, 20, 200:
        with stuck("threads", count) as program:
            own[count] = measure(ntrace_stack(program), settings.runs)
            peer = measure(dotnet_stack(program), settings.runs) if settings.with_peer else None
        compare(str(count), own[count], peer)
        if peer:
            faster = peer.wall_s >= 20 * own[count].wall_s
            verdicts.expect(faster, f"{count} threads: 20 times faster than dotnet-stack")
    expect_linear("threads", own[20], own[200], verdicts)


def heap(settings: Settings, verdicts: Verdicts) -> None:
    start_table("Objects", "ntrace stack", "dotnet-dump collect and analyze", "Times faster")
    own = []
    for count in 500_000, 5_000_000:
        with stuck("heap", count) as program:
            own.append(measure(ntrace_stack(program), settings.runs))
            compare(f"{count:,}", own[-1], dump_and_read(program) if settings.with_peer else None)
    small, large = own
    verdicts.expect(large.wall_s < 1, "five million objects: under a second")
    verdicts.expect(large.peak_mb < 64, "five million objects: under 64 MB")
    expect_linear("heap", small, large, verdicts)


def stops_ms(program: Program, command: Command, runs: int) -> list[float]:
    """For how long each run stopped the running thread, by that thread's own clock."""
    stops = []
    for _ in range(runs):
        program.take_turn(0)
        measure_once(command)
        stops.append(program.take_turn(0))
    return stops


def pause(settings: Settings, verdicts: Verdicts) -> None:
    start_table("A running thread is stopped by", "Median", "Longest")
    with stuck("running") as program:
        stops = {"ntrace stack": stops_ms(program, ntrace_stack(program), 4 * settings.runs)}
        if settings.with_peer:
            stops["dotnet-stack"] = stops_ms(program, dotnet_stack(program), settings.runs)
    for tool, each in stops.items():
        print_row(tool, f"{statistics.median(each):.3f} ms", f"{max(each):.3f} ms")
    verdicts.expect(statistics.median(stops["ntrace stack"]) < 1, "a pause of under 1 ms")


def beside_peers(settings: Settings, verdicts: Verdicts) -> None:
    """`ntrace stack` on many threads and a large heap, and how long it stops a running thread"""
    for part in threads, heap, pause:
        part(settings, verdicts)

"""What `ntrace heap` costs, beside dotnet-gcdump."""

import itertools
import json
import statistics
from collections.abc import Iterator
from contextlib import contextmanager

from .inspecting import TOOLS
from .measure import (
    MB,
    NTRACE,
    TARGET,
    Command,
    Cost,
    Settings,
    Verdicts,
    measure_once,
    print_row,
    start_table,
)
from .sampling.programs import DOTNET, Program, empty_folder, output_of

DOTNET_GCDUMP = TOOLS / "dotnet-gcdump-10.0.750501/dotnet-gcdump"
FEW, USUAL, MANY = 500_000, 5_000_000, 50_000_000

# The ways of tests/apps/Target/Leaks.cs, and the type that each must lead with.
SHAPES = {
    "crowd": ("Orders that refer to each other at random", "Leaks.Order"),
    "chain": ("One chain, whose items are also in a list", "Leaks.Link"),
}


@contextmanager
def leaking(version: str, way: str, count: int) -> Iterator[Program]:
    program = Program([DOTNET[version], TARGET, "keep-and-watch", way, str(count)])
    try:
        yield program
    finally:
        program.process.kill()
        program.process.wait()


def cost_and_pause(program: Program, command: Command, runs: int) -> tuple[Cost, float]:
    """Medians. The pause is the longest that a thread of the program has slept over its time."""
    costs, pauses = [], []
    for _ in range(runs):
        program.take_turn(0)
        costs.append(measure_once(command))
        pauses.append(program.take_turn(0))
    return sorted(costs)[runs // 2], statistics.median(pauses)


def measure_own(program: Program, way: str, runs: int, verdicts: Verdicts) -> tuple[Cost, float]:
    folder = empty_folder("heap")
    command: Command = [NTRACE, "heap", "-p", str(program.pid), "-o", folder / "h.nettrace"]
    result = cost_and_pause(program, command, runs)
    heap = json.loads(output_of(NTRACE, "report", folder / "h.nettrace", "--json"))["heap"]
    named = [holding["type"] for holding in heap["holdings"]]
    verdicts.expect(SHAPES[way][1] in named, f"{way}: the leak is named")
    return result


def beside_peer(settings: Settings, verdicts: Verdicts) -> None:
    start_table("5 million objects", ".NET", "ntrace heap", "Pause", "dotnet-gcdump", "Pause")
    for way, version in itertools.product(SHAPES, DOTNET):
        with leaking(version, way, USUAL) as program:
            own, pause = measure_own(program, way, settings.runs, verdicts)
            cells: list[object] = [SHAPES[way][0], version, own, f"{pause:.2f} s"]
            if settings.with_peer:
                dump = empty_folder("heap") / "h.gcdump"
                command: Command = [DOTNET_GCDUMP, "collect", "-p", str(program.pid), "-o", dump]
                peer, peers_pause = cost_and_pause(program, command, min(settings.runs, 3))
                cells += [peer, f"{peers_pause:.2f} s"]
                verdicts.expect(own.wall_s <= peer.wall_s / 2, f"{way} on {version}: half the time")
                verdicts.expect(pause <= peers_pause, f"{way} on {version}: no longer a pause")
        print_row(*cells)
        verdicts.expect(own.peak_mb * MB <= 48 * USUAL, f"{way} on {version}: 48 bytes an object")


def at_scale(verdicts: Verdicts) -> None:
    start_table("On .NET 10", "Objects", "ntrace heap", "Pause", "For an object")
    for way, (shape, _) in SHAPES.items():
        each_s = {}
        for count in FEW, USUAL, MANY:
            with leaking("10", way, count) as program:
                own, pause = measure_own(program, way, 1, verdicts)
            each_s[count], size = own.wall_s / count, own.peak_mb * MB / count
            each = f"{each_s[count] * 1e9:.0f} ns, {size:.0f} bytes"
            print_row(shape, f"{count:,}", own, f"{pause:.2f} s", each)
        verdicts.expect(size <= 48, f"{way}: 48 bytes for each of 50 million objects")
        verdicts.expect(each_s[MANY] <= 1.5 * each_s[USUAL], f"{way}: linear time, within a half")


def snapshots(settings: Settings, verdicts: Verdicts) -> None:
    """`ntrace heap` beside dotnet-gcdump, and up to 50 million objects, which takes 8 GB"""
    beside_peer(settings, verdicts)
    at_scale(verdicts)

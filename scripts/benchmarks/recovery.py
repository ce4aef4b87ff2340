"""What the names that survive a kill cost the job."""

import os
import random
import shutil
import statistics
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from .measure import (
    NTRACE,
    ROOT,
    TARGET,
    WORK,
    Command,
    Settings,
    Verdicts,
    environment,
    measure_once,
    print_row,
    start_table,
)

WARM_TURNS, TIMED_TURNS = 50, 150


def variants(job: Command) -> list[Command]:
    """Untraced, without recovery, and with it."""
    collect: Command = [NTRACE, "collect", "-q"]
    return [
        job,
        [*collect, "-o", WORK / "lean.nettrace", "--no-recovery", "--", *job],
        [*collect, "-o", WORK / "recoverable.nettrace", "--", *job],
    ]


def compiler(root: Path) -> Command:
    """That SDK's C# compiler, on the sample app."""
    [*_, csc] = sorted(root.glob("sdk/*/Roslyn/bincore/csc.dll"))
    [*_, runtime] = sorted(root.glob("shared/Microsoft.NETCore.App/*"))
    libraries = "Private.CoreLib", "Runtime", "Console", "Linq"
    usings = WORK / "usings.cs"
    usings.write_text("".join(f"global using System{n};" for n in ("", ".Linq", ".Threading")))
    return [
        *(root / "dotnet", csc, "-nostdlib", "-optimize", f"-out:{WORK}/compiled.dll"),
        *(f"-r:{runtime}/System.{name}.dll" for name in libraries),
        *(ROOT / "samples/Sample/Program.cs", usings),
    ]


def take_turn(worker: "subprocess.Popen[bytes]") -> float:
    assert worker.stdin and worker.stdout
    worker.stdin.write(b"\n")
    worker.stdin.flush()
    return float(worker.stdout.readline())


def steady_ms(commands: Sequence[Command]) -> list[float]:
    """
    The mean time of a piece of warm work in each. A shared machine's speed drifts by far more than
    the cost sought, so all are kept alive, and take turns of a few milliseconds in shuffled order.
    """
    pipe, dice = subprocess.PIPE, random.Random(0)
    with ExitStack() as stack:
        workers = [
            stack.enter_context(subprocess.Popen(c, env=environment(), stdin=pipe, stdout=pipe))
            for c in commands
        ]
        times: list[list[float]] = [[] for _ in workers]
        for _ in range(WARM_TURNS + TIMED_TURNS):
            for i in dice.sample(range(len(workers)), len(workers)):
                times[i].append(take_turn(workers[i]))
    return [statistics.mean(ms[WARM_TURNS:]) for ms in times]


def added_time(settings: Settings, verdicts: Verdicts) -> None:
    """what the names session adds to a job, over --no-recovery"""
    roots = {
        "10": Path(shutil.which("dotnet") or "").resolve().parent,
        "8": Path(os.environ["NTRACE_TOOLS"]) / "dotnet-sdk-8/lib/dotnet",
    }

    def compare(work: str, version: str, rounds: Sequence[Sequence[float]], most: float) -> None:
        times = (f"{statistics.median(ms):.1f} ms" for ms in zip(*rounds, strict=True))
        low, added, high = statistics.quantiles(ms[2] / ms[1] - 1 for ms in rounds)
        print_row(work, version, *times, f"{added:+.1%} ({low:+.1%} to {high:+.1%})")
        verdicts.expect(
            version != "10" or added <= most, f"{work}: recovery adds at most {most:.0%}"
        )

    start_table("Job", ".NET", "untraced", "`--no-recovery`", "with recovery", "Recovery adds")
    for version, root in roots.items():
        jobs = variants(compiler(root))
        rounds = [[1000 * measure_once(j).wall_s for j in jobs] for _ in range(5 * settings.runs)]
        compare("the C# compiler, one file", version, rounds, 0.10)
        jobs = variants([root / "dotnet", TARGET, "toil"])
        compare("steady state", version, [steady_ms(jobs) for _ in range(2 * settings.runs)], 0.02)

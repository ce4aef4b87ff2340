"""What the names that survive a kill cost the job."""

import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from .collecting import adopt_orphans, reap_orphans
from .measure import (
    NTRACE,
    ROOT,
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

WARM_TURNS, TIMED_TURNS = 50, 150
ROOTS = {
    "10": Path(shutil.which("dotnet") or "").resolve().parent,
    "8": Path(os.environ["NTRACE_TOOLS"]) / "dotnet-sdk-8/lib/dotnet",
}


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


def whole_cost(job: Command) -> Cost:
    adopt_orphans()
    cost = measure_once(job)
    return Cost(cost.wall_s, cost.cpu_s + reap_orphans()[0], cost.peak_mb)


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
    """what saving names adds to a job, over --no-recovery"""

    def compare(
        work: str, version: str, rounds: Sequence[Sequence[float]], most: float | None
    ) -> None:
        times = (f"{statistics.median(ms):.1f} ms" for ms in zip(*rounds, strict=True))
        low, added, high = statistics.quantiles(ms[2] / ms[1] - 1 for ms in rounds)
        print_row(work, version, *times, f"{added:+.1%} ({low:+.1%} to {high:+.1%})")
        if most:
            verdicts.expect(
                added <= most, f"{work}, .NET {version}: recovery adds at most {most:.0%}"
            )

    start_table("Job", ".NET", "untraced", "`--no-recovery`", "with recovery", "Recovery adds")
    for version, root in ROOTS.items():
        jobs = variants(compiler(root))
        costs = [[whole_cost(job) for job in jobs] for _ in range(5 * settings.runs)]
        walls = [[1000 * cost.wall_s for cost in each] for each in costs]
        compare("the C# compiler, one file", version, walls, 0.05)
        cpus = [[1000 * cost.cpu_s for cost in each] for each in costs]
        compare("its CPU time, with ntrace's", version, cpus, None)
        jobs = variants([root / "dotnet", TARGET, "toil"])
        compare("steady state", version, [steady_ms(jobs) for _ in range(2 * settings.runs)], 0.02)


def named_after_kill(job: Command, victims: str, delay_s: float) -> float | None:
    """The share of frames with names. None if the job ended first, or left no samples."""
    trace, env = WORK / "killed.nettrace", environment()
    command: Command = [NTRACE, "collect", "--session", "killed", "-o", trace, "--", *job]
    quiet, pipe = subprocess.DEVNULL, subprocess.PIPE
    with subprocess.Popen(command, env=env, stdout=quiet, stderr=pipe, text=True) as front:
        assert front.stderr
        while "tracing" not in front.stderr.readline():
            assert front.poll() is None
        rows = json.loads(subprocess.check_output([NTRACE, "sessions", "--json"], env=env))
        [session] = [row for row in rows if row["session"] == "killed"]
        pids = {"recorder": session["recorder_pid"], "target": session["traces"][0]["pid"]}
        time.sleep(delay_s)
        for victim in pids if victims == "both" else [victims]:
            with suppress(ProcessLookupError):
                os.kill(pids[victim], signal.SIGKILL)
        front.communicate()
    reap_orphans()
    subprocess.run([NTRACE, "repair", trace], capture_output=True)
    [facts] = json.loads(
        subprocess.run([NTRACE, "verify", "--json", trace], stdout=subprocess.PIPE).stdout
    )
    return facts["named_frames"] if facts["status"] == "recovered" and facts["samples"] else None


def kills(settings: Settings, verdicts: Verdicts) -> None:
    """the frames that have names after a kill at a random moment of the C# compiler's start"""
    adopt_orphans()
    dice = random.Random(0)
    start_table("Killed", ".NET", "Traces", "Named: median", "least", "Under 99%")
    for version, root in ROOTS.items():
        job = compiler(root)
        length_s = measure_once(job).wall_s
        for victims in "target", "recorder", "both":
            delays = [dice.uniform(0.1, length_s) for _ in range(4 * settings.runs)]
            shares = [s for d in delays if (s := named_after_kill(job, victims, d)) is not None]
            short = sum(share < 0.99 for share in shares)
            figures = f"{statistics.median(shares):.2%}", f"{min(shares):.2%}"
            print_row(victims, version, len(shares), *figures, short)
            verdicts.expect(not short, f"killing {victims} on .NET {version} leaves 99% named")

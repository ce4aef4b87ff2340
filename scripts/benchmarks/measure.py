"""What every section needs: the programs, a stopwatch, tables and targets."""

import os
import platform
import re
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "out/bench"
NTRACE = ROOT / "out/release/ntrace"
TARGET = ROOT / "out/dotnet/bin/Target/release/Target.dll"
DOTNET_TRACE = Path(os.environ["NTRACE_TOOLS"]) / "dotnet-trace-10.0.750501/dotnet-trace"
BASELINE = Path(path).resolve() if (path := os.environ.get("NTRACE_BASELINE")) else None
MB = 1 << 20

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Settings:
    runs: int
    with_peer: bool


@dataclass(frozen=True, order=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        digits = 3 if self.wall_s < 1 else 1
        return f"{self.wall_s:.{digits}f} s ({self.cpu_s:.{digits}f}), {self.peak_mb:.0f} MB"


@dataclass
class Verdicts:
    misses: list[str] = field(default_factory=list)

    def expect(self, met: bool, target: str) -> None:
        if not met:
            self.misses.append(target)


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def environment() -> dict[str, str]:
    """Keeps sessions and temporary files apart from the user's own."""
    (WORK / "tmp").mkdir(parents=True, exist_ok=True)
    return {**os.environ, "TMPDIR": str(WORK / "tmp"), "NTRACE_STATE_DIR": str(WORK / "state")}


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_once(command: Command, stdin: int = subprocess.DEVNULL) -> Cost:
    # A child of Python would count Python's memory as its own, so GNU time starts it.
    env, peak = environment(), WORK / "peak"
    cpu_s, start = children_cpu_s(), time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "-o", peak, "-f", "%M", *command],
        env=env,
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    wall_s = time.perf_counter() - start
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return Cost(wall_s, children_cpu_s() - cpu_s, int(peak.read_text()) / 1024)


def measure(command: Command, runs: int) -> Cost:
    """The run whose wall time is the median."""
    return sorted(measure_once(command) for _ in range(runs))[runs // 2]


def start_table(*headings: str) -> None:
    print()
    print_row(*headings)
    print("|" + "---|" * len(headings))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {processor}; load {os.getloadavg()[0]:.1f} at the start"

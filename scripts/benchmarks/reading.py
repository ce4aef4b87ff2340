"""How fast traces are read, and in how much memory."""

import shutil
from pathlib import Path

from . import traces
from .measure import (
    BASELINE,
    DOTNET_TRACE,
    MB,
    NTRACE,
    WORK,
    Cost,
    Settings,
    Verdicts,
    measure,
    print_row,
    start_table,
)

OUTPUT = WORK / "output"
SHARED_JOBS = ["report topN", "convert --format speedscope"]
OWN_JOBS = ["report", "report --html", "convert --format pprof"]
NOISE = 1.05  # two runs of one program differ by about this much


def run(tool: Path, job: str, trace: Path, runs: int) -> tuple[Cost, int]:
    """Returns the size of the output too, and removes that and dotnet-trace's index."""
    verb, *options = job.split()
    where = ["-o", f"{OUTPUT}/out"] if verb == "convert" else []
    if "--html" in options:
        where = [f"{OUTPUT}/out.html"]
    OUTPUT.mkdir(exist_ok=True)
    cost = measure([tool, verb, trace, *options, *where], runs)
    size = sum(path.stat().st_size for path in OUTPUT.iterdir())
    shutil.rmtree(OUTPUT)
    trace.with_suffix(".nettrace.etlx").unlink(missing_ok=True)
    return cost, size


def run_in_turns(baseline: Path, job: str, trace: Path, runs: int) -> tuple[Cost, Cost]:
    """The quickest run of ntrace and of the baseline. They take turns, since speed drifts."""
    pairs = [[run(tool, job, trace, 1)[0] for tool in (NTRACE, baseline)] for _ in range(runs)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)


def beside_baseline(baseline: Path, cases: dict[str, Path], runs: int, verdicts: Verdicts) -> None:
    start_table("Trace", "Command", "ntrace", "Baseline", "Time against the baseline")
    for name, trace in cases.items():
        for job in SHARED_JOBS + OWN_JOBS:
            ours, theirs = run_in_turns(baseline, job, trace, runs)
            ratio = ours.wall_s / theirs.wall_s
            verdicts.expect(ratio <= NOISE, f"{name}, {job}: no slower than the baseline")
            print_row(name, f"`{job}`", ours, theirs, f"{ratio:.2f}")


def beside_peer(settings: Settings, verdicts: Verdicts) -> None:
    """report and convert beside dotnet-trace's, on three kinds of trace"""
    cases = [
        ("large", traces.stable(97), 200),
        ("changing", traces.changing(20), 20),
        ("build", traces.build(), 20),
    ]
    start_table("Trace", "Command", "ntrace", "dotnet-trace", "Times faster")
    for name, trace, least_ratio in cases:
        title = f"{name}: {traces.describe(trace)}"
        for job in SHARED_JOBS + OWN_JOBS:
            ours, size = run(NTRACE, job, trace, settings.runs)
            theirs = ratios = ""
            if settings.with_peer and job in SHARED_JOBS:
                peer, _ = run(DOTNET_TRACE, job, trace, 1)
                ratio = peer.wall_s / ours.wall_s
                theirs, ratios = str(peer), f"{ratio:.0f} ({peer.cpu_s / ours.cpu_s:.0f})"
                verdicts.expect(ratio >= least_ratio, f"{name}, {job}: {least_ratio} times faster")
            if name == "large":
                verdicts.expect(ours.peak_mb <= 64, f"{name}, {job}: at most 64 MB")
            if "--html" in job:
                verdicts.expect(name != "large" or size < 5 * MB, f"{name}: a page under 5 MB")
            written = f", writes {size / MB:.1f} MB" if "--html" in job else ""
            print_row(title, f"`{job}`", f"{ours}{written}", theirs, ratios)
            title = ""
    if BASELINE:
        beside_baseline(
            BASELINE, {name: trace for name, trace, _ in cases}, settings.runs, verdicts
        )


def at_scale(settings: Settings, verdicts: Verdicts) -> None:
    """time and memory at 1 GB; recording takes the whole machine for 15 minutes"""
    cases = [
        ("stable", traces.stable(97), traces.stable(1024, 1000)),
        ("changing", traces.changing(250, 64), traces.changing(1024, 64)),
    ]
    start_table("Stacks", "Command", "Smaller trace", "1 GB", "CPU time for each byte")
    for name, small, large in cases:
        title = f"{name}: {traces.describe(small)}; {traces.describe(large)}"
        growth = large.stat().st_size / small.stat().st_size
        for job in SHARED_JOBS + OWN_JOBS[1:] + ["events"]:
            before, after = (run(NTRACE, job, trace, 1)[0] for trace in (small, large))
            slowing = after.cpu_s / before.cpu_s / growth
            verdicts.expect(after.peak_mb < 256, f"1 GB {name}, {job}: under 256 MB")
            verdicts.expect(slowing < 1.5, f"1 GB {name}, {job}: linear time")
            print_row(title, f"`{job}`", before, after, f"{slowing:.2f} times")
            title = ""
        piped = measure(["sh", "-c", 'cat "$1" | "$0" report - topN', NTRACE, large], 1)
        verdicts.expect(piped.peak_mb < 256, f"1 GB {name}, on stdin: under 256 MB")
        print_row("", "`report - topN`", "", piped, "")

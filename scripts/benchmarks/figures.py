"""How near the reports' sampled and timed figures come to what programs measure of themselves."""

import itertools
import json
import re
import shutil
import statistics
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .measure import (
    NTRACE,
    ROOT,
    TARGET,
    WORK,
    Settings,
    Verdicts,
    environment,
    print_row,
    start_table,
)
from .sampling.accuracy import folded, share
from .sampling.programs import DOTNET, Program, empty_folder, output_of, workload

TRACE = WORK / "figures.nettrace"
AOT = ROOT / "out/dotnet/publish/Aot/release/Aot"


@dataclass(frozen=True)
class Figure:
    """A ratio, and the range in which it should be."""

    name: str
    value: float
    least: float
    most: float


def near(name: str, found: float, true: float, error: float) -> Figure:
    return Figure(f"{name}, over the truth", found / true, 1 - error, 1 + error)


def holds(name: str, is_so: bool) -> Figure:
    return Figure(name, is_so, 1, 1)


def collect(*words: str | Path, into: Path = TRACE) -> str:
    return output_of(NTRACE, "collect", "-o", into, *words)


def last_json(output: str) -> Any:
    return json.loads(output.splitlines()[-1])


def report() -> Any:
    return json.loads(output_of(NTRACE, "report", TRACE, "--json"))


def events(name: str) -> list[Any]:
    listed = output_of(NTRACE, "events", TRACE, "--event", name)
    return [json.loads(line) for line in listed.splitlines()]


def costs() -> Iterator[Figure]:
    for version in DOTNET:
        said = collect("--with", "alloc,locks,awaits", "--", *workload(version, "costs"))
        truth, metrics = last_json(said)["costs"], report()["metrics"]
        for metric, unit in {"alloc": 1, "lock": 1e9, "await": 1e9}.items():
            for caller, amount in truth[metric].items():
                names = f"Costs.{caller}(", f"<{caller}>d__"
                methods = metrics[metric]["methods"]
                found = max(m["total"] for m in methods if any(n in m["name"] for n in names))
                yield near(f"`{metric}` of {caller}, .NET {version}", found, amount * unit, 0.1)
        held = re.search("held by Costs.Refresh .*Thread.Sleep", output_of(NTRACE, "report", TRACE))
        yield holds(f"A lock's holder is named, .NET {version}", bool(held))
    collect("--clrevents", "gc+allocationsampling", "--", *workload("10", "arrays"))
    yield near("Sampled allocations", report()["allocations"][0]["bytes"], 1024 * 25600 * 8, 0.1)


def counters() -> Iterator[Figure]:
    metrics = "System.Diagnostics.Metrics:2:4:SessionId=s;Metrics=Shop;RefreshInterval=0.3"
    with Program(workload("10", "counters")) as program:
        providers = f"Lab:0:4:EventCounterIntervalSec=0.3,{metrics}"
        collect("-p", str(program.pid), "--providers", providers, "--duration=4s")
    means = {row["name"]: row["mean"] for row in report()["counters"]}
    yield near("An EventCounter's rate", means["Lab/ten-a-second"], 600, 0.15)
    yield near("An instrument's rate", means["Shop/orders"], 10, 0.15)


def requests() -> Iterator[Figure]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    causes = {13: "awaits", 14: "cpu", 15: "locks", 16: "blocked"}
    with Program(workload("10", "service")) as service:
        direct.open(f"http://127.0.0.1:{service.port}/orders/1").read()
        collect("-p", str(service.pid), "--with=requests", "--session=figures", "--detach")
        for order in causes:
            direct.open(f"http://127.0.0.1:{service.port}/orders/{order}").read()
        output_of(NTRACE, "stop", "figures")
    slowest = {row["request"]: row for row in report()["requests"]["slowest"]}
    for order, cause in causes.items():
        row = slowest[f"GET /orders/{order}"]
        spent = row["spent_s"][cause] / row["duration_s"]
        yield Figure(f"A slow request's share of `{cause}`", spent, 0.5, 1)


def cpu_time() -> Iterator[Figure]:
    truth = last_json(collect("--cpu-samples=off", "--", *workload("10", "native", "2")))
    yield near("The threads' clocks", report()["cpu"]["clock_s"], truth["process_cpu_s"], 0.1)

    collect("--cpu-samples=off", "--", "dotnet", TARGET, "awkward")
    summary = report()
    cpu_s, wall_s = (
        sum(method["total_s"] for method in part["methods"] if "Program.Doze" in method["name"])
        for part in (summary["cpu"], summary)
    )
    yield Figure("A sleeper's estimated CPU time, over its wall time", cpu_s / wall_s, 0, 0.1)

    collect("--cpu-samples=on", "--sample-interval=200ms", "--", "dotnet", TARGET, "cpu-deep")
    deep = [row for row in folded(TRACE, "--metric", "cpu") if "StirFor" in ";".join(row[0])]
    yield near("CPU samples of one method", sum(ns for _, ns in deep) / 1e9, 0.3, 0.25)
    whole = share(deep, lambda frames: sum("StirBelow" in frame for frame in frames) == 60)
    yield Figure("Stacks deeper than their copy that are whole", whole, 0.9, 1)


def native_aot() -> Iterator[Figure]:
    with subprocess.Popen([AOT], cwd=WORK, env=environment(), stdout=subprocess.DEVNULL) as app:
        collect("-p", str(app.pid), "--duration=2s")
        app.terminate()
    threads = report()["threads"]
    for method, least, most in ("Main", 0.9, 1), ("Nap", 0, 0.05), ("Queue", 0, 0.05):
        [thread] = [t for t in threads if f"Aot!Shop.{method}" in t["last_stack"]]
        running = thread["running_samples"] / thread["samples"]
        yield Figure(f"NativeAOT: the running share of {method}", running, least, most)


def sparse_samples() -> Iterator[Figure]:
    for interval_ms in 20, 150:
        with Program(workload("10", "worker", "0")) as program:
            collect("-p", str(program.pid), f"--sample-interval={interval_ms}ms", "--duration=3s")
        times = [e["time_s"] for e in events("Thread/Sample") if e["thread"] == program.pid]
        gap_ms = 1000 * statistics.median(b - a for a, b in itertools.pairwise(times))
        yield near(f"The gap between rounds of {interval_ms} ms", gap_ms, interval_ms, 0.5)
    stops = len(events("GC/SuspendEEStart"))
    yield Figure(
        "Stops of the runtime for each millisecond of sparse samples", stops / 3000, 0, 0.2
    )


def diffs() -> Iterator[Figure]:
    def culprit(*flags: str) -> str:
        return str(json.loads(output_of(NTRACE, "diff", *sides, "--json", *flags))["culprit"])

    sides = [empty_folder("before"), empty_folder("after")]
    for side, factor in zip(sides, ("1", "3"), strict=True):
        collect("--", *workload("10", "stages", factor), into=side)
    yield holds("`diff` names a method that computes longer", "Stages.Price" in culprit())

    project, sides = empty_folder("delays"), [empty_folder("before"), empty_folder("after")]
    unbuilt = shutil.ignore_patterns("bin", "obj")
    shutil.copytree(ROOT / "tests/apps/Xunit", project, dirs_exist_ok=True, ignore=unbuilt)
    output_of("dotnet", "build", project, "--disable-build-servers")
    for side, retry_ms in zip(sides, (600, 1800), strict=True):
        delays = "env", "CONNECT_MS=2000", f"RETRY_MS={retry_ms}"
        tests = "dotnet", "test", str(project), "--no-build", "--filter", "Delays"
        collect(
            "--preset=ci",
            "--keep-on=always",
            "--with=tests,awaits",
            "--",
            *delays,
            *tests,
            into=side,
        )
    yield holds("`diff` names a test that waits longer", "Delays.Retries" in culprit())
    yield holds("`diff` names its await", "Retries" in culprit("--metric", "await"))


def tight_loop() -> Iterator[Figure]:
    collect("--", "dotnet", TARGET, "spin", "2000")
    listed = output_of(NTRACE, "events", TRACE, "--event", "Thread/Sample", "--stacks")
    samples = [json.loads(line) for line in listed.splitlines()]
    lines = [s["lines"][0] for s in samples if "Program.Burn" in s.get("stack", [""])[0]]
    yield Figure("Samples of a tight loop with a line", sum(map(bool, lines)) / len(lines), 0.95, 1)


PROBES: list[Callable[[], Iterator[Figure]]] = [
    *(costs, counters, requests, cpu_time),
    *(native_aot, sparse_samples, tight_loop, diffs),
]


def beside_truth(settings: Settings, verdicts: Verdicts) -> None:
    """costs, rates, shares and diffs beside what the programs measure themselves"""
    start_table("Figure", "Found", "Target")
    for probe in PROBES:
        for figure in probe():
            target = f"{figure.least:g} to {figure.most:g}"
            print_row(figure.name, f"{figure.value:.2f}", target)
            verdicts.expect(figure.least <= figure.value <= figure.most, f"{figure.name}: {target}")

"""What `--preset service` costs a process that it is attached to."""

import math
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..measure import MB, Settings, Verdicts, print_row, start_table
from .programs import (
    DOTNET,
    Program,
    Tool,
    cpu_s,
    dotnet_trace,
    no_tool,
    ntrace,
    peak_mb,
    perf,
    workload,
)

PRESET = "`--preset service`"
PROGRAMS = {"worker": "a worker beside 200 idle threads", "service": "a service under load"}

# A tool works on what it was sent up to 100 ms before, so the start of each turn does not count.
LEAD_IN_MS, TURN_MS = 100, 150
TURNS_IN_A_PHASE = 6
IDLE_S = 30


def tools(settings: Settings) -> dict[str, Tool]:
    ours = {"untraced": no_tool, PRESET: ntrace(["--preset", "service"])}
    return ours | ({"dotnet-trace": dotnet_trace, "perf": perf} if settings.with_peer else {})


@contextmanager
def busy_program(name: str, version: str) -> Iterator[tuple[int, Program]]:
    """The id of the process to trace, and the program that takes its turns. It is warm."""
    with ExitStack() as stack:
        traced = driver = stack.enter_context(Program(workload(version, name)))
        if traced.port:
            driver = stack.enter_context(Program(workload("10", "load", traced.port)))
        driver.take_turn(3000 if traced.port else 500)
        yield traced.pid, driver


def crossover(twins: list[tuple[int, Program]], tool: Tool) -> list[float]:
    """
    The logarithms of the traced speed over the untraced. A shared machine's speed drifts by more
    than the cost sought, so two copies of the program take short turns while the tool is attached
    to one. One copy can also be the faster for all its life, so the tool then moves to the other.
    """
    dice = random.Random()
    phases = []
    for traced in 0, 1:
        ratios = []
        with tool(twins[traced][0]):
            for _ in range(TURNS_IN_A_PHASE):
                speeds = [0.0, 0.0]
                for twin in dice.sample((0, 1), 2):
                    twins[twin][1].take_turn(LEAD_IN_MS)
                    speeds[twin] = twins[twin][1].take_turn(TURN_MS)
                ratios.append(math.log(speeds[traced] / speeds[1 - traced]))
        phases.append(ratios)
    return [(first + second) / 2 for first, second in zip(*phases, strict=True)]


def throughput(settings: Settings, verdicts: Verdicts) -> None:
    """the throughput that a worker and a web service lose"""
    chosen = tools(settings)
    start_table("Throughput lost, with twice its standard error", ".NET", *chosen)
    for name, description in PROGRAMS.items():
        for version in DOTNET:
            logs: dict[str, list[float]] = {label: [] for label in chosen}
            with busy_program(name, version) as one, busy_program(name, version) as other:
                # The preset's cost is the smallest, and so it needs the most turns.
                for label in [*chosen, *[PRESET] * settings.runs]:
                    logs[label] += crossover([one, other], chosen[label])
            lost = {label: 1 - math.exp(statistics.mean(logs[label])) for label in chosen}
            cells = (
                f"{share:.1%} ± {2 * (1 - share) * standard_error(logs[label]):.1%}"
                for label, share in lost.items()
            )
            print_row(description, version, *cells)
            verdicts.expect(lost[PRESET] <= 0.02, f"{description}, .NET {version}: at most 2% lost")


def standard_error(values: list[float]) -> float:
    return statistics.stdev(values) / math.sqrt(len(values))


def idle(settings: Settings, verdicts: Verdicts) -> None:
    """the CPU and the disk that an idle service with 200 threads takes"""
    chosen = tools(settings)
    start_table("An idle service: share of a core, the tool's included; MB a minute", *chosen)
    for version in DOTNET:
        with ExitStack() as stack:
            runs = []
            for tool in chosen.values():
                pid = stack.enter_context(Program(workload(version, "service", "200"))).pid
                runs.append((pid, stack.enter_context(tool(pid))))
            time.sleep(3)  # for the compiler to finish with what an attach made it run
            before = [(cpu_s(pid) + made.cpu_s(), made.size()) for pid, made in runs]
            time.sleep(IDLE_S)
            after = [(cpu_s(pid) + made.cpu_s(), made.size()) for pid, made in runs]
        costs = {
            label: ((end[0] - start[0]) / IDLE_S, (end[1] - start[1]) / MB * 60 / IDLE_S)
            for label, start, end in zip(chosen, before, after, strict=True)
        }
        print_row(f".NET {version}", *(f"{core:.2%}; {mb:.2f}" for core, mb in costs.values()))
        verdicts.expect(costs[PRESET][0] <= 0.01, f"idle, .NET {version}: at most 1% of a core")
        verdicts.expect(costs[PRESET][1] <= 1, f"idle, .NET {version}: at most 1 MB a minute")


def memory(settings: Settings, verdicts: Verdicts) -> None:
    """the recorder's peak memory"""
    chosen = tools(settings) | {
        PRESET: ntrace(["--preset", "service", "--rotate-time", "2s"]),
        "default flags": ntrace([]),
    }
    del chosen["untraced"]
    start_table("The recorder's peak memory; the preset rotates every 2 s", *chosen)
    for name, description in PROGRAMS.items():
        peaks = {}
        with busy_program(name, "10") as (pid, driver):
            for label, tool in chosen.items():
                with tool(pid) as made:
                    driver.take_turn(5000 if label == PRESET else 2000)
                    assert made.recorder
                    peaks[label] = peak_mb(made.recorder)
        print_row(description, *(f"{mb:.0f} MB" for mb in peaks.values()))
        ours = max(peaks[PRESET], peaks["default flags"])
        verdicts.expect(ours <= 32, f"{description}: the recorder takes at most 32 MB")

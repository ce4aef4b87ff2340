"""What `--preset service` costs a process that it is attached to."""

import math
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ..measure import MB, Settings, Verdicts, print_row, start_table
from .programs import (
    DOTNET,
    PERF_REFUSED,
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
REFUSED = "the same, perf refused"
PROGRAMS = {"worker": "a worker beside 200 idle threads", "service": "a service under load"}

TURN_MS = 10
TURNS_IN_A_BATCH = 10
BATCH_S = 2 * TURNS_IN_A_BATCH * TURN_MS / 1000

# After an attach, ntrace reads symbols and the process compiles the code of its counters, once.
SETTLE_S = 6
IDLE_S = 30


def tools(settings: Settings) -> dict[str, Tool]:
    flags = ["--preset", "service"]
    ours = {"untraced": no_tool, PRESET: ntrace(flags), REFUSED: ntrace(flags, PERF_REFUSED)}
    return ours | ({"dotnet-trace": dotnet_trace, "perf": perf} if settings.with_peer else {})


class Twin(NamedTuple):
    pid: int  # of the process to trace
    driver: Program  # takes its turns: that process, or the load on it


@contextmanager
def busy_program(name: str, version: str) -> Iterator[Twin]:
    """It is warm."""
    with ExitStack() as stack:
        traced = driver = stack.enter_context(Program(workload(version, name)))
        if traced.port:
            driver = stack.enter_context(Program(workload("10", "load", traced.port)))
        else:  # Cores differ in speed, so the main threads of all workers share one.
            os.sched_setaffinity(traced.pid, {min(os.sched_getaffinity(0))})
        driver.take_turn(3000 if traced.port else 500)
        yield Twin(traced.pid, driver)


@dataclass(frozen=True)
class Loss:
    share: float
    error: float  # twice the standard error
    background: float  # the part of `share` that is the tool's work beside the program's

    def __str__(self) -> str:
        return f"{self.share:.1%} ± {self.error:.1%} ({self.background:.1%})"


def run_batches(traced: Twin, untraced: Twin, seconds: float) -> tuple[list[float], float]:
    """
    For each batch of turns, the logarithm of the one's speed over the other's. And how many more
    CPU seconds the one than the other has used out of its turn.
    """
    logs, out_of_turn = [], {traced: 0.0, untraced: 0.0}
    for _ in range(round(seconds / BATCH_S)):
        work = {traced: 0.0, untraced: 0.0}
        for _ in range(TURNS_IN_A_BATCH):
            order = random.sample(list(work), 2)
            for active, waiting in order, order[::-1]:
                out_of_turn[waiting] -= cpu_s(waiting.pid)
                work[active] += active.driver.take_turn(TURN_MS)
                out_of_turn[waiting] += cpu_s(waiting.pid)
        logs.append(math.log(work[traced] / work[untraced]))
    return logs, out_of_turn[traced] - out_of_turn[untraced]


def cross_over(twins: list[Twin], tool: Tool, settle_s: float, run_s: float) -> Loss:
    """
    A shared machine's speed changes within a second by more than the cost sought, so two copies of
    the program take very short turns while the tool is attached to one. One copy can also be the
    faster for all its life, so the tool then moves to the other.

    The tool's own process, and the threads that it has the runtime start, work at any time and so
    slow the untraced copy too. Their CPU time is added, as if the program could use every core.
    """
    phases, background_s = [], 0.0
    for traced, untraced in twins, twins[::-1]:
        with tool(traced.pid) as recording:
            run_batches(traced, untraced, settle_s)
            before = recording.cpu_s()
            batches, out_of_turn_s = run_batches(traced, untraced, run_s)
            background_s += recording.cpu_s() - before + out_of_turn_s
            phases.append(batches)
    logs = [(first + second) / 2 for first, second in zip(*phases, strict=True)]
    speed = math.exp(statistics.mean(logs))
    background = background_s / (run_s * len(os.sched_getaffinity(0)))
    error = 2 * speed * statistics.stdev(logs) / math.sqrt(len(logs))
    return Loss(1 - speed + background, error, background)


def throughput(settings: Settings, verdicts: Verdicts) -> None:
    """the throughput that a worker and a web service lose"""
    chosen = tools(settings)
    start_table("Throughput lost (of which work in the background)", ".NET", *chosen)
    for name, description in PROGRAMS.items():
        for version in DOTNET:
            with busy_program(name, version) as one, busy_program(name, version) as other:
                # The preset's cost is the smallest, and so it needs the most turns.
                lengths = dict.fromkeys(chosen, (1, 1.6))
                lengths |= dict.fromkeys((PRESET, REFUSED), (SETTLE_S, 3 * settings.runs))
                losses = {
                    label: cross_over([one, other], tool, *lengths[label])
                    for label, tool in chosen.items()
                }
            print_row(description, version, *losses.values())
            for label in PRESET, REFUSED:
                what = f"{description}, .NET {version}, {label}"
                verdicts.expect(losses[label].share <= 0.02, f"{what}: at most 2% lost")


def idle(settings: Settings, verdicts: Verdicts) -> None:
    """the CPU and the disk that an idle service with 200 threads takes"""
    chosen = tools(settings)
    with ExitStack() as stack:
        runs = {}
        for version in DOTNET:
            for label, tool in chosen.items():
                pid = stack.enter_context(Program(workload(version, "service", "200"))).pid
                runs[version, label] = pid, stack.enter_context(tool(pid))

        def totals() -> list[tuple[float, int]]:
            return [(cpu_s(pid) + made.cpu_s(), made.size()) for pid, made in runs.values()]

        time.sleep(3 * SETTLE_S)
        before = totals()
        time.sleep(IDLE_S)
        costs = {
            key: ((end[0] - start[0]) / IDLE_S, (end[1] - start[1]) / MB * 60 / IDLE_S)
            for key, start, end in zip(runs, before, totals(), strict=True)
        }
    start_table("An idle service: share of a core, the tool's included; MB a minute", *chosen)
    for version in DOTNET:
        row = (costs[version, label] for label in chosen)
        print_row(f".NET {version}", *(f"{core:.2%}; {mb:.2f}" for core, mb in row))
        for label in PRESET, REFUSED:
            core, mb = costs[version, label]
            verdicts.expect(core <= 0.01, f"idle, .NET {version}, {label}: at most 1% of a core")
            verdicts.expect(mb <= 1, f"idle, .NET {version}, {label}: at most 1 MB a minute")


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

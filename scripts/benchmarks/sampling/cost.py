"""What `--preset service` costs a process that it is attached to."""

import math
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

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

TURN_MS = 10
TURNS_IN_A_BATCH = 10
BATCHES_IN_A_PHASE = 20
SETTLING_MS = 800  # after an attach, for what a tool does only once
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
        else:  # Cores differ in speed, so the main threads of all workers share one.
            os.sched_setaffinity(traced.pid, {min(os.sched_getaffinity(0))})
        driver.take_turn(3000 if traced.port else 500)
        yield traced.pid, driver


@dataclass
class Loss:
    """What a tool costs, gathered from many phases."""

    logs: list[float] = field(default_factory=list)  # of the traced speed over the untraced
    tool_cpu_s: float = 0.0
    traced_s: float = 0.0

    def share(self) -> float:
        """
        The tool's own process works at any time, and so takes from both copies alike. Its CPU time
        is therefore added, as if the program had a use for every core.
        """
        own = self.tool_cpu_s / (self.traced_s * len(os.sched_getaffinity(0)))
        return 1 - math.exp(statistics.mean(self.logs)) + own

    def __str__(self) -> str:
        spread = math.exp(statistics.mean(self.logs)) * statistics.stdev(self.logs)
        return f"{self.share():.1%} ± {2 * spread / math.sqrt(len(self.logs)):.1%}"


def run_batch(traced: Program, untraced: Program) -> float:
    """The logarithm of the one's speed over the other's."""
    work = {traced: 0.0, untraced: 0.0}
    for _ in range(TURNS_IN_A_BATCH):
        for program in random.sample(list(work), 2):
            work[program] += program.take_turn(TURN_MS)
    return math.log(work[traced] / work[untraced])


def cross_over(twins: list[tuple[int, Program]], tool: Tool, loss: Loss) -> None:
    """
    A shared machine's speed changes within a second by more than the cost sought, so two copies of
    the program take very short turns while the tool is attached to one. One copy can also be the
    faster for all its life, so the tool then moves to the other.
    """
    phases = []
    for (pid, traced), (_, untraced) in twins, twins[::-1]:
        with tool(pid) as recording:
            traced.take_turn(SETTLING_MS)
            untraced.take_turn(SETTLING_MS // 4)
            before = recording.cpu_s()
            phases.append([run_batch(traced, untraced) for _ in range(BATCHES_IN_A_PHASE)])
            loss.tool_cpu_s += recording.cpu_s() - before
            loss.traced_s += BATCHES_IN_A_PHASE * TURNS_IN_A_BATCH * TURN_MS / 1000
    loss.logs += [(first + second) / 2 for first, second in zip(*phases, strict=True)]


def throughput(settings: Settings, verdicts: Verdicts) -> None:
    """the throughput that a worker and a web service lose"""
    chosen = tools(settings)
    start_table("Throughput lost, with twice its standard error", ".NET", *chosen)
    for name, description in PROGRAMS.items():
        for version in DOTNET:
            losses = {label: Loss() for label in chosen}
            with busy_program(name, version) as one, busy_program(name, version) as other:
                # The preset's cost is the smallest, and so it needs the most turns.
                for label in [*chosen, *[PRESET] * (settings.runs // 2)]:
                    cross_over([one, other], chosen[label], losses[label])
            print_row(description, version, *losses.values())
            met = losses[PRESET].share() <= 0.02
            verdicts.expect(met, f"{description}, .NET {version}: at most 2% lost")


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

"""What the flight recorder costs a web service."""

import json
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import calls, inlining
from .measure import (
    DOTNET_TRACE,
    MB,
    NTRACE,
    Command,
    Settings,
    Verdicts,
    environment,
    print_row,
    start_table,
)
from .sampling.cost import SETTLE_S, busy_program, cross_over
from .sampling.programs import (
    DOTNET,
    Program,
    Recording,
    empty_folder,
    no_tool,
    ntrace,
    output_of,
    workload,
)

FLAGS = ["--preset", "service", "--with", "requests"]
SPAN_S = 2
REQUESTS_A_SECOND = 1000
TARGET_MS = 20

# The README's flight recorder, with the rounds of six days in a few minutes.
HURRIED_RECORDER = ["--preset=service", "--snapshot-on=request=1s", "--sample-interval=1.1ms"]
ROUNDS = SHORT_THREADS = 100_000
THREADS_A_TURN = 5000
TARGET_GROWTH_MB = 1


def longest_request_ms(port: str, goes_on: Callable[[], bool]) -> float:
    """One request each millisecond, for a span and then as long as `goes_on` says."""
    longest, end = 0.0, time.perf_counter() + SPAN_S
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        while (start := time.perf_counter()) < end or goes_on():
            connection.sendall(b"GET /json HTTP/1.1\r\nHost: localhost\r\n\r\n")
            reply = b""
            while not reply.endswith(b"\r\n\r\nok\n"):
                reply += connection.recv(4096)
            took = time.perf_counter() - start
            longest = max(longest, took)
            time.sleep(max(0, 1 / REQUESTS_A_SECOND - took))
    return longest * 1000


@contextmanager
def running(command: Command) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether it still runs. An empty command never does."""
    if not command:
        yield lambda: False
        return
    nothing = subprocess.DEVNULL
    with subprocess.Popen(
        command, env=environment(), stdin=nothing, stdout=nothing, stderr=nothing
    ) as process:
        yield lambda: process.poll() is None
    assert process.returncode == 0, command


def spans(service: Program, count: int, command: Command) -> list[float]:
    """The longest request of each span, with the command run once in each."""
    longest = []
    for _ in range(count):
        with running(command) as goes_on:
            longest.append(longest_request_ms(service.port, goes_on))
    return longest


def pauses(settings: Settings, verdicts: Verdicts) -> None:
    """the longest pause that a rotation or a snapshot causes a request"""
    start_table(
        "The longest request of each 2 s: median, and worst", *(f".NET {v}" for v in DOTNET)
    )
    copy = empty_folder("pauses") / "copy.nettrace"
    rows: dict[str, list[str]] = {}
    for version in DOTNET:
        with Program(workload(version, "service")) as service:
            pid = str(service.pid)
            snapshot: Command = [NTRACE, "snapshot", f"ntrace-{pid}", "--last=10s", "-o", copy]
            peer: Command = [
                DOTNET_TRACE,
                "collect",
                "-p",
                pid,
                "--duration",
                "00:00:01",
                "-o",
                copy,
            ]
            cases = {
                "untraced": (no_tool, []),
                "recording": (ntrace(FLAGS), []),
                "with a rotation": (ntrace([*FLAGS, f"--rotate-time={SPAN_S}s"]), []),
                "with a snapshot": (ntrace(FLAGS), snapshot),
            } | ({"dotnet-trace for 1 s": (no_tool, peer)} if settings.with_peer else {})
            for label, (tool, command) in cases.items():
                with tool(service.pid):
                    spans(service, SETTLE_S // SPAN_S, [])
                    longest = spans(service, 3 * settings.runs, command)
                cell = f"{statistics.median(longest):.1f} ms, {max(longest):.1f} ms"
                rows.setdefault(label, []).append(cell)
                if label.startswith("with "):
                    met = max(longest) < TARGET_MS
                    verdicts.expect(met, f"{label}, .NET {version}: no request of {TARGET_MS} ms")
    for label, cells in rows.items():
        print_row(label, *cells)


def requests(settings: Settings, verdicts: Verdicts) -> None:
    """what `--with requests`, `--with calls` and inlined frames cost"""
    start_table(".NET", "Throughput lost at full load", "Requests a second", "Bytes a request")
    for version in DOTNET:
        with busy_program("service", version) as one, busy_program("service", version) as other:
            loss = cross_over([one, other], ntrace(FLAGS), SETTLE_S, settings.runs)
            with ntrace(FLAGS + ["--rotate-size=10GB"])(one.pid) as recording:
                one.driver.take_turn(SETTLE_S * 1000)
                before = recording.size()
                rate = one.driver.take_turn(5000)
                size = (recording.size() - before) / (5 * rate)
        print_row(version, loss, f"{rate:,.0f}", f"{size:.0f}")
    calls.cost(settings, verdicts)
    inlining.shares_and_cost(settings, verdicts)


def own_memory(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def rounds_in(recording: Recording, pid: int) -> int:
    report = json.loads(output_of(NTRACE, "report", recording.folder, "--json"))
    return sum(thread["samples"] for thread in report["threads"] if thread["id"] == pid)


def growth_mb(program: Program, recording: Recording) -> list[float]:
    """Of the process, of what malloc has in use there, and of the recorder."""

    def after_turn(threads: int) -> list[float]:
        in_use = program.take_turn(threads)
        recorder = own_memory(recording.recorder) if recording.recorder else 0
        return [own_memory(program.pid), in_use, recorder]

    for _ in range(3):
        before = after_turn(THREADS_A_TURN)
    goal = rounds_in(recording, program.pid) + ROUNDS if recording.recorder else 0
    for _ in range(SHORT_THREADS // THREADS_A_TURN - 1):
        after_turn(THREADS_A_TURN)
    while goal and rounds_in(recording, program.pid) < goal:
        time.sleep(5)
    after = after_turn(THREADS_A_TURN)
    return [(new - old) / MB for old, new in zip(before, after, strict=True)]


def growth(_: Settings, verdicts: Verdicts) -> None:
    """how much a process grows under the flight recorder"""
    start_table(
        f"Growth over {ROUNDS:,} rounds and {SHORT_THREADS:,} short threads",
        "Resident",
        "In use by malloc",
        "The recorder",
    )
    for version in DOTNET:
        resident = []
        for label, tool in ("untraced", no_tool), ("recorded", ntrace(HURRIED_RECORDER)):
            with Program(workload(version, "threads")) as program, tool(program.pid) as recording:
                sizes = growth_mb(program, recording)
            print_row(f".NET {version}, {label}", *(f"{size:.2f} MB" for size in sizes))
            resident.append(sizes[0])
        verdicts.expect(
            resident[1] - resident[0] < TARGET_GROWTH_MB,
            f".NET {version}: the process grows by under {TARGET_GROWTH_MB} MB more than untraced",
        )

"""The programs of tests/apps/Workloads, and the tools that are attached to them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..measure import DOTNET_TRACE, NTRACE, ROOT, WORK, Command, environment

WORKLOADS = ROOT / "out/dotnet/bin/Workloads/release/Workloads.dll"
DOTNET: dict[str, str | Path] = {
    "8": Path(os.environ["NTRACE_TOOLS"]) / "dotnet-8.0.31/dotnet",
    "10": "dotnet",
}

# These launch the command that follows with fewer rights than root has.
PERF_REFUSED: Command = [NTRACE.parent / "tests/without_perf"]
UNPRIVILEGED: Command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, env=environment(), capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def cpu_s(pid: int) -> float:
    """Linux numbers a process's CPU clock so."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def empty_folder(name: str) -> Path:
    folder = WORK / "sampling" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def workload(version: str, *arguments: str) -> Command:
    return [DOTNET[version], WORKLOADS, *arguments]


class Program:
    """One that is running. Leaving the `with` block closes its input, which ends it."""

    def __init__(self, command: Command) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=environment(), stdin=pipe, stdout=pipe, text=True, bufsize=1
        )
        self.port = ""
        while not (line := self.read_line()).startswith("ready "):
            if line.startswith("port "):
                self.port = line.split()[1]
        self.pid = int(line.split()[1])

    def read_line(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        return line or sys.exit(f"{self.process.args!r} ended early")

    def take_turn(self, milliseconds: int) -> float:
        """Returns the work that it did in a second."""
        print(milliseconds, file=self.process.stdin)
        return float(self.read_line())

    def true_shares(self) -> dict[str, float]:
        """Ends it, and returns each part's share of its CPU time."""
        lines = self.process.communicate()[0].splitlines()
        [truth] = (json.loads(line) for line in lines if line.startswith('{"parts"'))
        return {part: s / truth["process_cpu_s"] for part, s in truth["parts"].items()}

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.process.communicate()


@dataclass(frozen=True)
class Recording:
    recorder: int | None  # the id of the tool's process
    folder: Path

    def cpu_s(self) -> float:
        """With that of its children, as one that interrupts threads is."""
        if not self.recorder:
            return 0.0
        total = cpu_s(self.recorder)
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rsplit(")", 1)[1].split()[1]) == self.recorder:
                    total += cpu_s(int(stat.parent.name))
        fields = Path(f"/proc/{self.recorder}/stat").read_text().rsplit(")", 1)[1].split()
        return total + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")  # ended ones

    def size(self) -> int:
        """Sidecars count too."""
        return sum(file.stat().st_size for file in self.folder.iterdir())


# Given a process's id, it records that process for as long as the context lasts.
Tool = Callable[[int], AbstractContextManager[Recording]]


@contextmanager
def no_tool(_: int) -> Iterator[Recording]:
    yield Recording(None, empty_folder("untraced"))


def ntrace(flags: Sequence[str], rights: Command = ()) -> Tool:
    @contextmanager
    def attach(pid: int) -> Iterator[Recording]:
        name = f"ntrace-{pid}"
        folder = empty_folder(name)
        where = ["-p", str(pid), "-o", f"{folder}/", "--session", name, "--detach"]
        output_of(*rights, NTRACE, "collect", *where, *flags)
        try:
            sessions = json.loads(output_of(NTRACE, "sessions", "--json"))
            [recorder] = (s["recorder_pid"] for s in sessions if s["session"] == name)
            yield Recording(recorder, folder)
        finally:
            output_of(NTRACE, "stop", name)
            shutil.rmtree(folder)

    return attach


@contextmanager
def until_interrupted(command: Command, file: Path) -> Iterator[Recording]:
    """The command is recording once it has written to `file`."""
    nothing = subprocess.DEVNULL
    with subprocess.Popen(
        command, env=environment(), stdin=nothing, stdout=nothing, stderr=nothing
    ) as tool:
        try:
            while not (file.exists() and file.stat().st_size):
                if tool.poll() is not None:
                    sys.exit(f"{' '.join(map(str, command))} failed")
                time.sleep(0.02)
            yield Recording(tool.pid, file.parent)
        finally:
            tool.send_signal(signal.SIGINT)
    shutil.rmtree(file.parent)


def dotnet_trace(pid: int) -> AbstractContextManager[Recording]:
    file = empty_folder(f"dotnet-trace-{pid}") / "trace.nettrace"
    return until_interrupted([DOTNET_TRACE, "collect", "-p", str(pid), "-o", file], file)


def perf(pid: int) -> AbstractContextManager[Recording]:
    file = empty_folder(f"perf-{pid}") / "perf.data"
    return until_interrupted(["perf", "record", "-g", "-N", "-p", str(pid), "-o", file], file)

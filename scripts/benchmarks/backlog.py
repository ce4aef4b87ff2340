"""The recorder's memory when its disk stalls, and after many processes."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from .measure import NTRACE, TARGET, Settings, Verdicts, environment, print_row, start_table
from .sampling.programs import Program, empty_folder, output_of, peak_mb

SESSION = "--session", "backlog"


def recorder() -> int:
    sessions = json.loads(output_of(NTRACE, "sessions", "--json"))
    [pid] = (int(s["recorder_pid"]) for s in sessions if s["session"] == SESSION[1])
    return pid


def behind_a_stalled_disk() -> float:
    """A pipe that nobody reads stands in for the disk."""
    folder = empty_folder("backlog")
    pipe, go, end = (folder / name for name in ("pipe", "go", "end"))
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with Program(["dotnet", TARGET, "flood", "1000000", go, end]) as program:
        flags = "-p", str(program.pid), "--providers", "Target-Numbers", "--detach"
        output_of(NTRACE, "collect", *SESSION, *flags, "-o", pipe)
        go.touch()
        program.read_line()
        peak = peak_mb(recorder())
        end.touch()
        os.set_blocking(reader, True)
        with open(reader, "rb") as rest:
            rest.read()
    return peak


def after_batches(count: int) -> list[float]:
    """Each is of 100 short processes, 16 at a time."""
    app = shlex.join(["dotnet", str(TARGET), "exit"])
    script = f"while read -r _; do seq 100 | xargs -P16 -I@ {app}; echo done; done"
    command: list[str | Path] = [NTRACE, "collect", "-q", *SESSION, "-o", empty_folder("backlog")]
    pipe, sizes = subprocess.PIPE, []
    with subprocess.Popen(
        [*command, "--", "sh", "-c", script], env=environment(), stdin=pipe, stdout=pipe, bufsize=0
    ) as front:
        assert front.stdin and front.stdout
        for _ in range(count):
            front.stdin.write(b"\n")
            front.stdout.readline()
            while any(s["processes"] for s in json.loads(output_of(NTRACE, "sessions", "--json"))):
                pass
            status = Path(f"/proc/{recorder()}/status").read_text()
            sizes.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)
        front.communicate()
    return sizes


def memory(settings: Settings, verdicts: Verdicts) -> None:
    """the recorder's memory behind a stalled disk, and after many processes"""
    stalled, (first, second) = behind_a_stalled_disk(), after_batches(2)
    start_table("The recorder's memory", "Found", "Target")
    for what, mb, most in (
        ("Its peak under a flood, while the disk takes nothing", stalled, 8),
        ("Its growth from the 100th process to the 200th", second - first, 3),
    ):
        print_row(what, f"{mb:.1f} MB", f"{most} MB")
        verdicts.expect(mb <= most, f"{what}: at most {most} MB")

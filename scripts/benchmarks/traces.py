"""Records the traces that are read, once each."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from .measure import MB, NTRACE, TARGET, WORK, environment, say

FOREVER_MS = "3600000"


def grown_to(size_mb: int, *scenario: str) -> Path:
    """A trace of a scenario in tests/apps/Target, stopped when it reaches that size."""
    trace = WORK / f"{scenario[0]}-{size_mb}.nettrace"
    growing = trace.with_suffix(".part")
    if trace.exists():
        return trace
    say(f"Recording {trace.name}")
    growing.unlink(missing_ok=True)
    with subprocess.Popen(
        [NTRACE, "collect", "-q", "-o", growing, "--", "dotnet", TARGET, *scenario],
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as collector:
        while not growing.exists() or growing.stat().st_size < size_mb * MB:
            if collector.poll() is not None:
                sys.exit(f"the recording of {trace.name} ended early")
            time.sleep(0.1)
        collector.send_signal(signal.SIGTERM)
    subprocess.run([NTRACE, "verify", growing], stdout=subprocess.DEVNULL, check=True)
    return growing.rename(trace)


def stable(size_mb: int, threads: int = 200) -> Path:
    return grown_to(size_mb, "sleepers", str(threads))


def changing(size_mb: int, threads: int = 8) -> Path:
    return grown_to(size_mb, "wander", str(threads), FOREVER_MS)


def build() -> Path:
    """The largest trace of a `dotnet build` of a new console project, which is MSBuild's."""
    trace, project = WORK / "build.nettrace", WORK / "project"
    if trace.exists():
        return trace
    say(f"Recording {trace.name}")
    shutil.rmtree(project, ignore_errors=True)
    create = ["dotnet", "new", "console", "--no-restore", "-o", str(project)]
    collect = [str(NTRACE), "collect", "-q", "-o", f"{project}/traces/", "--"]
    for command in create, [*collect, "dotnet", "build", "--disable-build-servers", str(project)]:
        subprocess.run(command, env=environment(), stdout=subprocess.DEVNULL, check=True)
    max((project / "traces").glob("*.nettrace"), key=lambda path: path.stat().st_size).rename(trace)
    shutil.rmtree(project)
    return trace


def describe(trace: Path) -> str:
    """Reads it too, so that every measurement finds it in the page cache."""
    [facts] = json.loads(subprocess.check_output([NTRACE, "verify", "--json", trace]))
    return f"{facts['bytes'] / 1e6:,.0f} MB, {facts['samples']:,} samples"
